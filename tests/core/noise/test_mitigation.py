from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import binom, spearmanr

from qad_core.base.errors import QadError
from qad_core.noise.extrapolation import extrapolate, weights
from qad_core.noise.kernel import noisy_grams, relative_error
from qad_core.noise.mitigation import correct_diagonal, deficit, mitigate, repair, with_tolerance
from qad_core.noise.settings import MITIGATIONS, MitigationSpec, NoiseSpec
from qad_core.noise.simulators import NoiseModel
from qad_core.noise.source import Blocks, OverlapRequest
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.maps import feature_circuit


def alone(gram):
    """Blocks whose query rows are the training rows."""
    gram = np.array(gram, dtype=float)
    return Blocks(gram, gram.copy(), gram.diagonal().copy())


def angles(n_rows, n_features, width=1.0, seed=0):
    return np.random.default_rng(seed).uniform(0, width, (n_rows, n_features))


def exact(circuit, rows, train):
    return circuit_gram(circuit, rows, train, "auto", "float64")


def test_known_extrapolations():
    scales = (1, 3, 5)
    values = 0.25 + 0.75 * 0.9 ** np.array(scales)
    assert weights(scales, "richardson") == pytest.approx([15 / 8, -5 / 4, 3 / 8])
    assert extrapolate(values, scales, "linear") == pytest.approx(0.978972, abs=1e-6)
    assert extrapolate(values, scales, "richardson") == pytest.approx(0.998263, abs=1e-6)
    assert extrapolate(values, scales, "exponential", 0.25) == pytest.approx(1, abs=1e-12)


def test_each_value_decays_at_its_own_rate_from_either_side():
    rng, scales = np.random.default_rng(0), np.array([1, 3, 5])
    start = rng.uniform(0, 1, 20_000)
    values = 0.25 + (start - 0.25) * rng.uniform(0.8, 0.9, len(start)) ** scales[:, None]
    np.testing.assert_allclose(extrapolate(values, scales, "exponential", 0.25), start, atol=1e-6)


def test_shot_noise_near_the_asymptote_does_not_explode_the_fit():
    rng, scales = np.random.default_rng(0), np.array([1, 3])
    start = np.append(np.full(50, 1.0), rng.uniform(0, 0.1, 5000))
    values = rng.binomial(2000, 0.05 + (start - 0.05) * 0.5 ** scales[:, None]) / 2000
    assert np.abs(extrapolate(values, scales, "exponential", 0.05, 2000) - start)[50:].max() < 0.06


@pytest.mark.parametrize("second", [0.25, 0.0, 0.6, 0.9])
def test_a_scale_without_any_decay_to_fit_gives_a_number(second):
    assert np.isfinite(
        extrapolate([[0.6, 0.25], [second, 0.25]], (1, 3), "exponential", 0.25)
    ).all()


def test_known_diagonal_correction():
    corrected = correct_diagonal(alone([[0.8575, 0.43], [0.43, 0.73]]), n_qubits=2)
    np.testing.assert_allclose([corrected.train, corrected.query], [[[1, 0.5], [0.5, 1]]] * 2)
    averaged = correct_diagonal(alone([[0.8575, 0.43], [0.43, 0.73]]), 2, "mean")
    assert averaged.train[0, 1] == pytest.approx(0.25 + 0.18 / ((0.81 + 0.64) / 2))


def test_diagonal_correction_agrees_with_pennylane():
    from pennylane.kernels import mitigate_depolarizing_noise

    circuit, rows = feature_circuit("zz", 3), angles(6, 3)
    raw = noisy_grams(circuit, rows, rows, noise=0.002, mitigation="none")
    expected = mitigate_depolarizing_noise(raw.train, 3, "split_channel")
    np.testing.assert_allclose(correct_diagonal(raw, 3).train, expected, atol=1e-12)


def test_a_diagonal_too_small_is_refused():
    with pytest.raises(QadError, match=r"too small to correct: for 2 of 4 rows.*0\.25 of pure"):
        correct_diagonal(alone([[0.9, 0.3], [0.3, 0.25]]), n_qubits=2)
    # Above 1/D in truth, but by less than these shots can show.
    circuit, rows = feature_circuit("zz", 3), angles(5, 3)
    assert np.isfinite(noisy_grams(circuit, rows, rows, noise=0.02).train).all()
    with pytest.raises(QadError, match=r"too small to correct.*more shots"):
        noisy_grams(circuit, rows, rows, noise=0.02, shots=200)


@pytest.mark.parametrize(
    ("method", "expected"),
    [("clip", [[1.5, 1.5]] * 2), ("shift", [[2, 2]] * 2), ("flip", [[2, 1], [1, 2]])],
)
def test_known_repairs(method, expected):
    np.testing.assert_allclose(repair(alone([[1, 2], [2, 1]]), method).train, expected)


