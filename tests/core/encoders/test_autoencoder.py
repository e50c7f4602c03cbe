import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from qad_core.encoders.autoencoder import fit_autoencoder

torch = pytest.importorskip("torch")
both = pytest.mark.parametrize("jet", [False, True])


def curved(n_rows, seed):
    """Rows on a curved sheet: two latents describe them, but two principal components do not."""
    u, v = np.random.default_rng(seed).uniform(-1, 1, (2, n_rows))
    return np.column_stack([u, v, u * v, u**2, v**2, u + v, u - v, u**3])


def check_learning(model):
    held_out = curved(200, seed=1)
    pca = PCA(2).fit(model.inputs.transform(curved(400, seed=0)))
    standard = model.inputs.transform(held_out)
    linear_error = np.mean((pca.inverse_transform(pca.transform(standard)) - standard) ** 2)
    assert model.anomaly_scores(held_out).mean() < linear_error / 3

    shuffled = np.random.default_rng(2).permuted(held_out, axis=0)
    errors = model.anomaly_scores(np.vstack([held_out, shuffled]))
    assert roc_auc_score(np.arange(400) >= 200, errors) > 0.95


@both
def test_it_learns_what_pca_cannot(jet):
    check_learning(fit_autoencoder(curved(400, seed=0), 2, seed=0, jet=jet))


@both
def test_the_seed_alone_fixes_the_model(jet):
    train, state = curved(300, seed=0), torch.get_rng_state()
    first = fit_autoencoder(train, 2, seed=1, jet=jet).transform(train)
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    np.testing.assert_array_equal(fit_autoencoder(train, 2, 1, jet).transform(train), first)
    assert not np.allclose(fit_autoencoder(train, 2, 2, jet).transform(train), first)


@both
def test_two_training_rows_and_a_far_outlier_stay_finite(jet):
    model = fit_autoencoder(curved(2, seed=0), 3, seed=0, jet=jet)
    outlier = np.full((1, 8), 1e40)
    assert np.isfinite(model.transform(outlier)).all()
    assert 1e70 < model.anomaly_scores(outlier)[0] < np.inf


@pytest.mark.gpu
@both
def test_it_trains_on_cuda_and_repeats_exactly(jet):
    train, state = curved(400, seed=0), torch.cuda.get_rng_state()
    model, again = (fit_autoencoder(train, 2, seed=0, jet=jet) for _ in range(2))
    assert all(weight.is_cuda for weight in model.reduce.layers.parameters())
    assert torch.equal(torch.cuda.get_rng_state(), state)
    np.testing.assert_array_equal(model.transform(train), again.transform(train))
    check_learning(model)
