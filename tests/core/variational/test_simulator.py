import pickle

import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as anp

from qad_core.base.errors import QadError
from qad_core.quantum.circuit import GATES, Circuit, CircuitBuilder
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.pennylane_io import to_pennylane
from qad_core.variational.simulator import Simulator

ROTATIONS = ("p", "rx", "ry", "rz", "rxx", "ryy", "rzz")


def random_circuit(rng, n_qubits, shared=True):
    block, count = CircuitBuilder(2), 0
    names = [name for name, gate in GATES.items() if len(gate.axes) <= n_qubits]
    for name in [*rng.permutation(names * 3), "ry"]:
        wires = rng.permutation(n_qubits)[: len(GATES[name].axes)].tolist()
        if name not in ROTATIONS:
            block.add(name, *wires)
        elif rng.random() < 0.3:
            block.add(name, *wires, angle=rng.choice([0.7, block.x[0], block.x[0] * block.x[1]]))
        else:
            block.add_trainable(name, *wires, weight=count % 5 if shared else count)
            count += 1
    return block.build(n_qubits, 1)


def random_observables(rng, n_qubits):
    chosen = [rng.permutation(n_qubits)[: rng.integers(1, n_qubits + 1)] for _ in range(5)]
    strings = [" ".join(f"{rng.choice(list('XYZ'))}{w}" for w in wires) for wires in chosen]
    return [*strings, " ".join(f"Y{wire}" for wire in range(n_qubits))]


def oracle(circuit, observables):
    @qml.qnode(qml.device("default.qubit", wires=circuit.n_qubits))
    def node(weights, rows):
        to_pennylane(circuit, rows, weights)
        words = [{int(f[1:]): f[0] for f in text.split()} for text in observables]
        return [qml.expval(qml.pauli.PauliWord(word).operation()) for word in words]

    return node


@pytest.mark.filterwarnings("ignore:Casting complex values")  # inside autograd
@pytest.mark.parametrize(("n_qubits", "n_classes"), [(1, 2), (2, 2), (3, 4), (4, 2), (5, 3)])
def test_any_circuit_has_pennylanes_outputs_loss_and_gradient(n_qubits, n_classes):
    rng = np.random.default_rng(n_qubits)
    circuit, observables = random_circuit(rng, n_qubits), random_observables(rng, n_qubits)
    rows, labels, shares = (
        rng.normal(size=(11, 2)),
        rng.integers(n_classes, size=11),
        rng.random(11),
    )
    n, node = circuit.n_weights, oracle(circuit, observables)
    parameters = rng.normal(size=n + 7 * (n_classes - 1))

    def loss(parameters):
        head = parameters[n:].reshape(-1, 7)
        logits = anp.stack(node(parameters[:n], rows)).T @ head[:, :-1].T + head[:, -1]
        logits = anp.concatenate([np.zeros((11, 1)), logits], axis=1)
        return anp.sum(shares * (anp.log(anp.exp(logits).sum(1)) - logits[np.arange(11), labels]))

    simulator = Simulator(circuit, observables)
    encoded = simulator.encode(rows)
    expected = np.transpose(node(parameters[:n], rows))
    assert simulator.expectations(parameters[:n], encoded) == pytest.approx(expected, abs=1e-12)
    value, gradient = simulator.loss_and_gradient(parameters, encoded, labels, shares)
    assert value == pytest.approx(loss(parameters), abs=1e-12)
    assert gradient == pytest.approx(qml.grad(loss)(anp.array(parameters)), abs=1e-11)


@pytest.mark.parametrize("n_qubits", [1, 4])
def test_any_circuits_metric_is_part_of_the_full_one(n_qubits):
    rng = np.random.default_rng(n_qubits)
    circuit = random_circuit(rng, n_qubits, shared=False)
    weights, row = rng.normal(size=circuit.n_weights), rng.normal(size=2)
    turning = [circuit.weight_of(gate) for gate in circuit.gates if gate.angle is not None]
    tape = qml.tape.QuantumScript(
        to_pennylane(circuit, row, anp.array(weights)),
        trainable_params=[i for i, weight in enumerate(turning) if weight is not None],
    )
    full = np.asarray(qml.adjoint_metric_tensor(tape))
    simulator = Simulator(circuit, [])
    metric = simulator.metric(weights, simulator.encode([row]))
    kept = (metric != 0) | np.eye(len(weights), dtype=bool)
    assert metric[kept] == pytest.approx(full[kept], abs=1e-12)


