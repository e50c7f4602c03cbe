"""A quantum autoencoder (Ngairangbam, Spannowsky and Takeuchi, arXiv:2112.04958).

Layers after the feature map are trained to leave the *trash* qubits at zero for normal rows. The
other qubits then hold the whole state, so the layers' inverse would give it back.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.quantum.circuit import Circuit, Gate
from qad_core.variational.optimisers import Adam
from qad_core.variational.states import RowStates

MAX_QUBITS = 16
_STEPS, _BATCH_ROWS, _LEARNING_RATE = 200, 64, 0.05
_BLOCK_AMPLITUDES = 1 << 20


@dataclass(frozen=True, eq=False)
class TrashTest:
    """Reads the chance that any qubit after the first `bottleneck` is 1."""

    circuit: Circuit
    bottleneck: int

    def __post_init__(self) -> None:
        check_size(self.circuit.n_qubits, self.bottleneck)

    @cached_property
    def states(self) -> RowStates:
        trash = range(self.bottleneck, self.circuit.n_qubits)
        return RowStates(self.circuit, [f"Z{wire}" for wire in trash])

    @cached_property
    def failing(self) -> Floats:
        """Return (2ⁿ, 1): 1 for the amplitudes in which a trash qubit is 1."""
        ones, trash = np.ones((2, self.states.size, 1)), self.circuit.n_qubits - self.bottleneck
        return np.any([self.states.image(k, ones)[0] < 0 for k in range(trash)], axis=0) * 1.0

    def chances(self, rows: Floats) -> Floats:
        out, step = np.empty(len(rows)), _BLOCK_AMPLITUDES // self.states.size
        for top in range(0, len(rows), step):
            states = self.states(rows[top : top + step])[0]
            out[top : top + step] = np.einsum("pir,pir,i->r", states, states, self.failing[:, 0])
        return out


def check_size(n_qubits: int, bottleneck: int) -> None:
    if not 2 <= n_qubits <= MAX_QUBITS:
        raise QadError(
            f"The scorer qae takes 2 to {MAX_QUBITS} qubits, got {n_qubits}. Set quantum.qubits."
        )
    if not 0 < bottleneck < n_qubits:
        raise QadError(
            f"scoring.bottleneck={bottleneck} leaves none of the {n_qubits} qubits as trash. "
            "Lower it."
        )


def train_autoencoder(
    feature_map: Circuit, rows: Floats, bottleneck: int, layers: int, entangled: bool, seed: int
) -> Circuit:
    """Return the feature map followed by the trained layers. The rows are its angles."""
    circuit, test = _trainable(feature_map, bottleneck, layers, entangled)
    rng, n_features = np.random.default_rng(seed), rows.shape[1]
    # Small angles avoid the flat loss of a random circuit.
    weights = rng.normal(0, 0.1, circuit.n_weights)
    adam, size = Adam(weights, _LEARNING_RATE), min(_BATCH_ROWS, len(rows))
    for step in range(_STEPS):
        batch = rows[rng.choice(len(rows), size, replace=False)]
        states, pullback = test.states(np.hstack([batch, np.tile(weights, (size, 1))]))
        slopes = pullback(states * test.failing)[:, n_features:]
        adam.step(slopes.mean(axis=0), share=1 - step / _STEPS)
    return circuit.with_weights(weights)


def training_seconds(feature_map: Circuit, n_rows: int, bottleneck: int, layers: int) -> float:
    _, test = _trainable(feature_map, bottleneck, layers, True)
    return _STEPS * test.states.cost(min(_BATCH_ROWS, n_rows)).seconds


@lru_cache(maxsize=8)
def _trainable(
    feature_map: Circuit, bottleneck: int, layers: int, entangled: bool
) -> tuple[Circuit, TrashTest]:
    """Add RZ and RY on every qubit, before and after each layer of CNOTs along a line."""
    nodes, gates, wires = list(feature_map.nodes), list(feature_map.gates), feature_map.n_qubits
    for layer in range(layers + 1):
        for wire in range(wires):
            for name in ("rz", "ry"):
                gates.append(Gate(name, (wire,), len(nodes)))
                nodes.append(("w", len(nodes) - len(feature_map.nodes)))
        if entangled and layer < layers:
            gates += [Gate("cx", pair) for pair in pairwise(range(wires))]
    circuit = replace(feature_map, nodes=tuple(nodes), gates=tuple(gates))
    return circuit, TrashTest(circuit.weights_as_features(), bottleneck)
