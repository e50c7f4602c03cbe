"""One training step of a kernel beside its peers, and on long chains beside its Gram.

    python benchmarks/kernel_training.py [qad] [jax] [qiskit] [squlearn] [chains]
        [--qubits 8 12] [--layers 2 4]

A step is the Gram of 200 rows, its centred alignment, the gradient by all weights and Adam's
update, in float64. JAX's gradient is checked against ours before it is timed. sQUlearn and Qiskit
have no gradient of a Gram: their step here is SPSA's, two evaluations of their own loss.
"""

import argparse
from functools import partial
from itertools import product

import numpy as np
from timing import best_seconds, show_header, show_row, shown

from qad_core.numerics.blas import blas_threads
from qad_core.quantum.circuit import CircuitBuilder
from qad_core.quantum.kernel import gram
from qad_core.quantum.qiskit_io import to_qiskit
from qad_core.variational.kernels.gradients import GramGradient
from qad_core.variational.kernels.losses import alignment
from qad_core.variational.optimisers import Adam

ROWS = 200


def apply_layers(add, x, w, n):
    """Three weights a qubit and layer: a scale and an offset of RY, and an RZ."""
    for layer in range(len(w) // (3 * n)):
        for wire in range(n):
            scale, offset, phase = (w[3 * (layer * n + wire) + k] for k in range(3))
            add("ry", wire, angle=scale * x[wire] + offset)
            add("rz", wire, angle=phase)
        for wire in range(n - 1):
            add("cx", wire, wire + 1)


def problem(n, layers=2):
    block, rng = CircuitBuilder(n), np.random.default_rng(0)
    w = list(map(block.weight, range(3 * layers * n)))
    apply_layers(block.add, block.x, w, n)
    rows, weights = rng.normal(size=(ROWS, n)) / np.sqrt(n), rng.uniform(0.5, 1.5, len(w))
    return block.build(n), rows, (rows[:, 0] > 0) * 1.0, weights


def our_gradient(gradient, rows, labels, weights):
    kernel, pullback = gradient(rows, weights)
    return pullback(alignment(kernel, labels)[1])


def qad(circuit, rows, labels, weights):
    gradient, weights = GramGradient(circuit, ROWS), weights.copy()
    adam = Adam(weights, 1e-4)

    def step():
        with blas_threads(0, gradient.seconds / 100):  # as training does
            adam.step(-our_gradient(gradient, rows, labels, weights))

    return step


def jax(circuit, rows, labels, weights):
    import jax
    import pennylane as qml

    jax.config.update("jax_enable_x64", True)
    n, gates = circuit.n_qubits, {"ry": qml.RY, "rz": qml.RZ}

    def add(name, *wires, angle=None):
        return qml.CNOT(wires) if name == "cx" else gates[name](angle, wires)

    @qml.qnode(qml.device("default.qubit", wires=n), interface="jax", diff_method="backprop")
    def state(x, w):
        apply_layers(add, x, w, n)
        return qml.state()

    def aligned(w, rows):
        states = jax.vmap(state, (0, None))(rows, w)
        overlaps = states.conj() @ states.T
        kernel, y = overlaps.real**2 + overlaps.imag**2, labels - labels.mean()
        centred = kernel - kernel.mean(0) - kernel.mean(1)[:, None] + kernel.mean()
        return y @ centred @ y / (jax.numpy.linalg.norm(centred) * (y @ y))

    compiled = partial(jax.jit(jax.grad(aligned)), weights, rows)
    ours = our_gradient(GramGradient(circuit, ROWS), rows, labels, weights)
    np.testing.assert_allclose(compiled(), ours, rtol=0, atol=1e-12)
    return lambda: np.asarray(compiled())


def qiskit(circuit, rows, labels, weights):
    from qiskit_machine_learning.kernels import TrainableFidelityStatevectorKernel
    from qiskit_machine_learning.utils.loss_functions import SVCLoss

    own = to_qiskit(circuit)
    trainable = [p for p in own.parameters if p.name.startswith("w")]
    kernel = TrainableFidelityStatevectorKernel(
        feature_map=own, training_parameters=trainable, enforce_psd=False
    )
    return lambda: [SVCLoss()(weights + s, kernel, rows, labels) for s in (0.01, -0.01)]


def squlearn(circuit, rows, labels, weights):
    from squlearn import Executor
    from squlearn.encoding_circuit import QiskitEncodingCircuit
    from squlearn.kernel.loss import TargetAlignment
    from squlearn.kernel.lowlevel_kernel import FidelityKernel

    own = QiskitEncodingCircuit(to_qiskit(circuit), feature_label="x", parameter_label="w")
    kernel, loss = FidelityKernel(own, Executor("pennylane", caching=False)), TargetAlignment()
    kernel._initialize_kernel(num_features=rows.shape[1])
    loss.set_quantum_kernel(kernel)
    rng = np.random.default_rng(0)  # New weights each time, or it would reuse its states.
    return lambda: [loss.compute(weights + s, rows, labels=labels) for s in rng.random(2)]


def chains():
    show_header("Qubits", "Weights", "Gram", "Step", "Ratio")
    for n in (16, 64, 256):
        circuit, rows, _, weights = given = problem(n)
        alone = best_seconds(partial(gram, rows, feature_map=circuit.with_weights(weights)))
        step = best_seconds(qad(*given))
        show_row(str(n), str(len(weights)), shown(alone), shown(step), f"{step / alone:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["qad", "jax", "qiskit", "squlearn", "chains"])
    parser.add_argument("--qubits", type=int, nargs="+", default=[8, 12])
    parser.add_argument("--layers", type=int, nargs="+", default=[2, 4])
    options = parser.parse_args()
    if peers := [peer for peer in (qad, jax, qiskit, squlearn) if peer.__name__ in options.parts]:
        show_header("Qubits", "Layers", "Method", *(peer.__name__ for peer in peers))
        for n, layers in product(options.qubits, options.layers):
            given = problem(n, layers)
            times = (shown(best_seconds(peer(*given))) for peer in peers)
            show_row(str(n), str(layers), GramGradient(given[0], ROWS).engine.method, *times)
    if "chains" in options.parts:
        chains()


if __name__ == "__main__":
    main()
