"""The spec of one comparison. It refuses unknown keys and names, and can name no code."""

import hashlib
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from qad_core.base.errors import QadError
from qad_core.base.fields import Section, each_once, either
from qad_core.devices.names import is_paid
from qad_core.pipeline.spec import QAE, MethodsSpec
from qad_core.runs.data_spec import DataSpec
from qad_core.scorers.supervised import SUPERVISED_BASELINES, SUPERVISED_SCORERS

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

    @property
    def labelled(self) -> bool:
        return self.data.n_labelled > 0

    @property
    def optional_libraries(self) -> list[str]:
        """A twin of the quantum autoencoder is a neural network."""
        twin = ["torch"] * (QAE in self.scorer_names)
        return list(dict.fromkeys([*super().optional_libraries, *twin]))

    @model_validator(mode="after")
    def _labels_are_there(self) -> Self:
        learners = [name for name in self.scorer_names if name in SUPERVISED_SCORERS]
        learners += [name for name in self.baselines if name in SUPERVISED_BASELINES]
        learners += ["Training by alignment"] * (self.quantum.train.loss == "alignment")
        if learners and not self.labelled:
            raise QadError(
                f"{learners[0]} needs labelled anomalies. Set data.n_labelled, such as 10."
            )
        return self

    def stored(self) -> dict[str, Any]:
        """Return the spec as a manifest holds it."""
        return self.model_dump(mode="json", exclude={"data": {"digest"}})

    def digest(self) -> str:
        """SHA-256 of the spec, with a user's circuit in it."""
        return hashlib.sha256(
            self.model_dump_json(exclude={"data": {"digest"}}).encode()
        ).hexdigest()
