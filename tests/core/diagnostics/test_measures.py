import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.stats import unitary_group

from qad_core import gram
from qad_core.base.errors import QadError
from qad_core.diagnostics import geometry, spectrum, states
from qad_core.diagnostics.diagnose import diagnose_circuit
from qad_core.quantum.backends import candidates
from qad_core.quantum.bloch.states import of_amplitudes
from qad_core.quantum.circuit import CircuitBuilder
from qad_core.quantum.maps import MAPS, feature_circuit

DIMENSIONS = spectrum.participation_ratio, spectrum.entropy_rank, spectrum.tail_dimension
ROWS = np.random.default_rng(0).uniform(0, 2 * np.pi, (30, 4))


def two_grams():
    squared = ((ROWS[:, None] - ROWS) ** 2).sum(axis=2)
    return gram(ROWS, feature_map="zz"), np.exp(-0.1 * squared)


@pytest.mark.parametrize(
    "matrix, expected",
    [
        ([[4, 2], [2, 4]], (1.6, 1.754765, 1.5)),  # eigenvalues 1.5 and 0.5, once scaled
        (np.eye(7), (7, 7, 7)),
        (np.ones((7, 7)), (1, 1, 1)),
    ],
)
def test_effective_dimensions(matrix, expected):
    eigenvalues = spectrum.eigenspectrum(np.array(matrix, dtype=float))
    assert [measure(eigenvalues) for measure in DIMENSIONS] == pytest.approx(expected, abs=1e-6)


def test_centred_alignment():
    y = np.array([1, 1, 1, -1])
    assert geometry.centred_alignment(np.outer(y, y), y) == pytest.approx(1)
    assert geometry.centred_alignment(np.eye(4), y) == pytest.approx(3**-0.5)
    assert geometry.centred_alignment(np.eye(4), (y < 0).astype(int)) == pytest.approx(3**-0.5)
    assert geometry.centred_alignment(np.ones((4, 4)), y) == 0
    with pytest.raises(QadError, match="one class only"):
        geometry.centred_alignment(np.eye(4), np.ones(4))


def test_geometric_difference_uses_the_spectral_norm():
    quantum = np.array([[1, 0.5, 0], [0.5, 1, 0.5], [0, 0.5, 1]])
    assert geometry.geometric_difference(quantum, np.eye(3), 0) == pytest.approx(1.306563, abs=1e-6)
    assert geometry.geometric_difference(np.eye(3), 5 * np.eye(3), 0.1) == pytest.approx(1 / 1.1)
    with pytest.raises(QadError, match="singular"):
        geometry.geometric_difference(quantum, np.ones((3, 3)), 0)


def test_geometric_difference_equals_the_formula_as_printed():
    quantum, classical = two_grams()
    inverse = np.linalg.inv(classical + 0.05 * np.eye(30))
    half = sqrtm(quantum) @ sqrtm(classical) @ inverse
    expected = np.linalg.norm(half @ half.T, 2) ** 0.5
    assert geometry.geometric_difference(quantum, classical, 0.05) == pytest.approx(expected)


def test_engineered_targets_attain_the_geometric_difference():
    quantum, classical = two_grams()
    y = geometry.engineered_targets(quantum, classical, 0)
    ratio = y @ np.linalg.solve(classical, y) / (y @ np.linalg.solve(quantum, y))
    assert ratio == pytest.approx(geometry.geometric_difference(quantum, classical, 0) ** 2)


def test_an_rbf_kernel_is_closest_to_itself():
    name, own = list(geometry.classical_grams(ROWS))[1]
    closest = geometry.closest_classical(own, ROWS)
    assert closest.name == name and closest.difference == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("n_qubits", [1, 4, 10])
def test_an_idle_circuit_is_the_least_expressive(n_qubits):
    found = states.expressibility(CircuitBuilder(1).build(n_qubits, 1))
    assert found == pytest.approx((2**n_qubits - 1) * 4.317488, rel=1e-6)


def test_haar_states_are_the_most_expressive():
    vectors = unitary_group.rvs(8, 300, random_state=0)[:, 0]
    fidelities = abs(vectors.conj() @ vectors.T)[np.triu_indices(300, 1)] ** 2
    assert 0 < states.haar_divergence(fidelities, 3) < 0.002
    assert states.expressibility(feature_circuit("angle", 3)) > 0.2


def test_meyer_wallach_of_product_ghz_and_w_states():
    amplitudes = np.zeros((3, 8))
    amplitudes[0], amplitudes[1, [0, 7]], amplitudes[2, [1, 2, 4]] = 8**-0.5, 2**-0.5, 3**-0.5
    found = states.meyer_wallach(of_amplitudes(amplitudes, 3).reshape(3, 9))
    assert found == pytest.approx([0, 1, 8 / 9])


@pytest.mark.parametrize("name", [name for name in MAPS if name != "amplitude"])
@pytest.mark.parametrize("n", [5, 8])
def test_the_bond_dimension_is_the_states_largest_schmidt_rank(name, n):
    circuit = feature_circuit(name, n)
    engine = candidates(circuit, "cpu", "statevector", "float64")["blas"]
    planes = engine.embed(np.random.default_rng(0).uniform(0, 6, (1, n)))[0]
    state = planes[0] + 1j * planes[1:].sum(axis=0)
    ranks = [np.linalg.matrix_rank(state.reshape(2**cut, -1), 1e-12) for cut in range(n)]
    assert states.bond_dimension(circuit) == max(ranks)


def test_fixed_last_gates_count_only_for_the_projected_kernel():
    circuit = feature_circuit("dense", 64)
    assert (states.bond_dimension(circuit), states.bond_dimension(circuit, "projected")) == (4, 16)


def test_a_wide_circuit_leaves_out_what_is_out_of_reach():
    n, rng = 60, np.random.default_rng(0)
    block = CircuitBuilder(n)
    for wire in range(n):
        block.add("ry", wire, angle=block.x[wire])
    for _ in range(600):
        block.add("cx", *rng.choice(n, 2, replace=False).tolist())
    angles = rng.normal(0, 0.1, (10, n))
    found = diagnose_circuit(block.build(n, 1), angles, gram(angles, feature_map="angle", reps=1))
    assert (found.entanglement, found.expressibility, found.bond_dimension) == (None, None, 1)


def test_a_kernel_that_cannot_fit_the_rows_is_never_the_closest():
    quantum, linear = two_grams()[0], dict(geometry.classical_grams(ROWS))["linear"]
    closest = geometry.closest_classical(quantum, ROWS)
    assert geometry.geometric_difference(quantum, linear) < 1 < closest.difference
