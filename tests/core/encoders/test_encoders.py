import sys

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qad_core.base.errors import QadError
from qad_core.encoders import ENCODERS, fit_encoder


def rows(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_columns)) @ rng.normal(size=(n_columns, n_columns)) + 5


@pytest.mark.parametrize("kind", [kind for kind in ENCODERS if kind != "detector"])
def test_latents_are_standard_despite_constant_and_repeated_columns(kind):
    if "autoencoder" in kind:
        pytest.importorskip("torch")
    base = rows(80, 4)
    values = np.column_stack([base, base[:, 0] * 3, np.full(80, 0.1)])
    encoder = fit_encoder(kind, values[:60], 3, seed=0)
    train, test = encoder.transform(values[:60]), encoder.transform(values[60:])

    assert encoder.width == train.shape[1] == (6 if kind == "none" else 3)
    np.testing.assert_allclose(train.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(train.std(axis=0)[:5], 1)
    assert np.abs(test).max() < 10
    np.testing.assert_allclose(encoder.transform(values[70:71]), test[10:11], atol=1e-12)
    assert encoder.transform(values[:0]).shape == (0, encoder.width)


@pytest.mark.parametrize(("n_train", "n_columns", "width"), [(60, 9, 9), (12, 30, 11), (500, 6, 1)])
def test_pca_matches_scikit_learn(n_train, n_columns, width):
    train, test = np.split(rows(n_train + 20, n_columns), [n_train])
    oracle = make_pipeline(StandardScaler(), PCA(width, svd_solver="full"), StandardScaler())
    ours, theirs = fit_encoder("pca", train, width, 0), oracle.fit(train)
    np.testing.assert_allclose(ours.transform(test), theirs.transform(test), atol=1e-8)


def with_rounded_difference(values):
    return np.column_stack([values, values[:, 0] - values[:, 1]]).astype(np.float32)


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (rows(60, 5), "at most 5 qubits here, not 8: the data has 5 columns"),
        (rows(8, 20), r"at most 7 qubits .* 8 training rows .* data\.n_train"),
        (with_rounded_difference(rows(60, 7)), "vary in 7 directions"),
        (np.full((60, 9), 0.1), "all 60 training rows are the same"),
    ],
)
def test_more_qubits_than_pca_can_give(train, message):
    with pytest.raises(QadError, match=message):
        fit_encoder("pca", train, 8, 0)


def test_an_unknown_encoder_suggests_the_nearest():
    with pytest.raises(QadError, match="Did you mean 'autoencoder'"):
        fit_encoder("autoencodr", rows(10, 3), 2, 0)


def test_an_autoencoder_without_torch_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(QadError, match="--extra torch"):
        fit_encoder("jet_autoencoder", rows(10, 3), 2, 0)
