"""The learner on density matrices, with a filter and damping after every layer."""

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError, lookup
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.compiling import njit
from qad_core.quantum.circuit import GATES
from qad_core.quantum.engine import HOST_BYTES
from qad_core.quantum.expressions import Evaluator
from qad_core.quantum.statevector.lanes import LANES
from qad_core.variational.learner import paulis
from qad_core.variational.learner.ansatz import Ansatz
from qad_core.variational.learner.model import LearnerModel, WeightedRows
from qad_core.variational.optimisers import adam_update

# Tr(ρP) of one wire, for P = I, X, Y, Z.
PRIORS = {"zero": (1.0, 0.0, 0.0, 1.0), "mixed": (1.0, 0.0, 0.0, 0.0)}
_ENTRY_SECONDS = 2.5e-10  # per row and gate of a training step


class DensityModel(LearnerModel):
    """After each layer, wire q is filtered by K = exp(−α(a x + c)Z/2) and then damped towards |0⟩
    at the rate sigmoid(u x + v), where x is its feature.

    The filter is post-selection. α is shared, a, c, u and v belong to a wire, and all serve every
    layer. With `channel` off the parameters are those of the pure model.
    """

    def __init__(self, ansatz: Ansatz, prior: str = "zero", channel: bool = True) -> None:
        super().__init__(ansatz)
        n, wire_prior = ansatz.n_qubits, np.array(lookup(PRIORS, prior, "prior"))
        self._n_states = 1 + channel * n * ansatz.layers
        needed = 4**n * (8 * LANES * (self._n_states + 1) + 4 * (3 * n + 3 * len(ansatz.pairs)))
        if needed > HOST_BYTES:
            raise QadError(
                f"Density matrices of {n} qubits over {ansatz.layers} layers need more than the "
                f"limit of {HOST_BYTES / 1e6:.0f} MB. Use fewer qubits, or the pure model."
            )
        circuit, gates = ansatz.circuit(), []
        kinds = list(dict.fromkeys((GATES[gate.name].axes, gate.wires) for gate in circuit.gates))
        untrained = list({g.angle: 0 for g in circuit.gates if circuit.weight_of(g) is None})
        for gate in circuit.gates:
            kind, weight = kinds.index((GATES[gate.name].axes, gate.wires)), circuit.weight_of(gate)
            column = n + 2 * untrained.index(gate.angle) if weight is None else -1
            gates.append((kind, -1 if weight is None else weight, column))
        self._angles = Evaluator(circuit.nodes, untrained)  # type: ignore[arg-type]
        self._program = paulis.PauliProgram(
            np.array(gates),
            np.array(ansatz.layer_ends),
            np.array([paulis.turned_pairs(axes, wires, n) for axes, wires in kinds]),
            wire_prior[np.indices([4] * n)].prod(axis=0).ravel(),
            np.array([paulis.number(pauli) for pauli in ansatz.observables]),
            n,
            ansatz.n_weights if channel else -1,
        )

    def encode(self, rows: ArrayLike) -> Floats:
        rows, n = np.asarray(rows, dtype=np.float64), self.ansatz.n_qubits
        if rows.shape[1:] != (n,):
            raise QadError(f"Expected rows of {n} features, got the shape {rows.shape}.")
        turns = np.ascontiguousarray(np.exp(1j * self._angles(rows).T)).view(np.float64)
        return np.ascontiguousarray(np.hstack([rows, turns]))

    def expectations(self, parameters: Floats, encoded: Floats) -> Floats:
        return self._read(parameters, encoded, self._program)[:, 1:]

    def acceptance(self, parameters: Floats, encoded: Floats) -> Floats:
        return self._read(parameters, encoded, self._program)[:, 0]

    def loss_and_gradient(self, parameters: Floats, batch: WeightedRows) -> tuple[float, Floats]:
        gradient = np.empty(len(parameters))
        space = self._workspace()
        return paulis.loss_and_gradient(
            self._program, space, parameters, *batch, gradient
        ), gradient

    def step_seconds(self, n_rows: int) -> float:
        return _ENTRY_SECONDS * n_rows * self.ansatz.layer_ends[-1] * 4**self.ansatz.n_qubits

    def _descend(
        self, parameters: Floats, free: Floats, batch: WeightedRows, steps: int, rate: float
    ) -> None:
        _descend(self._program, self._workspace(), parameters, free, batch, steps, rate)

    def _draw_channel(self, rng: np.random.Generator) -> Floats:
        if self._program.channel < 0:
            return np.empty(0)
        # Drawn as (a, c) for each wire and then (u, v) for each, but kept letter by letter.
        return np.r_[1.0, rng.normal(0, 0.3, (2, self.ansatz.n_qubits, 2)).mT.ravel()]

    def _read(self, parameters: Floats, encoded: Floats, program: paulis.PauliProgram) -> Floats:
        out = np.empty((len(encoded), 1 + len(program.reads)))
        paulis.read_rows(program, self._workspace(), parameters, encoded, out)
        return out

    def _workspace(self) -> paulis.PauliBuffers:
        size, n_gates = len(self._program.prior), len(self._program.gates)
        channels = paulis.CHANNEL_SIZE * self.ansatz.n_qubits
        counts = (self._n_states * size, size, 2 * n_gates, n_gates, channels, channels)
        arrays = [aligned_empty(count * LANES, np.float64) for count in counts]
        return paulis.PauliBuffers(*arrays, np.empty(1))  # type: ignore[call-arg]


@njit(nogil=True)
def _descend(
    program: paulis.PauliProgram,
    space: paulis.PauliBuffers,
    parameters: Floats,
    free: Floats,
    batch: WeightedRows,
    steps: int,
    rate: float,
) -> None:
    gradient, moments = np.empty(len(parameters)), np.zeros((2, len(parameters)))
    for step in range(1, steps + 1):
        paulis.loss_and_gradient(
            program, space, parameters, batch.rows, batch.labels, batch.shares, gradient
        )
        adam_update(parameters, free * gradient, moments, step, rate)
