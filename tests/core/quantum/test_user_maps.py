"""A user's PennyLane function as the feature map, and the circuit record's conversions."""

import math
from pathlib import Path
from runpy import run_path

import numpy as np
import pennylane as qml
import pytest

from qad_core import QadError, gram
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.planner import plan
from qad_core.quantum.qiskit_io import to_qiskit

WEIGHTS = qml.numpy.array(np.random.default_rng(0).normal(size=(2, 3, 3)))
PUBLISHED = run_path(str(Path(__file__).parents[3] / "benchmarks" / "published_circuits.py"))
ladder, ising = PUBLISHED["ladder"], PUBLISHED["ising"]


def templates(x):
    qml.AngleEmbedding(x, range(3), rotation="Y")
    qml.StronglyEntanglingLayers(WEIGHTS, range(3))
    qml.IQPEmbedding(x / 2, range(3), n_repeats=2)
    qml.QAOAEmbedding(x, WEIGHTS.reshape(3, 6), range(3))
    qml.BasicEntanglerLayers(WEIGHTS[0] * x, range(3))


def composite_gates(x):
    qml.Rot(*x, wires=0)
    qml.U3(x[0], 0.3, x[2], wires=1)
    qml.CRY(x[1], [0, 2])
    qml.CRot(*x, wires=[1, 2])
    qml.ControlledPhaseShift(x[0], [2, 1])
    qml.Toffoli([0, 1, 2])
    qml.SWAP([0, 2])
    qml.adjoint(qml.S(1))
    qml.T(0)
    qml.QubitUnitary(qml.matrix(qml.Rot(1, 2, 3, wires=0)), wires=2)
    qml.PauliRot(x[2], "XYZ", range(3))
    qml.SingleExcitation(x[0], [0, 1])
    qml.IsingXY(x[1], [1, 2])
    qml.ctrl(qml.RX, control=[0, 1])(x[1], 2)
    qml.ctrl(qml.RY, control=[2, 1], control_values=[0, 1])(x[2], 0)
    qml.ctrl(qml.RZ, control=0, control_values=0)(x[0], 1)
    qml.adjoint(qml.RY)(x[0], 1)


def functions_of_x(x):
    qml.RY(np.arcsin(np.tanh(x[0])), "b")
    qml.RX(np.sqrt(np.sum(x**2)), "a")
    qml.CZ(["a", "b"])
    qml.RY(qml.math.sin(x[1]) + qml.numpy.cos(x[2]) - abs(x[0]), "a")
    qml.RZ(np.dot([1, 2, 3], x) % 2 + np.mean(x) + 2 ** -x[1], "b")
    qml.RX(WEIGHTS[0, 0, 0] * x[0] + x[1] * WEIGHTS[0, 0, 1] + np.float32(2) * x[2], "b")
    qml.RY(np.arctan2(x[0], x[1]) + np.linalg.norm(x), "a")


@pytest.mark.parametrize("function", [ladder, ising, templates, composite_gates, functions_of_x])
@pytest.mark.parametrize("reps", [1, 2])
def test_a_function_gives_what_pennylane_gives(function, reps):
    @qml.qnode(qml.device("default.qubit"))
    def state(x):
        for _ in range(reps):
            function(x)
        return qml.state()

    rows = np.random.default_rng(1).normal(size=(4, 3))
    psi = np.array([state(row) for row in rows])
    for feature_map, repeats in [(function, reps), (state, 1)]:
        for backend in ("statevector", "mps", "lightning.qubit"):
            got = gram(rows, feature_map=feature_map, reps=repeats, backend=backend)
            np.testing.assert_allclose(got, np.abs(psi.conj() @ psi.T) ** 2, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "function, x, y, expected, n_qubits, bond",
    [
        (ladder, [-1, -0.5, 0.5, 1], [0.5, 0, -0.5, 0.25], 0.0068619830, 784, 2),
        (ising, [0, 0.5, 1.5, 2], [2, 1, 0.5, 0], 0.6844102775, 165, 4),
    ],
)
def test_published_circuits_match_and_have_small_bonds(function, x, y, expected, n_qubits, bond):
    for backend in ("statevector", "mps"):
        got = gram([x], [y], feature_map=function, reps=1, backend=backend)
        assert got == pytest.approx(expected, abs=1e-10)
    assert plan(feature_circuit(function, n_qubits, reps=1), 1000, 0).bond == bond


