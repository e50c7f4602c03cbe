"""What a run passes from its seeds to its evaluation, and from there to its folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from qad_core.data.table import Table
from qad_core.evaluation.trials import Trial
from qad_core.runs.diagnosis import Probe
from qad_core.runs.kernels import CircuitKernel, Kernel
from qad_core.runs.spec import RunSpec
from qad_core.runs.summary import Summary


@dataclass(frozen=True, eq=False)
class Methods:
    """A spec with its kernels planned for `width` latent values. It can score any split."""

    spec: RunSpec
    width: int
    quantum: CircuitKernel
    twins: Mapping[str, Kernel]

    @property
    def quantum_prefix(self) -> str:
        return f"quantum:{self.spec.quantum.map_name}"

    @property
    def kernels(self) -> dict[str, Kernel]:
        """Every kernel, by the prefix of its methods' names."""
        return {self.quantum_prefix: self.quantum, **self.twins}


@dataclass(frozen=True, eq=False)
class Job(Methods):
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
    gram_samples: Mapping[str, np.ndarray] = field(default_factory=dict)  # the first seed's only
    probe: Probe | None = None  # likewise
    measured_values: np.ndarray | None = None  # of the quantum kernel, as in `Estimate`


@dataclass(frozen=True, eq=False)
class Evaluation:
    summary: Summary
    metrics: tuple[Mapping[str, object], ...]  # the rows of metrics.csv
    spectra: np.ndarray  # (n_kernels, few): eigenvalues of the diagnosed Grams
