"""A model names the kind of each part of a goal, among those that its words can fill."""

from pydantic import create_model

from qad_agents.goals.kinds import KINDS
from qad_agents.goals.reading import GoalReading, by_rules, read_goal
from qad_agents.goals.terms import Phrase
from qad_agents.turn import Decision, Turn, one_of
from qad_core.base.errors import QadError

_OTHER = "other"
_OTHER_EXAMPLES = "Who invented the qubit?", "Plot my data."

# It is the same for every goal, so that a server computes it once.
PROMPT = "\n".join(
    [
        "Name the kind of a question about quantum kernels for anomaly detection.",
        *(f"{name}: {kind.meaning}." for name, kind in KINDS.items()),
        f"{_OTHER}: anything else.",
    ]
)
_EXAMPLES = sorted(
    [(text, name) for name, kind in KINDS.items() for text in kind.examples]
    + [(text, _OTHER) for text in _OTHER_EXAMPLES],
    key=lambda example: example[0][::-1],  # Mixed, since a small model repeats the last answers.
)
_FORM = create_model("QuestionKind", __base__=Decision, kind=one_of([*KINDS, _OTHER]))


class _NoReply(Exception):
    """Carries the model's failure past the reader, which would only leave that part out."""


def _fits(kind: str, phrase: Phrase) -> bool:
    try:
        return bool(KINDS[kind].fill(phrase))
    except QadError:
        return False


def read(turn: Turn) -> GoalReading:
    """Read the request's goal, with its model or else by the rules."""

    def by_model(part: str, phrase: Phrase) -> str | None:
        if not (fitting := [name for name in KINDS if _fits(name, phrase)]):
            return by_rules(part, phrase)  # It is refused, in the words of its likeliest kind.
        form = create_model("QuestionKind", __base__=Decision, kind=one_of([*fitting, _OTHER]))
        examples = [(text, _FORM.model_validate({"kind": name})) for text, name in _EXAMPLES]
        try:
            kind = turn.decide(PROMPT, part, form, examples=examples).model_dump()["kind"]
        except QadError as error:
            raise _NoReply(str(error)) from error
        return None if kind == _OTHER else kind

    try:
        return read_goal(turn.case.request.goal, by_model if turn.session.model else by_rules)
    except _NoReply as error:
        raise QadError(str(error)) from error
