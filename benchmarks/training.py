"""One training step of the classifier beside PennyLane's, and whole trainings.

    python benchmarks/training.py [--qubits 9] [--layers 4] [--batch 32]

A step is the loss, its gradient and Adam's update, in float64. Each peer's gradient is checked
against ours before it is timed.
"""

import argparse
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from timing import best_seconds, shown

from qad_core.variational.ansatz import layered_simulator
from qad_core.variational.optimisers import Adam
from qad_core.variational.settings import TrainingSettings
from qad_core.variational.training import Descent, EncodedExamples, initial_parameters, train


def pennylane_layers(weights, rows, n):
    qml.AngleEmbedding(rows, range(n))
    qml.StronglyEntanglingLayers(weights.reshape(-1, n, 3), range(n))


def jax_gradient(rows, labels, n):
    jax.config.update("jax_enable_x64", True)

    @qml.qnode(qml.device("default.qubit", wires=n), interface="jax", diff_method="backprop")
    def circuit(weights, rows):
        pennylane_layers(weights, rows, n)
        return [qml.expval(qml.Z(wire)) for wire in range(n)]

    def loss(parameters, rows):
        logits = parameters[-n - 1 : -1] @ jnp.stack(circuit(parameters[: -n - 1], rows))
        logits += parameters[-1]
        return jnp.mean(jnp.logaddexp(0, logits) - labels * logits)

    compiled, rows = jax.jit(jax.value_and_grad(loss)), jnp.asarray(rows)
    return lambda parameters: np.array(compiled(parameters, rows)[1])


def lightning_gradient(rows, labels, n):
    """The device is called directly, which spares the overhead of a QNode and of autograd."""
    device, wires = qml.device("lightning.qubit", wires=n), range(n)

    def gradient(parameters):
        weights, head = parameters[: -n - 1].reshape(-1, n, 3), parameters[-n - 1 : -1]
        layers = qml.StronglyEntanglingLayers(weights, wires).decomposition()
        gates = [g for op in layers for g in (op.decomposition() if op.name == "Rot" else [op])]
        tapes = [
            qml.tape.QuantumScript(
                [*map(qml.RX, row, wires), *gates],
                [qml.expval(qml.Z(wire)) for wire in wires],
                trainable_params=range(n, n + weights.size),
            )
            for row in rows
        ]
        values = np.array(device.execute(tapes))
        slopes = (1 / (1 + np.exp(-values @ head - parameters[-1])) - labels) / len(rows)
        by_weight = np.sum(device.compute_vjp(tapes, np.outer(slopes, head)), axis=0)
        return np.r_[by_weight, slopes @ values, slopes.sum()]

    return gradient


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("qubits", 9), ("layers", 4), ("batch", 32)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    n, rng = args.qubits, np.random.default_rng(0)
    simulator = layered_simulator(n, args.layers)
    rows, labels = rng.uniform(0, np.pi, (2000, n)), rng.integers(2, size=2000)
    examples = EncodedExamples(simulator.encode(rows), labels, np.ones(2000))
    batch, start = examples.take(slice(args.batch)), initial_parameters(simulator, 2, rng)
    _, expected = simulator.loss_and_gradient(start, batch.encoded, batch.labels)

    print(f"A step: {n} qubits, {args.layers} layers, batch {args.batch}")
    ours = {}
    for optimiser in ("adam", "natural"):
        descent = Descent(simulator, start.copy(), TrainingSettings(optimiser=optimiser))
        ours[optimiser] = best_seconds(lambda descent=descent: descent.step(batch))
        print(
            f"  qad, {optimiser}: {shown(ours[optimiser])}, {ours[optimiser] / ours['adam']:.1f}x"
        )
    for name, build in (("JAX jit", jax_gradient), ("lightning adjoint", lightning_gradient)):
        gradient, parameters = build(rows[: args.batch], batch.labels, n), start.copy()
        error, adam = np.abs(gradient(parameters) - expected).max(), Adam(parameters, 0.01)
        assert error < 1e-8, error
        seconds = best_seconds(lambda a=adam, g=gradient, p=parameters: a.step(g(p)), budget=2)
        print(
            f"  PennyLane, {name}: {shown(seconds)}, {seconds / ours['adam']:.0f}x "
            f"(gradients differ by {error:.0e})"
        )

    print("50 epochs of 1,600 rows, with 400 more measured after each")
    seen, unseen = examples.take(slice(1600)), examples.take(slice(1600, None))
    for optimiser in ours:
        settings = TrainingSettings(
            optimiser=optimiser, epochs=50, batch_size=args.batch, patience=None
        )
        began = perf_counter()
        train(simulator, start, seen, unseen, settings, rng)
        print(f"  qad, {optimiser}: {shown(perf_counter() - began)}")


if __name__ == "__main__":
    main()
