"""Sources of overlaps that need no device: what they share, and noise at given error rates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.noise.channels import (
    Channel,
    Inverse,
    NoisyCircuit,
    NoisyOverlap,
    Step,
    damping,
    depolarising,
)
from qad_core.noise.expectations import bloch_words, sample_expectations
from qad_core.noise.planner import NoisyCost, plan_overlaps, plan_pauli_values
from qad_core.noise.scheduling import IdleTime, scheduled
from qad_core.noise.settings import MitigationSpec, NoiseSpec
from qad_core.noise.source import OverlapRequest, sample
from qad_core.quantum.circuit import Circuit, Gate

# The gate that turns each two-qubit rotation into RZZ.
_BASES = {"rxx": "h", "ryy": "sx", "rzz": None}
_QUBITS_PER_FLIP = 8  # for an estimate that is made before the tolerance is chosen


class NoiseSimulator(ABC):
    """An `OverlapSource` that computes its chances. Two that are equal have the same noise."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def noisy_overlap(self, circuit: Circuit, scale: int) -> NoisyOverlap:
        """Return U and U† with their noise, and with each gate folded to the odd `scale`."""

    @abstractmethod
    def expectations(self, request: OverlapRequest) -> Floats:
        """Return (n_scales, n_rows, n_qubits, 3) measured ⟨X⟩, ⟨Y⟩ and ⟨Z⟩."""

    def check_fits(
        self,
        circuit: Circuit,
        n_train: int,
        n_query: int,
        how: MitigationSpec,
        kernel: str = "fidelity",
    ) -> NoisyCost:
        """Estimate a kernel at all of its noise scales, or refuse it."""
        flips = (
            1 + circuit.n_qubits // _QUBITS_PER_FLIP if how.bit_flips == "auto" else how.bit_flips
        )
        costs = [
            plan_pauli_values(overlap.prepare, n_train + n_query)[1]
            if kernel == "projected"
            else plan_overlaps(overlap, n_train, n_query, flips)[1]
            for overlap in (_overlap(self, circuit, scale) for scale in how.measured_scales)
        ]
        return max(costs, key=lambda cost: cost.peak_bytes)._replace(
            seconds=sum(cost.seconds for cost in costs),
            compile_seconds=sum(cost.compile_seconds for cost in costs),
        )

    def measure(self, request: OverlapRequest) -> Floats:
        job = len(request.train), len(request.query), request.bit_flips
        plans = [plan_overlaps(_overlap(self, request.circuit, s), *job) for s in request.scales]
        chances = [engine.overlaps(request.train, request.query) for engine, _ in plans]
        return sample(np.array(chances), request.shots, request.seed)

    def self_matches(self, request: OverlapRequest) -> Floats:
        """A mean over all the training rows' shots has too little shot noise to draw it."""
        overlap = _overlap(self, request.circuit, request.scales[0])
        engine, _ = plan_overlaps(overlap, 1, len(request.train), request.bit_flips)
        return engine.self_overlaps(request.train).mean(axis=1)


@lru_cache(maxsize=32)
def _overlap(simulator: NoiseSimulator, circuit: Circuit, scale: int) -> NoisyOverlap:
    return simulator.noisy_overlap(circuit, scale)


@dataclass(frozen=True)
class NoiseModel(NoiseSimulator):
    """Each gate is followed by depolarising noise on its wires, and then by damping on each.

    Every gate takes one step of time, in which the qubits that wait decay.
    """

    rates: NoiseSpec

    @property
    def name(self) -> str:
        return self.rates.model_dump_json()

    def noisy_overlap(self, circuit: Circuit, scale: int) -> NoisyOverlap:
        rates, flip = self.rates, self.rates.readout_error
        damped = damping(rates.damping, rates.dephasing)
        after = {
            1: damped @ depolarising(rates.error, 1),
            2: np.kron(damped, damped) @ depolarising(rates.two_qubit_error, 2),
        }

        def noisy(gates: list[Gate | Inverse]) -> NoisyCircuit:
            steps: list[Step] = []
            for gate in (
                scheduled(gates, lambda _: scale, circuit.n_qubits) if rates.idle else gates
            ):
                if isinstance(gate, IdleTime):
                    decayed = 1 - (1 - rates.idle) ** gate.duration
                    steps.append(Channel((gate.wire,), damping(decayed, decayed)))
                else:
                    noise = Channel(gate.wires, after[len(gate.wires)])
                    steps += [gate, noise, *[_inverse(gate), noise, gate, noise] * (scale // 2)]
            return NoisyCircuit(circuit.n_qubits, circuit.nodes, tuple(steps))

        gates = list(native_gates(circuit))
        halves = noisy(gates), noisy([_inverse(gate) for gate in reversed(gates)])
        return NoisyOverlap(*halves, np.tile([1 - flip, flip], (circuit.n_qubits, 1)))

    def expectations(self, request: OverlapRequest) -> Floats:
        rates, rows, n = self.rates, request.rows, request.circuit.n_qubits
        halves = (_overlap(self, request.circuit, scale).prepare for scale in request.scales)
        plans = [plan_pauli_values(half, len(rows)) for half in halves]
        vectors = np.array([values(rows, bloch_words(n)) for values, _ in plans])
        vectors = vectors.reshape(len(plans), len(rows), n, 3)
        # X and Y are turned into Z by one more noisy gate.
        turn = damping(rates.damping, rates.dephasing) @ depolarising(rates.error, 1)
        vectors[..., :2] = turn[3, 0] + turn[3, 3] * vectors[..., :2]
        return sample_expectations(
            vectors * (1 - 2 * rates.readout_error), request.shots, request.seed
        )


def native_gates(circuit: Circuit) -> Iterator[Gate | Inverse]:
    """Yield the gates that carry noise: a two-qubit rotation runs as two CNOTs around an RZ."""
    for gate in circuit.gates:
        if gate.name not in _BASES:
            yield gate
            continue
        basis = _BASES[gate.name]
        turns = [Gate(basis, (wire,)) for wire in gate.wires] if basis else []
        cnot = Gate("cx", gate.wires)
        yield from map(Inverse, turns)
        yield from (cnot, Gate("rz", gate.wires[1:], gate.angle), cnot, *turns)


def _inverse(gate: Gate | Inverse) -> Gate | Inverse:
    return gate.gate if isinstance(gate, Inverse) else Inverse(gate)
