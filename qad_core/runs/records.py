"""What a run passes from its seeds to its evaluation, and from there to its folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qad_core.data.table import Table
from qad_core.evaluation.trials import Trial
from qad_core.noise.measurement import Measurement
from qad_core.pipeline.comparing import kernel_names
from qad_core.pipeline.kernel_steps import CircuitStep
from qad_core.pipeline.method import MethodSteps
from qad_core.pipeline.methods import Methods
from qad_core.quantum.circuit import Circuit
from qad_core.runs.diagnosis import Probe
from qad_core.runs.spec import RunSpec
from qad_core.runs.summary import Summary


@dataclass(frozen=True, eq=False)
class PlannedMethods:
    """A spec's methods, with their shots and noise. They can score any split."""

    spec: RunSpec
    width: int
    """The encoder's."""
    methods: Methods
    rbf_scale: float

    @property
    def quantum_prefix(self) -> str:
        """The name of the quantum kernel that the run's cost and diagnostics describe."""
        return f"quantum:{self.spec.quantum.map_name}"

    @cached_property
    def main(self) -> MethodSteps:
        """A method with that kernel."""
        names = kernel_names(self.methods)
        return next(self.methods[name] for name in names if names[name] == self.quantum_prefix)

    def measurement(self, circuit: Circuit) -> Measurement | None:
        """Return how that kernel is estimated, or None if it is exact."""
        assert isinstance(self.main.kernel, CircuitStep)
        return self.main.kernel.measurement(circuit)


@dataclass(frozen=True, eq=False)
class Job(PlannedMethods):
    """Methods with their data loaded: all that the seeds have in common."""

    table: Table


@dataclass(frozen=True, eq=False)
class SeedResult:
    """One seed's scores, and what explains them. It holds no whole Gram, so many fit in memory."""

    seed: int
    trial: Trial
    kernels: Mapping[str, Mapping[str, float]]  # per kernel: concentration, settings and seconds
    test_latent: np.ndarray  # (n_test, width)
    unusual_columns: np.ndarray  # (n_test, few): the columns furthest from the training mean
    unusual_deviations: np.ndarray  # (n_test, few): how far, in training standard deviations
    probe: Probe | None = None  # the first seed's only


@dataclass(frozen=True, eq=False)
class Evaluation:
    summary: Summary
    metrics: tuple[Mapping[str, object], ...]  # the rows of metrics.csv
    spectra: np.ndarray  # (n_kernels, few): eigenvalues of the diagnosed Grams
    probe: Probe
