import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as anp

from qad_core.variational.ansatz import layered_simulator
from qad_core.variational.optimisers import Adam
from qad_core.variational.settings import TrainingSettings
from qad_core.variational.training import Descent, EncodedExamples, initial_parameters


def batch_of(n_qubits, layers, n_rows):
    rng, simulator = np.random.default_rng(0), layered_simulator(n_qubits, layers)
    rows, labels = rng.uniform(0, np.pi, (n_rows, n_qubits)), np.arange(n_rows) % 2
    examples = EncodedExamples(simulator.encode(rows), labels, 1.0 + labels)
    return simulator, rows, examples, initial_parameters(simulator, 2, rng)


@pytest.mark.filterwarnings("ignore:Casting complex values")  # inside autograd
@pytest.mark.parametrize(("n", "layers"), [(1, 2), (2, 3), (9, 4)])
def test_the_model_is_pennylanes_templates_with_a_weighted_loss(n, layers):
    simulator, rows, (encoded, labels, weights), parameters = batch_of(n, layers, 3)

    @qml.qnode(qml.device("default.qubit"))
    def node(angles):
        qml.AngleEmbedding(rows, range(n))
        qml.StronglyEntanglingLayers(angles.reshape(layers, n, 3), range(n))
        return [qml.expval(qml.Z(wire)) for wire in range(n)]

    def logits(parameters):
        return parameters[-n - 1 : -1] @ anp.stack(node(parameters[: -n - 1])) + parameters[-1]

    def loss(parameters):
        values = logits(parameters)
        return anp.mean(weights * (anp.logaddexp(0, values) - labels * values))

    assert simulator.logits(parameters, encoded)[:, 0] == pytest.approx(
        logits(parameters), abs=1e-12
    )
    _, gradient = simulator.loss_and_gradient(parameters, encoded, labels, weights / 3)
    assert gradient == pytest.approx(qml.grad(loss)(anp.array(parameters)), abs=1e-12)


def block_diagonal_metric(weights, row, layers):
    """PennyLane's blocks follow the order of the gates, so each round of a `Rot` is written out."""
    n, gates = len(row), [qml.RX(x, wire) for wire, x in enumerate(row)]
    by_round = anp.array(weights).reshape(layers, n, 3).swapaxes(1, 2)
    for layer in range(layers):
        for gate, angles in zip((qml.RZ, qml.RY, qml.RZ), by_round[layer], strict=True):
            gates += map(gate, angles, range(n))
        gates += [qml.CNOT([i, (i + layer % (n - 1) + 1) % n]) for i in range(n)]
    tape = qml.tape.QuantumScript(gates, trainable_params=range(n, n + len(weights)))
    tapes, finish = qml.metric_tensor(tape, approx="block-diag")
    metric = np.asarray(finish(qml.execute(tapes, qml.device("lightning.qubit", wires=n))))
    order = np.argsort(np.arange(len(weights)).reshape(layers, n, 3).swapaxes(1, 2).ravel())
    return metric[np.ix_(order, order)]


@pytest.mark.parametrize(("n", "layers", "variant"), [(9, 4, "averaged"), (3, 2, "published")])
def test_a_natural_step_uses_pennylanes_metric(n, layers, variant):
    simulator, rows, batch, start = batch_of(n, layers, 2)
    count, averaged = simulator.circuit.n_weights, variant == "averaged"
    metrics = [block_diagonal_metric(start[:count], row, layers) for row in rows]
    assert simulator.metric(start[:count], batch.encoded) == pytest.approx(
        np.mean(metrics, axis=0), abs=1e-12
    )
    _, gradient = simulator.loss_and_gradient(start, batch.encoded, batch.labels, batch.weights / 2)
    damped = (np.mean(metrics, axis=0) if averaged else metrics[0]) + 0.01 * np.eye(count)
    head = (
        np.sign(gradient[count:]) if averaged else gradient[count:]
    )  # Adam's first step, or SGD's
    expected = start - 0.05 * np.append(np.linalg.solve(damped, gradient[:count]), head)
    Descent(simulator, start, TrainingSettings(optimiser="natural", natural_variant=variant)).step(
        batch
    )
    assert start == pytest.approx(expected, abs=1e-6)


def test_adam_is_pennylanes():
    ours = np.array([1.0, -2.0, 0.3])
    theirs, adam = anp.array(ours), Adam(ours, 0.05)
    peer = qml.AdamOptimizer(0.05, beta2=0.999, eps=0)
    for _ in range(20):
        adam.step(np.cos(ours))
        theirs = peer.step(lambda x: anp.sin(x).sum(), theirs)
    assert ours == pytest.approx(theirs, abs=1e-6)
