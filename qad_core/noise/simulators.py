"""Sources of overlaps that need no device: shots alone, and noise at given error rates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.noise import density
from qad_core.noise.channels import Channel, Inverse, NoisyCircuit, Step, damping, depolarising
from qad_core.noise.expectations import sample_expectations
from qad_core.noise.settings import NoiseSpec
from qad_core.noise.source import OverlapRequest, sample
from qad_core.quantum.circuit import Circuit, Gate

# The gate that turns each two-qubit rotation into RZZ.
_BASES = {"rxx": "h", "ryy": "sx", "rzz": None}


@dataclass(frozen=True)
class NoiseModel:
    """Each gate is followed by depolarising noise on its wires, and then by damping on each."""

    rates: NoiseSpec

    @property
    def name(self) -> str:
        return self.rates.model_dump_json()

    def halves(self, circuit: Circuit, scale: int = 1) -> tuple[NoisyCircuit, NoisyCircuit]:
        """Return U and U†, with each gate folded to the odd `scale`."""
        rates = self.rates
        damped = damping(rates.damping, rates.dephasing)
        after = {
            1: damped @ depolarising(rates.error, 1),
            2: np.kron(damped, damped) @ depolarising(rates.two_qubit_error, 2),
        }

        def noisy(gates: list[Gate | Inverse]) -> NoisyCircuit:
            steps: list[Step] = []
            for gate in gates:
                noise = Channel(gate.wires, after[len(gate.wires)])
                steps += [gate, noise, *[_inverse(gate), noise, gate, noise] * (scale // 2)]
            return NoisyCircuit(circuit.n_qubits, circuit.nodes, tuple(steps))

        gates = list(native_gates(circuit))
        return noisy(gates), noisy([_inverse(gate) for gate in reversed(gates)])

    def measure(self, request: OverlapRequest) -> Floats:
        flip = self.rates.readout_error
        readout = [[1 - flip, flip]] * request.circuit.n_qubits
        check_fits(request.circuit, len(request.train), len(request.query))
        chances = [
            density.overlaps(
                *self.halves(request.circuit, scale), readout, request.train, request.query
            )
            for scale in request.scales
        ]
        return sample(np.array(chances), request.shots, request.seed)

    def expectations(self, request: OverlapRequest) -> Floats:
        """Return (n_scales, n_rows, n_qubits, 3) measured ⟨X⟩, ⟨Y⟩ and ⟨Z⟩."""
        rates = self.rates
        halves = (self.halves(request.circuit, scale)[0] for scale in request.scales)
        vectors = np.array([density.bloch_vectors(half, request.rows) for half in halves])
        # X and Y are turned into Z by one more noisy gate.
        turn = damping(rates.damping, rates.dephasing) @ depolarising(rates.error, 1)
        vectors[..., :2] = turn[3, 0] + turn[3, 3] * vectors[..., :2]
        return sample_expectations(
            vectors * (1 - 2 * rates.readout_error), request.shots, request.seed
        )


def check_fits(circuit: Circuit, n_train: int, n_query: int) -> density.DensityCost:
    """Estimate one noise scale of a circuit's kernel, or refuse it."""
    gates = NoisyCircuit(circuit.n_qubits, circuit.nodes, circuit.gates)
    return density.check_fits(gates, n_train, n_query)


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
