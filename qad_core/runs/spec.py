"""The spec of one comparison. It refuses unknown keys and names, and can name no code."""

import hashlib
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    Field,
)

from qad_core.base.fields import Section, each_once, either
from qad_core.devices.names import is_paid
from qad_core.pipeline.spec import MethodsSpec
from qad_core.runs.data_spec import DataSpec

MAX_SEEDS = 10_000


Seeds = Annotated[
    Annotated[int, Field(strict=True, ge=1, le=MAX_SEEDS)]
    | Annotated[
        tuple[Annotated[int, Field(strict=True, ge=0, lt=2**32)], ...],
        Field(min_length=1, max_length=MAX_SEEDS),
    ],
    either(f"a count from 1 to {MAX_SEEDS:,}, or a list of whole numbers below 2³²"),
    AfterValidator(each_once),
]


class Seeded(Section):
    seeds: Seeds = Field(default=10, description="A count, or a list.")

    @property
    def seed_list(self) -> tuple[int, ...]:
        return tuple(range(self.seeds)) if isinstance(self.seeds, int) else self.seeds


class _WithData(Seeded):
    data: DataSpec = DataSpec()


class RunSpec(MethodsSpec, _WithData):
    """Everything that decides a comparison's result, apart from the data's content."""

    @property
    def paid_device(self) -> bool:
        return is_paid(self.quantum.device)

    def stored(self) -> dict[str, Any]:
        """Return the spec as a manifest holds it."""
        return self.model_dump(mode="json", exclude={"data": {"digest"}})

    def digest(self) -> str:
        """SHA-256 of the spec, with a user's circuit in it."""
        return hashlib.sha256(
            self.model_dump_json(exclude={"data": {"digest"}}).encode()
        ).hexdigest()
