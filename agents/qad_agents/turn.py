"""One role's turn: all that it can do to the outside goes through here, within the limits."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from qad_agents.claims import publishable
from qad_agents.models import Messages, Model
from qad_agents.records import Case
from qad_agents.toolbox import MACHINE_TOOLS, TOOLS, Toolbox
from qad_core.base.errors import QadError
from qad_core.runs.answer_summary import Entry, Role

ATTEMPTS = 3
REPLY_TOKENS = 800
SEARCH_SHARE = 0.8  # of the time; the rest is kept for the confirmation

_BYTES_PER_TOKEN = 2  # Tables of numbers come near this, and prose has twice as many.
_LONGEST_WAIT = 300.0
_LONGEST_ENTRY = 4000  # A call may hold whole circuits.
_GRACE_SECONDS = 30.0
_CLEANING_UP = {"cancel_run", "wait_active", "teardown_vm"}  # These go on when time is up.

Reason = Annotated[str, Field(max_length=240)]


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid")


D = TypeVar("D", bound=Decision)


def one_of(values: Any) -> Any:
    """Servers enforce a list of values, but not always a number's bounds."""
    return Literal[tuple(values)]


class OutOfTime(QadError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"The time ran out; --max-seconds is {seconds:g}.")


@dataclass(frozen=True)
class Session:
    """What every role works with. `started_at` is shifted to leave out time spent suspended."""

    toolbox: Toolbox
    model: Model | None
    machines: bool
    started_at: float
    tell: Callable[[Case], None]


class Turn:
    def __init__(self, session: Session, case: Case, role: Role, closing: bool = False) -> None:
        self.session, self.case, self.limits = session, case, case.request.limits
        self._role = role
        self._deadline = session.started_at + self.limits.seconds * (1 if closing else SEARCH_SHARE)

    @property
    def seconds_left(self) -> float:
        return self._deadline - monotonic()

    def say(self, text: str, reason: str = "", records: str = "") -> None:
        """Record a decision. A model's `reason` is checked against `records` and the decision."""
        kept, withheld = publishable(reason, f"{records} {text}", losers=self.case.losers)
        self.record("decision", text, kept, withheld)

    def record(self, kind: Any, text: str, reason: str = "", withheld: int = 0) -> None:
        entry = Entry(role=self._role, kind=kind, text=text, reason=reason, withheld=withheld)
        self.case.transcript.append(entry)
        self.session.tell(self.case)

    def call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        if self.case.usage.tool_calls >= self.limits.tool_calls:
            raise QadError(f"The tool calls ran out; --max-tool-calls is {self.limits.tool_calls}.")
        # A request for a machine must not be given up half-way, or nobody would know of it.
        seconds = _GRACE_SECONDS + (0 if tool in _CLEANING_UP else self._time())
        self.case.usage.tool_calls += 1
        shown = {name: value for name, value in arguments.items() if name != "question"}
        self.record("tool", f"{tool} {json.dumps(shown, ensure_ascii=False)}"[:_LONGEST_ENTRY])
        return self._use(tool, arguments, seconds)

    def poll(self, tool: str, **arguments: Any) -> dict[str, Any]:
        """Go on waiting for an earlier call, which is not another call."""
        seconds = min(self._time(), _LONGEST_WAIT)
        arguments["wait_seconds"] = seconds
        return self._use(tool, arguments, seconds + _GRACE_SECONDS)

    def finish(self, run_id: str) -> dict[str, Any]:
        """Return work when it has ended, however it ended."""
        while (run := self.poll("get_run", run_id=run_id))["state"] in ("queued", "running"):
            pass
        return run

    def work(self, tool: str, **arguments: Any) -> dict[str, Any]:
        """Start work and return it when it has ended. Work that outlasts the time is stopped."""
        run_id = self.call(tool, **arguments, wait_seconds=0)["run_id"]
        try:
            return self.finish(run_id)
        except OutOfTime:
            self.call("cancel_run", run_id=run_id)
            raise

    def decide(
        self,
        prompt: str,
        facts: str,
        form: type[D],
        check: Callable[[D], object] | None = None,
        examples: Sequence[tuple[str, D]] = (),
    ) -> D:
        """Ask the model. A `QadError` from `check` goes back to it like any other slip."""
        schema = form.model_json_schema()
        shape = json.dumps(_without_titles(schema), separators=(",", ":"))
        # Examples show the shape, and keep the start of every request the same for the cache.
        system = prompt if examples else f"{prompt}\nReply with one JSON object only: {shape}"
        messages = [{"role": "system", "content": system}]
        for text, reply in examples:
            messages.append({"role": "user", "content": text})
            messages.append({"role": "assistant", "content": reply.model_dump_json()})
        messages.append({"role": "user", "content": facts})
        for _ in range(ATTEMPTS):
            text = _json_part(self._complete(messages, schema))
            try:
                decision = form.model_validate_json(text)
                if check:
                    check(decision)
                return decision
            except ValidationError as error:
                slip = _explain(error)
            except QadError as error:
                slip = str(error)
            self.record("note", f"The model's reply was refused. {slip}")
            messages += [
                {"role": "assistant", "content": text[:1000] or "{}"},
                {"role": "user", "content": f"That reply is not valid. {slip} Reply again."},
            ]
        raise QadError(
            f"The {self._role} agent got no valid decision in {ATTEMPTS} attempts. {slip}"
        )

    def _use(self, tool: str, arguments: dict[str, Any], seconds: float) -> dict[str, Any]:
        if tool not in TOOLS[self._role] or (tool in MACHINE_TOOLS and not self.session.machines):
            raise PermissionError(f"{tool} is no tool of the {self._role} agent.")
        return self.session.toolbox.call(tool, arguments, seconds)

    def _complete(self, messages: Messages, schema: dict[str, Any]) -> str:
        assert self.session.model is not None
        usage = self.case.usage
        most = sum(len(each["content"].encode()) for each in messages) // _BYTES_PER_TOKEN
        if usage.tokens + most + REPLY_TOKENS > self.limits.tokens:
            raise QadError(f"The tokens ran out; --max-tokens is {self.limits.tokens}.")
        seconds, start = self._time(), monotonic()
        try:
            reply = self.session.model.complete(messages, schema, REPLY_TOKENS, seconds)
        finally:
            usage.model_calls += 1
            usage.model_seconds += monotonic() - start
        usage.tokens += reply.tokens or most + min(len(reply.text), REPLY_TOKENS)
        return reply.text

    def _time(self) -> float:
        if (left := self.seconds_left) <= 0:
            raise OutOfTime(self.limits.seconds)
        return left


def _json_part(text: str) -> str:
    """Drop thinking text, fences and tool markup, which some servers leave around the object."""
    if not text.lstrip().startswith("{"):
        text = re.split(r"</think(?:ing)?>", text)[-1].partition("<think")[0]
    return text[text.find("{") : text.rfind("}") + 1] if "{" in text else ""


def _explain(error: ValidationError) -> str:
    """Say what is wrong without a word of the reply, since this goes into the transcript."""
    problems = []
    for problem in error.errors():
        if problem["type"] == "json_invalid":
            problems.append("It is not one whole JSON object.")
        elif problem["type"] == "extra_forbidden":
            problems.append("It has a key that the schema lacks.")
        else:
            problems.append(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.")
    return " ".join(list(dict.fromkeys(problems))[:5])


def _without_titles(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _without_titles(value) for key, value in schema.items() if key != "title"}
