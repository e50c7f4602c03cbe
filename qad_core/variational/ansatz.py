"""The classifier's circuit: angle embedding, then strongly entangling layers."""

from functools import lru_cache

import numpy as np

from qad_core.base.arrays import Integers
from qad_core.quantum.circuit import Circuit, CircuitBuilder
from qad_core.variational.simulator import Simulator


def layered_circuit(n_qubits: int, layers: int) -> Circuit:
    """Equals PennyLane's `AngleEmbedding`, then `StronglyEntanglingLayers` (Schuld et al. 2020).

    The weights are PennyLane's (layers, n_qubits, 3), flattened. Each of a layer's three rounds of
    rotations is a block of the metric tensor.
    """
    block = CircuitBuilder(n_qubits)
    for wire, x in enumerate(block.x):
        block.add("rx", wire, angle=x)
    for layer in range(layers):
        for turn, name in enumerate(("rz", "ry", "rz")):
            for wire in range(n_qubits):
                block.add_trainable(name, wire, weight=3 * (layer * n_qubits + wire) + turn)
        for wire in range(n_qubits if n_qubits > 1 else 0):
            block.add("cx", wire, (wire + layer % (n_qubits - 1) + 1) % n_qubits)
    return block.build(n_qubits, 1)


@lru_cache(maxsize=4)
def layered_simulator(n_qubits: int, layers: int) -> Simulator:
    """Return the simulator that reads ⟨Z⟩ on every wire of that circuit."""
    return Simulator(layered_circuit(n_qubits, layers), [f"Z{wire}" for wire in range(n_qubits)])


def metric_blocks(circuit: Circuit) -> Integers:
    """Return the (3 · layers, n_qubits) numbers of the weights in each block of the metric."""
    n = circuit.n_qubits
    return np.arange(circuit.n_weights).reshape(-1, n, 3).swapaxes(1, 2).reshape(-1, n)
