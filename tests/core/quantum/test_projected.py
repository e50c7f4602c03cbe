from itertools import pairwise

import numpy as np
import pytest

from qad_core import QuantumKernel, gram
from qad_core.base.errors import QadError
from qad_core.quantum.backends import METHODS, candidates
from qad_core.quantum.bloch.states import of_amplitudes
from qad_core.quantum.circuit import CircuitBuilder
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.planner import plan
from qad_core.quantum.projected import bloch_vectors, projected_grams
from qad_core.quantum.simplify import simplify


def pennylane_vectors(circuit, rows):
    import pennylane as qml

    from qad_core.quantum.pennylane_io import to_pennylane

    wires = range(circuit.n_qubits)
    paulis = [qml.expval(pauli(q)) for q in wires for pauli in (qml.X, qml.Y, qml.Z)]
    tape = qml.tape.QuantumScript(to_pennylane(circuit, rows), paulis)
    (result,) = qml.execute([tape], qml.device("default.qubit", wires=wires))
    return np.column_stack([np.broadcast_to(column, len(rows)) for column in result])


def test_zero_against_plus_is_e_to_the_minus_two():
    value = gram([[0]], [[np.pi / 2]], feature_map="angle", reps=1, kernel="projected", gamma=1)
    assert value.item() == pytest.approx(np.exp(-2), abs=1e-15)


@pytest.mark.parametrize("seed", range(24))
def test_every_engine_matches_pennylane(random_circuit, seed):
    circuit = random_circuit(seed, max_qubits=7)
    rows = np.random.default_rng(seed).uniform(-3, 3, (19, 3))
    expected = pennylane_vectors(circuit, rows)
    for precision, tolerance in [("float64", 1e-12), ("float32", 2e-5)]:
        for method in METHODS:
            for name, engine in candidates(circuit, "cpu", method, precision, "projected").items():
                np.testing.assert_allclose(
                    engine.embed(rows), expected, atol=tolerance, err_msg=name
                )


@pytest.mark.parametrize("feature_map", ["dense", "covariant", "zz", "hardware_efficient"])
def test_rings_agree_between_back_ends(feature_map):
    circuit = feature_circuit(feature_map, 12, entanglement="ring")
    rows = np.random.default_rng(0).normal(0, 0.5, (3, 12))
    expected = bloch_vectors(circuit, rows, "default.qubit")
    for backend in METHODS:
        np.testing.assert_allclose(bloch_vectors(circuit, rows, backend), expected, atol=1e-12)


def test_states_in_torch_are_measured_alike():
    torch = pytest.importorskip("torch")
    pytest.importorskip("triton")
    from qad_core.quantum.cuda.statevector import CudaStatevector

    for feature_map in "dense", "hardware_efficient":
        circuit = feature_circuit(feature_map, 5)
        rows = np.random.default_rng(0).normal(size=(4, 5))
        engine = CudaStatevector(simplify(circuit, False), np.dtype(float), torch.device("cpu"))
        vectors = of_amplitudes(engine.embed(rows), 5).reshape(4, -1)
        np.testing.assert_allclose(vectors, bloch_vectors(circuit, rows), atol=1e-12)


def test_qubits_keep_their_numbers_when_the_chain_is_reordered():
    n, rng = 14, np.random.default_rng(0)
    block, order = CircuitBuilder(n), rng.permutation(n).tolist()
    for wire in range(n):
        block.add("ry", wire, angle=block.x[wire])
    for pair in pairwise(order):
        block.add("cz", *pair)
    circuit, rows = block.build(n, 2), rng.normal(size=(3, n))
    assert plan(circuit, 3, 0, "mps", kernel="projected").bond <= 4
    np.testing.assert_allclose(
        bloch_vectors(circuit, rows, "mps"), bloch_vectors(circuit, rows, "statevector"), atol=1e-12
    )


def test_a_ladder_of_200_qubits_has_its_closed_form():
    rows = np.random.default_rng(0).normal(0, 0.1, (20, 200))
    vectors = bloch_vectors(feature_circuit("dense", 200, 1, "linear"), rows).reshape(20, 200, 3)
    following = np.pad(np.sin(rows[:, 1:]), ((0, 0), (0, 1)), constant_values=1)
    np.testing.assert_allclose(vectors[..., 0], np.sin(rows) * following, atol=1e-12)
    np.testing.assert_allclose(vectors[..., 2], np.cos(rows).cumprod(axis=1), atol=1e-12)


def test_every_entry_point_gives_one_kernel_with_gamma_from_training_rows():
    from sklearn.metrics.pairwise import rbf_kernel

    rng, circuit = np.random.default_rng(0), feature_circuit("zz", 3)
    train, query = rng.normal(size=(400, 3)), 3 * rng.normal(size=(7, 3))
    vectors = pennylane_vectors(circuit, train)
    gamma = 1 / vectors.var(axis=0).sum()
    square = rbf_kernel(vectors, gamma=gamma)
    block = rbf_kernel(pennylane_vectors(circuit, query), vectors, gamma=gamma)
    model = QuantumKernel("zz", kernel="projected")
    settings = {"feature_map": "zz", "kernel": "projected"}
    planned = projected_grams(plan(circuit, 400, 7, kernel="projected"), train, query)
    assert planned[2] == pytest.approx(gamma)
    for ours in planned[0], model.fit_transform(train), gram(train, **settings):
        np.testing.assert_allclose(ours, square, atol=1e-12)
        assert (ours == ours.T).all() and (ours.diagonal() == 1).all()
    for ours in planned[1], model.transform(query), gram(query, train, **settings):
        np.testing.assert_allclose(ours, block, atol=1e-12)


@pytest.mark.parametrize(
    "rows, options, message",
    [
        ([[0.0], [1.0]], {"kernel": "projection"}, "Did you mean 'projected'"),
        ([[0.0], [1.0]], {"gamma": 2}, "projected kernel only"),
        ([[0.0], [1.0]], {"kernel": "projected", "gamma": -1}, "positive number"),
        ([[0.0], [np.pi]], {"kernel": "projected"}, "cannot tell them apart"),
        (np.eye(60), {"kernel": "projected", "feature_map": "zz"}, "fewer qubits"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(QadError, match=message):
        gram(rows, **options)