def test_distant_pairs_are_brought_together():
    def distant(x):
        half = len(x) // 2
        qml.AngleEmbedding(x, range(len(x)), rotation="Y")
        for i in range(half):
            qml.CNOT([i, i + half])

    assert plan(feature_circuit(distant, 60, reps=2), 100, 100).bond == 2
    rows = np.random.default_rng(0).normal(1, 0.2, size=(4, 16))
    expected = gram(rows, feature_map=distant, reps=2, backend="statevector")
    np.testing.assert_allclose(
        gram(rows, feature_map=distant, reps=2, backend="mps"), expected, rtol=1e-10
    )


def test_a_changed_setting_of_the_function_is_seen():
    scale = 1.0

    def rotation(x):
        qml.RY(scale * x[0], 0)

    assert gram([[0]], [[1]], feature_map=rotation, reps=1) == pytest.approx(np.cos(0.5) ** 2)
    scale = 2.0
    assert gram([[0]], [[1]], feature_map=rotation, reps=1) == pytest.approx(np.cos(1) ** 2)


def test_a_map_that_ignores_the_row_gives_ones():
    for backend in ("statevector", "mps", "default.qubit"):
        got = gram([[0], [1]], feature_map=lambda x: qml.Hadamard(0), backend=backend)
        np.testing.assert_allclose(got, 1)


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: qml.RY(1 if x[0] > 0 else 2, 0), "branches on x"),
        (lambda x: x[0] == 0 or qml.RY(1, 0), "branches on x"),
        (lambda x: qml.RY(max(x), 0), "branches on x"),
        (lambda x: qml.RY(math.sin(x[0]), 0), "np.sin"),
        (lambda x: qml.RY(x[5], 0), "row of 2 features"),
        (lambda x: qml.RY(np.arccos(x[1]), 0), "not finite"),
        (lambda x: qml.BitFlip(0.1, 0), "BitFlip"),
        (lambda x: qml.measure(0), "unitary"),
        (lambda x: qml.AmplitudeEmbedding(x, [0], normalize=True), "feature map"),
        (lambda x: None, "no gates"),
    ],
)
def test_a_function_that_is_no_circuit_of_x_is_refused(function, message):
    with pytest.raises(QadError, match=message):
        gram([[0.5, 2.0]], feature_map=function)


def test_a_circuit_survives_json(random_circuit):
    circuits = [random_circuit(seed) for seed in range(20)]
    copies = [Circuit.from_json(circuit.to_json()) for circuit in circuits]
    assert copies == circuits
    assert (
        len({circuit.digest() for circuit in circuits + copies}) == len({*circuits, *copies}) == 20
    )


def test_the_product_twin_is_the_map_without_entanglers():
    rows = np.random.default_rng(0).normal(size=(4, 5))
    for name in ("dense", "zz"):
        twin = feature_circuit(name, 5).without_entanglers()
        expected = gram(rows, feature_map=name, entanglement="none")
        np.testing.assert_allclose(circuit_gram(twin, rows, rows, "auto", "float64"), expected)


def test_qiskit_runs_the_converted_circuit(random_circuit):
    quantum_info = pytest.importorskip("qiskit.quantum_info")
    rows = np.random.default_rng(0).normal(size=(3, 3))
    for circuit in [*map(random_circuit, range(30)), feature_circuit("zz", 3)]:
        converted = to_qiskit(circuit)
        bound = [
            converted.assign_parameters({p: row[p.index] for p in converted.parameters})
            for row in rows
        ]
        psi = np.array([quantum_info.Statevector(one).data for one in bound])
        got = circuit_gram(circuit, rows, rows, "auto", "float64")
        np.testing.assert_allclose(got, np.abs(psi.conj() @ psi.T) ** 2, rtol=0, atol=1e-10)