def two_rotations():
    block = CircuitBuilder(1)
    block.add_trainable("rx", 0, weight=0)
    block.add_trainable("ry", 0, weight=1)
    return block.build(1, 1)


def test_the_hand_worked_gradient_and_metric():
    simulator, angles = Simulator(two_rotations(), ["Z0"]), np.array([np.pi / 3, np.pi / 4])
    encoded = simulator.encode([[0.0]])
    # At so large a logit, the loss of class 0 is the logit itself.
    loss, gradient = simulator.loss_and_gradient(np.r_[angles, 1, 800], encoded, np.array([0]))
    assert loss == pytest.approx(800.353553)
    assert gradient == pytest.approx([-0.612372, -0.353553, 0.353553, 1], abs=1e-6)
    assert simulator.metric(angles, encoded) == pytest.approx(np.diag([1 / 4, 1 / 16]))


def test_many_rows_on_threads_equal_the_sum_of_their_parts():
    rng = np.random.default_rng(0)
    simulator = pickle.loads(pickle.dumps(Simulator(random_circuit(rng, 10), ["Z0", "X9"])))
    encoded, labels = simulator.encode(rng.normal(size=(301, 2))), rng.integers(2, size=301)
    parameters = rng.normal(size=8)
    parts = [simulator.loss_and_gradient(parameters, encoded[[i]], labels[[i]]) for i in range(301)]
    loss, gradient = simulator.loss_and_gradient(parameters, encoded, labels)
    assert loss == pytest.approx(np.mean([part[0] for part in parts]))
    assert gradient == pytest.approx(np.mean([part[1] for part in parts], axis=0))
    logits = simulator.logits(parameters, encoded)[:, 0]
    assert loss == pytest.approx(np.mean(np.logaddexp(0, logits) - labels * logits))


def test_a_kernel_refuses_weights_until_they_have_values():
    circuit, rows = random_circuit(np.random.default_rng(1), 3), np.eye(2)
    assert Circuit.from_json(circuit.to_json()) == circuit
    for backend in ("auto", "mps", "default.qubit"):
        with pytest.raises(QadError, match="weights"):
            circuit_gram(circuit, rows, rows, backend, "float64")
    with pytest.raises(QadError, match="5 weights, got 2"):
        circuit.with_weights([1, 2])
    weights = np.arange(5.0)
    states = [
        qml.matrix(qml.prod(*to_pennylane(circuit, row, weights)[::-1]), range(3))[:, 0]
        for row in rows
    ]
    kernel = circuit_gram(circuit.with_weights(weights), rows, rows, "auto", "float64")
    assert kernel[0, 1] == pytest.approx(abs(np.vdot(*states)) ** 2)


def test_wrong_shapes_never_reach_compiled_code():
    simulator = Simulator(two_rotations(), ["Z0"])
    encoded = simulator.encode([[0.0]])
    for call in (
        lambda: Simulator(two_rotations(), ["Z1"]),
        lambda: Simulator(two_rotations(), ["Z0 X0"]),
        lambda: Simulator(CircuitBuilder(1).build(23, 1), ["Z0"]),
        lambda: simulator.encode([[0.0, 1.0]]),
        lambda: simulator.expectations(np.zeros(3), encoded),
        lambda: simulator.expectations(np.zeros(2), np.zeros((1, 9))),
        lambda: simulator.loss_and_gradient(np.zeros(5), encoded, np.array([0])),
        lambda: simulator.loss_and_gradient(np.zeros(4), encoded, np.array([2])),
    ):
        with pytest.raises(QadError):
            call()
