from dataclasses import replace

import numpy as np
import pennylane as qml
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors

from qad_core.detector.choice import MethodChoice
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.reading import typed_rows
from qad_core.pipeline.methods import twins
from qad_core.quantum.circuit import Gate
from qad_core.scorers.detector import landmarks as module
from qad_core.scorers.detector.landmarks import Landmarks
from qad_core.scorers.detector.rarity import Rarity

RNG = np.random.default_rng(0)
ROWS, QUERY = RNG.normal(size=(70, 3)), RNG.normal(size=(6, 3))
COUNTS = RNG.integers(1, 4, 70).astype(float)
_, STEPS = MethodChoice.of(DetectorSettings()).settled(typed_rows(ROWS), known_normal=True)
KERNEL = STEPS.kernel.fit(ROWS)


def explain(rows, counts, known_normal, query):
    landmarks, against = Landmarks(rows, counts, known_normal), KERNEL.against(rows)
    process = landmarks.process(against(None)) if known_normal else None
    return landmarks.explain(against(query), process)


@qml.qnode(qml.device("default.qubit", wires=3))
def state(angles):
    for _ in range(2):
        qml.AngleEmbedding(angles, range(3), rotation="Y")
        qml.CNOT([0, 1])
        qml.CNOT([1, 2])
    return qml.state()


def density_matrices(rows):
    """Flattened and scaled, so that their Euclidean distance is the states' trace distance."""
    states = state(KERNEL.angles.transform(rows)).real
    return np.einsum("ni,nj->nij", states, states).reshape(len(rows), -1) / np.sqrt(2)


def test_the_variance_is_scikit_learns_on_pennylanes_states():
    points, queries = density_matrices(ROWS), density_matrices(QUERY)
    length = np.sqrt(points.var(axis=0).sum()) / 0.3
    nearest = NearestNeighbors(n_neighbors=12).fit(points).kneighbors(queries)[1]
    expected = []
    for query, near in zip(queries, nearest, strict=True):
        process = GaussianProcessRegressor(
            Matern(length, "fixed", nu=0.5), alpha=0.01 / COUNTS[near]
        )
        expected += [process.fit(points[near], near).predict([query], return_std=True)[1][0] ** 2]
    terms, _ = explain(ROWS, COUNTS, True, QUERY)
    np.testing.assert_allclose(terms, expected, rtol=1e-9)


def test_the_mean_distance_is_that_of_the_nearest_rows_with_their_repeats():
    counts = COUNTS + (np.arange(70) == 0) * (160 - COUNTS.sum())
    repeated = np.repeat(ROWS, counts.astype(int), axis=0)
    search = NearestNeighbors(n_neighbors=8).fit(density_matrices(repeated))
    distances, nearest = search.kneighbors(density_matrices(QUERY))
    terms, blends = explain(ROWS, counts, False, QUERY)
    np.testing.assert_allclose(terms, distances.mean(axis=1), rtol=1e-9)
    np.testing.assert_allclose(blends, repeated[nearest].mean(axis=1), atol=1e-12)


def test_a_training_row_is_left_out_of_its_own_score():
    rows, ones = ROWS[:30], np.ones(30)
    inside, _ = explain(rows, ones, False, rows[:1])
    outside, _ = explain(rows[1:], ones[1:], False, rows[:1])
    assert inside == pytest.approx(outside)
    once, twice = (explain(rows, k * ones, True, rows)[0] for k in (1, 2))
    assert twice.max() < 0.01 < once.min()


def test_the_twins_fall_with_distance_as_fast_as_the_kernel():
    origin, steps = np.zeros((1, 3)), 0.01 * np.eye(3)
    kernels = [twins(STEPS)[name].kernel.fit(ROWS) for name in ("twin:product", "twin:rbf")]
    losses = [1 - kernel.against(origin)(steps).mean() for kernel in (KERNEL, *kernels)]
    np.testing.assert_allclose(losses, losses[2], rtol=0.5)
    expected = rbf_kernel(QUERY, ROWS, gamma=kernels[1].gamma)
    np.testing.assert_allclose(kernels[1].against(ROWS)(QUERY), expected)
    assert all(len(gate.wires) == 1 for gate in kernels[0].circuit.gates)


def test_rarity_by_hand():
    rarity = Rarity.fit(np.array([[0.0], [0.1], [0.2], [5.0]]), np.array([True]))
    values = rarity.of(np.array([[0.1], [5.1], [2.0], [-2.0]]))[:, 0]
    expected = -np.log(np.array([3.5, 1.5, 0.5, 0.5]) / 4) + [0, 0.1, 1.8 - 0.2, 2]
    np.testing.assert_allclose(values, expected)


def test_a_record_that_compiled_code_could_not_trust_is_refused(monkeypatch):
    sound = Landmarks(ROWS[:5], np.ones(5), True)
    with pytest.raises(ValueError, match="gate 0 is"):
        replace(KERNEL, circuit=replace(KERNEL.circuit, gates=(Gate("h", (3,)),)))
    monkeypatch.setattr(module, "MOST_LANDMARKS", 4)
    with pytest.raises(ValueError, match="more than 4 landmarks"):
        replace(sound)
