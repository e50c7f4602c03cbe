"""A fitted circuit kernel whose values for new rows come from a simulated device."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from threading import Lock
from zlib import crc32

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.base.progress import Progress
from qad_core.noise.mitigation import mitigate, mitigate_expectations, with_tolerance
from qad_core.noise.settings import MitigationSpec
from qad_core.noise.simulators import NoiseSimulator
from qad_core.noise.source import OverlapRequest
from qad_core.pipeline.kernels import Against, Among, CircuitKernel, Kernel
from qad_core.quantum.projected import projected_block

# Landmarks are measured in groups of this many, since a request also holds their own pairs, whose
# number grows with the square. Those pairs only set the common rate of the extrapolation.
_GROUP = 128


@dataclass(eq=False)
class MeasuredKernel(Kernel):
    """The values among the landmarks stay exact, as they were when the scorer was fitted."""

    exact: CircuitKernel
    source: NoiseSimulator
    how: MitigationSpec
    shots: int
    """Of a kernel value, at all noise scales together."""
    seed: int
    progress: Progress
    bit_flips: int = field(default=0, init=False)
    """The tolerance that the landmarks have chosen."""

    def __post_init__(self) -> None:
        fidelity = self.exact.gamma is None
        # The repair mends a measured training Gram, and this one is exact.
        how = self.how if fidelity else self.how.for_expectations()
        self.how = how.model_copy(update={"repair": "none"})
        self.circuit_shots = self.how.circuit_shots(self.shots) or 1
        self._draws = count()

    def row_circuits(self, n_landmarks: int) -> int:
        """Count the circuits that score one more row: its overlaps, and its own for each group."""
        own = -(-n_landmarks // _GROUP) * (self.how.diagonal == "rows")
        each = n_landmarks + own if self.exact.gamma is None else 3
        return each * len(self.how.measured_scales)

    def check_fits(self, n_landmarks: int, n_rows: int) -> float:
        """Estimate the seconds that scoring these rows takes, or refuse it."""
        circuit, n_groups = self.exact.circuit, -(-n_landmarks // _GROUP)
        n_groups = n_groups if self.exact.gamma is None else 1
        self.how.check_tolerance(circuit.n_qubits)
        sizes = -(-n_landmarks // n_groups), n_rows
        cost = self.source.check_fits(circuit, *sizes, self.how, self.exact.kind)
        return cost.total_seconds(n_groups)

    def between(self, rows: Floats, others: Floats) -> Floats:
        return self.against(others)(rows)

    def against(self, landmarks: Floats) -> Against:
        exact, angles = self.exact.against(landmarks), self.exact.angles_of(landmarks)
        measure = self._prepared(angles)
        return lambda rows: (
            exact(None) if rows is None else measure(angles, self.exact.angles_of(rows))
        )

    def among(self, landmarks: Floats) -> Among:
        exact, angles = self.exact.among(landmarks), self.exact.angles_of(landmarks)
        measure, one_thread = self._prepared(angles), Lock()

        def grams(rows: Floats, places: Integers) -> Floats:
            found = exact(rows, places)
            with one_thread:
                for i, own in enumerate(self.exact.angles_of(rows)):
                    # Threads come in any order, so each row has draws of its own.
                    self._draws = count(crc32(own.tobytes()))
                    found[i, -1] = measure(angles[places[i]], own[None])[0]
            return found

        return grams

    def _prepared(self, landmarks: Floats) -> Callable[[Floats, Floats], Floats]:
        if self.how.bit_flips:
            sample = self._request(landmarks[:_GROUP], landmarks[:0])
            self.bit_flips = with_tolerance(self.source, sample, self.how).bit_flips
        return self._fidelities if self.exact.gamma is None else self._projected

    def _request(self, train: Floats, query: Floats) -> OverlapRequest:
        seed = int(np.random.SeedSequence([self.seed, next(self._draws)]).generate_state(1)[0])
        scales = self.how.measured_scales
        request = OverlapRequest(self.exact.circuit, train, query, scales, self.circuit_shots, seed)
        return replace(request, bit_flips=self.bit_flips)

    def _fidelities(self, landmarks: Floats, rows: Floats) -> Floats:
        blocks: list[Floats] = []
        for group in (groups := np.array_split(landmarks, -(-len(landmarks) // _GROUP))):
            self.progress(len(blocks), len(groups))
            request = self._request(group, rows)
            blocks.append(mitigate(self.source.measure(request), request, self.how).query)
        return np.hstack(blocks)

    def _projected(self, landmarks: Floats, rows: Floats) -> Floats:
        request = self._request(landmarks, rows)
        vectors = mitigate_expectations(self.source.expectations(request), request, self.how)
        held, new = np.split(vectors.reshape(len(vectors), -1), [len(landmarks)])
        return projected_block(new, held, float(self.exact.gamma or 0))
