"""What a run keeps of its kernels while their Grams are in memory."""

from collections.abc import Mapping

import numpy as np

from qad_core.base.errors import QadError
from qad_core.data.split import Split
from qad_core.noise.shots import concentration, shots_for_moments
from qad_core.pipeline.kernel_steps import Grams
from qad_core.pipeline.kernels import CircuitKernel, Kernel
from qad_core.pipeline.stages import Encoded
from qad_core.quantum.planner import KernelPlan
from qad_core.runs.diagnosis import Probe
from qad_core.runs.records import PlannedMethods

_SAMPLED_TRAIN, _SAMPLED_PER_LABEL = 40, 20


class KernelNotes:
    """A few figures of every kernel. Of the first seed's, also what the report needs."""

    def __init__(self, planned: PlannedMethods, splits: Mapping[int, Split]) -> None:
        self.facts: dict[int, dict[str, dict[str, float]]] = {seed: {} for seed in splits}
        self._planned, self._splits, self._first = planned, splits, planned.spec.seed_list[0]
        self._kernels: dict[str, Kernel] = {}
        self._samples: dict[str, np.ndarray] = {}
        self._main: tuple[Encoded, KernelPlan | None, np.ndarray | None] | None = None

    def take(self, name: str, seed: int, rows: Encoded, grams: Grams) -> None:
        if grams.kernel is None or len(grams.train) < 2:
            raise QadError(f"The training rows of seed {seed} are all the same, once encoded.")
        mean, variance = concentration(grams.of_first(len(rows.training.latents)).train)
        facts = {"mean": mean, "concentration": variance}
        if isinstance(kernel := grams.kernel, CircuitKernel):
            facts["qubits"] = kernel.circuit.n_qubits
            if kernel.kind == "fidelity":
                facts["shots_needed"] = shots_for_moments(mean * (1 - mean) - variance, variance)
        self.facts[seed][name] = facts | grams.facts
        if seed != self._first:
            return
        if name == self._planned.quantum_prefix:
            self._main = rows, grams.plan, grams.measured_values
        if self._main and rows is self._main[0]:  # The main kernel, or one of its twins.
            labels = self._splits[seed].test.labels
            self._kernels[name] = kernel
            self._samples[name] = gram_sample(grams, rows.training.latents, labels)

    def probe(self, seed: int) -> Probe | None:
        if seed != self._first or self._main is None:
            return None
        (rows, plan, measured), labels = self._main, self._splits[seed].val.labels
        assert plan
        latents = rows.training.latents, rows.query.latents[: len(labels)]
        return Probe(*latents, labels, self._kernels, plan, self._samples, measured)


def gram_sample(grams: Grams, latent_train: np.ndarray, test_labels: np.ndarray) -> np.ndarray:
    """Cut the corner of a kernel that the report draws as a heat map.

    Its columns are training rows, sorted by their first latent value. Its rows are those same
    rows, then normal test rows, then anomalies.
    """
    train = np.argsort(latent_train[:_SAMPLED_TRAIN, 0])
    tests = grams.query[-len(test_labels) :][np.ix_(sampled_tests(test_labels), train)]
    return np.vstack([grams.train[np.ix_(train, train)], tests]).astype(np.float32)


def sampled_tests(labels: np.ndarray) -> np.ndarray:
    # A split's rows are shuffled, so the first ones are a random sample.
    return np.hstack([np.flatnonzero(labels == label)[:_SAMPLED_PER_LABEL] for label in (0, 1)])
