import numpy as np
import pytest

from qad_core import gram
from qad_core.base.errors import QadError
from qad_core.noise.kernel import noisy_grams
from qad_core.noise.shots import MOST, concentration, shots_needed
from qad_core.noise.source import sample
from qad_core.numerics import threads
from qad_core.quantum.maps import feature_circuit

ROWS = np.random.default_rng(0).uniform(-np.pi, np.pi, (600, 4))


def test_known_spread_of_a_sampled_value():
    drawn = sample(np.full(100_000, 0.25), 1000, seed=0)
    assert drawn.mean() == pytest.approx(0.25, abs=2e-4)
    assert drawn.std() == pytest.approx(0.013693, rel=0.01)


def test_a_concentrated_value_almost_always_reads_zero():
    assert np.mean(sample(np.full(1_000_000, 2.0**-20), 1000, 0) == 0) == pytest.approx(
        0.999047, abs=1e-4
    )


def test_draws_follow_the_seed_and_not_the_threads(monkeypatch):
    chances = np.full((2, 30_000), 0.5)
    drawn = sample(chances, 100, 1)
    assert (chances == 0.5).all()
    assert abs(np.corrcoef(drawn.ravel()[:8192], drawn.ravel()[8192:16384])[0, 1]) < 0.05
    assert not np.array_equal(drawn, sample(chances, 100, 2))
    monkeypatch.setattr(threads, "in_pieces", lambda work, count, _: work(0, count))
    np.testing.assert_array_equal(drawn, sample(chances, 100, 1))


def test_each_pair_is_drawn_once_and_shots_alone_leave_the_diagonal_at_one():
    circuit = feature_circuit("dense", 4)
    blocks = noisy_grams(circuit, ROWS[:30], ROWS[30:40], shots=64, mitigation="none")
    np.testing.assert_array_equal(blocks.train, blocks.train.T)
    assert (blocks.train.diagonal() == 1).all() and (blocks.query_diagonal == 1).all()
    assert (blocks.query * 64 % 1 == 0).all()


def test_known_concentration_and_the_shots_it_takes():
    kernel = gram(ROWS, feature_map="angle", reps=1)
    assert concentration(kernel) == pytest.approx((1 / 16, 0.015869), rel=0.03)
    expected = (1 / 16 - (3 / 8) ** 4) / (0.1**2 * 0.015869)
    assert shots_needed(kernel) == pytest.approx(expected, rel=0.03)
    assert shots_needed(np.eye(5)) == MOST


@pytest.mark.parametrize("noise", [0.0, 0.004])
def test_the_shots_needed_give_the_stated_scatter(noise):
    circuit, rows = feature_circuit("dense", 4), ROWS[:80] / 3
    exact, pairs = gram(rows), np.triu_indices(80, 1)
    noisy = noisy_grams(circuit, rows, rows[:0], noise=noise, mitigation="none").train
    shots = shots_needed(exact, noisy=noisy, n_qubits=4)
    drawn = noisy_grams(circuit, rows, rows[:0], shots=shots, noise=noise, mitigation="none").train
    assert (drawn - noisy)[pairs].std() / noisy[pairs].std() == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize(
    "settings", [{"shots": 0}, {"shots": True}, {"noise": -1}, {"noise": 0.5}, {"mitigation": "x"}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(QadError):
        noisy_grams(feature_circuit("dense", 4), ROWS[:3], ROWS[:3], **settings)
