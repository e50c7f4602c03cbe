"""What the user asks for. No model can change any of it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, field_validator, model_validator

from qad_agents import defaults
from qad_core.base.errors import QadError, unknown_name
from qad_core.base.fields import Section
from qad_core.base.trees import dotted_keys, given_keys, validated
from qad_core.runs.questions import N_TRAIN, SCORER

Policy = Literal["model", "rules"]


class Limits(Section):
    rounds: int = Field(default=defaults.ROUNDS, ge=1, le=100)
    trials_per_round: int = Field(default=defaults.TRIALS_PER_ROUND, ge=1, le=20)
    tool_calls: int = Field(default=defaults.TOOL_CALLS, ge=1)
    tokens: int = Field(default=defaults.TOKENS, ge=1, description="Of prompts and replies.")
    seconds: float = Field(default=defaults.SECONDS, gt=0, description="Suspension is free.")
    dollars: float = Field(default=defaults.DOLLARS, ge=0, description="The most to ask for.")
    local_seconds: float = Field(
        default=defaults.LOCAL_SECONDS, ge=0, description="A shorter round always stays here."
    )


class Request(Section):
    goal: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
    preset: str | None = None
    data: Path | None = None
    spec: dict[str, Any] = Field(default_factory=dict, description="What all trials share.")
    grid: dict[str, list[Any]] = Field(default_factory=dict, description="What they pick from.")
    policy: Policy = "model"
    llm_url: str | None = None
    model: str | None = None
    in_process: bool = False
    on: str | None = None
    limits: Limits = Limits()
    folder: Path = Field(default=Path(), description="Where the paths of circuits start.")

    @property
    def is_own_file(self) -> bool:
        return "label" in self.spec.get("data", {})

    @field_validator("spec")
    @classmethod
    def _sections(cls, spec: dict[str, Any]) -> dict[str, Any]:
        for name in ("data", "encoder", "quantum"):
            if not isinstance(spec.get(name, {}), dict):
                raise QadError(f"{name} is a section, got {spec[name]!r}. Set one of its keys.")
        return spec

    @field_validator("grid")
    @classmethod
    def _searchable(cls, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
        if not grid:
            return grid
        from qad_core.pipeline.spec import MethodsSpec

        # Other keys of `data` would change the rows on which the trials are compared.
        known = [*dotted_keys(MethodsSpec), N_TRAIN, "quantum.noise", "quantum.mitigation"]
        for key, values in grid.items():
            if key not in known:
                raise unknown_name("key to search", key, known)
            if not values or (key == SCORER and not all(isinstance(v, str) for v in values)):
                raise QadError(f"{key} takes single values, as in {key}=a,b.")
        return grid

    @field_validator("llm_url")
    @classmethod
    def _address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if "@" in url or parts.query:  # It is stored, and shown in the report.
            raise QadError("A server's key goes into QAD_LLM_API_KEY, and not into its address.")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise QadError(f"Expected an address such as {defaults.LLM_URL}, got {url!r}.")
        return url.rstrip("/") + ("" if parts.path.strip("/") else "/v1")

    @model_validator(mode="after")
    def _one_way_to_decide(self) -> Self:
        if self.policy == "rules" and (self.model or self.in_process or self.llm_url):
            raise QadError("--policy rules takes no --llm-url, --model or --in-process.")
        if self.in_process and self.llm_url:
            raise QadError("--in-process needs no server, so it cannot go with --llm-url.")
        return self


def new_request(folder: Path, **fields: Any) -> Request:
    """Check a request. Empty fields take their defaults, and relative paths start at `folder`."""
    fields = {name: value for name, value in fields.items() if value not in (None, "")}
    spec = fields["spec"] = dict(given_keys({}, {}, fields.get("spec")))
    if isinstance(spec.get("data"), dict):
        spec["data"] = dict(spec["data"])
        for name, key in (("preset", "name"), ("data", "path")):
            if (value := spec["data"].pop(key, None)) is not None:
                fields.setdefault(name, value)
    if "data" in fields:
        fields["data"] = folder.absolute() / Path(str(fields["data"])).expanduser()
    return validated(Request, {"goal": "", "folder": folder.absolute()} | fields)
