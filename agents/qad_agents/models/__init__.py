"""Language models: behind an OpenAI-compatible server, or in this process."""

from typing import Any, NamedTuple, Protocol

from qad_agents import defaults
from qad_agents.request import Request

Messages = list[dict[str, str]]


class Reply(NamedTuple):
    text: str
    tokens: int | None  # of prompt and reply together, if the server counts them


class Model(Protocol):
    def check(self) -> str:
        """Make sure that the model is there, and return its name."""

    def complete(
        self, messages: Messages, schema: dict[str, Any], max_tokens: int, seconds: float
    ) -> Reply:
        """Reply at temperature 0, with JSON that fits the schema."""


def open_model(request: Request, name: str | None) -> Model | None:
    """Return the request's model, or None for the rules. Nothing is loaded or contacted yet."""
    if request.policy == "rules":
        return None
    if request.in_process:
        from qad_agents.models.local import LocalModel

        return LocalModel(name or defaults.MODEL)
    from qad_agents.models.server import ServedModel

    return ServedModel(request.llm_url or defaults.LLM_URL, name)