@pytest.mark.parametrize("method", ["clip", "flip"])
def test_query_rows_are_repaired_as_training_rows_are(method):
    rows = angles(40, 3)
    raw = noisy_grams(feature_circuit("dense", 3), rows, rows, shots=50, mitigation="none")
    repaired = repair(alone(raw.train), method)
    assert deficit(raw.train) > 0.1 and deficit(repaired.train) < 1e-12
    np.testing.assert_allclose(repaired.query, repaired.train, atol=1e-12)


@pytest.mark.parametrize("recipe", [*MITIGATIONS, {"diagonal": "mean"}])
def test_no_query_row_changes_the_estimate_of_another_row(recipe):
    how = MitigationSpec.model_validate(recipe)
    circuit, rows = feature_circuit("covariant", 3), angles(14, 3)
    model = NoiseModel(NoiseSpec(error=0.005, damping=0.01))

    def estimate(query):
        request = OverlapRequest(circuit, rows[:8], query, how.measured_scales, None, 0)
        return mitigate(model.measure(request), replace(request, shots=1000), how)

    one, many = estimate(rows[8:9]), estimate(np.vstack([rows[8:9], 3 * rows[9:]]))
    np.testing.assert_allclose(one.train, many.train, atol=1e-12)
    np.testing.assert_allclose(one.query[0], many.query[0], atol=1e-12)


@pytest.mark.parametrize("recipe", [name for name in MITIGATIONS if name != "none"])
def test_every_recipe_moves_both_blocks_towards_the_exact_kernel(recipe):
    circuit, train, query = feature_circuit("dense", 4), angles(20, 4), angles(10, 4, seed=1)
    raw = noisy_grams(circuit, train, query, noise=0.001, mitigation="none")
    better = noisy_grams(circuit, train, query, noise=0.001, mitigation=recipe)
    for rows, before, after in zip((train, query), raw, better, strict=False):
        truth = exact(circuit, rows, train)
        assert relative_error(after, truth) < 0.5 * relative_error(before, truth)


def test_the_default_removes_three_quarters_of_the_error_on_the_studys_maps():
    train, query = angles(60, 5, 2 * np.pi) / 2 + 1, angles(1, 5)
    removed = []
    for name in ("zz", "iqp", "covariant", "hardware_efficient"):
        circuit = feature_circuit(name, 5, 2, "linear" if name in ("zz", "iqp") else None)
        before, after = (
            relative_error(
                noisy_grams(circuit, train, query, shots=20_480, noise=0.005, mitigation=how).train,
                exact(circuit, train, train),
            )
            for how in ("none", "default")
        )
        removed.append(1 - after / before)
    assert np.mean(removed) > 0.76


def test_the_tolerance_is_the_fewest_ones_at_which_training_rows_match_half_the_time():
    """With only readout errors, a row with itself reads a binomial count of ones."""
    model, auto = NoiseModel(NoiseSpec(readout=0.2)), MitigationSpec.model_validate("bit_flips")
    for n_qubits in (1, 2, 7, 60):
        circuit, rows = feature_circuit("dense", n_qubits, 2, "linear"), angles(3, n_qubits)
        request = with_tolerance(model, OverlapRequest(circuit, rows, rows, (1,), None, 0), auto)
        assert request.bit_flips == binom.median(n_qubits, 0.2)
        own = binom.cdf(request.bit_flips, n_qubits, 0.2)
        np.testing.assert_allclose(model.measure(request)[0, -6:], own)
    assert auto.measured_scales == (1,) and not auto.for_shots_alone().bit_flips


def test_no_query_row_changes_the_tolerance():
    circuit, rows = feature_circuit("dense", 24, 2, "linear"), angles(40, 24, 0.1)
    model, auto = NoiseModel(NoiseSpec(dephasing=0.05)), MitigationSpec(bit_flips="auto")

    def tolerance(train, query):
        request = OverlapRequest(circuit, train, query, (1,), None, 0)
        return with_tolerance(model, request, auto).bit_flips

    calm, wild = rows[:4], 15 * rows[4:]
    assert tolerance(calm, calm) == tolerance(calm, wild) < tolerance(wild, calm)


def test_bit_flips_keep_a_wide_kernel_that_all_zeros_lose():
    circuit, rows = feature_circuit("dense", 60, 2, "brick"), angles(30, 60, 0.4)
    rows *= np.linspace(0.2, 2, 30)[:, None]
    measure = partial(noisy_grams, circuit, rows[::2], rows[1::2], shots=2000, noise=0.004)
    with pytest.raises(QadError, match=r"too small to correct.*mitigation=bit_flips"):
        measure()
    truth = exact(circuit, rows[1::2], rows[::2])
    assert spearmanr(measure(mitigation="bit_flips").query, truth, axis=None).statistic > 0.8
    with pytest.raises(QadError, match="makes every shot of 60 qubits a match"):
        measure(mitigation={"bit_flips": 60})
