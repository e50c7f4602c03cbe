import numpy as np
import pennylane as qml
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from qad_core import run
from qad_core.base.errors import QadError
from qad_core.detector.choice import MethodChoice
from qad_core.detector.model import DetectorModel
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.pennylane_io import to_pennylane
from qad_core.runs.presets import load_spec
from qad_core.variational.autoencoder import TrashTest, train_autoencoder

SMALL = {"data": {"n_train": 40, "n_val": 40, "n_test": 40}, "seeds": 2, "baselines": ["knn"]}


def fitted(name, rows):
    keys = {"encoder.kind": "none", "quantum.reps": 1}
    return DetectorModel.fit(rows, choice=MethodChoice.from_keys(keys, name))


def test_the_score_is_pennylanes_chance_that_a_trash_qubit_is_not_zero():
    rows = np.random.default_rng(0).normal(size=(11, 4))
    circuit = train_autoencoder(feature_circuit("iqp", 4), rows, 1, 2, True, 0)

    @qml.qnode(qml.device("default.qubit", wires=4))
    def trash(rows):
        to_pennylane(circuit, rows)
        return qml.probs([1, 2, 3])

    np.testing.assert_allclose(
        TrashTest(circuit, 1).chances(rows), 1 - trash(rows)[:, 0], atol=1e-12
    )


def test_it_learns_a_relation_that_takes_entanglers():
    # The second qubit repeats the first, so a CNOT can clear it.
    bits = np.random.default_rng(0).integers(2, size=(80, 1))
    normal, odd = np.pi * np.hstack([bits, bits]), np.pi * np.hstack([bits, 1 - bits])
    feature_map = feature_circuit("angle", 2, reps=1)
    whole, product = (
        TrashTest(train_autoencoder(feature_map, normal, 1, 2, entangled, 0), 1)
        for entangled in (True, False)
    )
    assert whole.chances(normal).max() < 0.01 < 0.99 < whole.chances(odd).min()
    assert product.chances(normal).mean() > 0.3


def test_a_model_holds_it_and_its_twin_is_scikit_learns_pca(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 4)) + 0.05 * rng.normal(size=(60, 4))
    new = np.vstack([rows[40:], 3 * rng.normal(size=(20, 4))])
    model = fitted("quantum:dense:qae", rows[:40])
    model.save(tmp_path / "model.qad")
    loaded = DetectorModel.load(tmp_path / "model.qad")
    np.testing.assert_array_equal(loaded.anomaly_scores(new), model.anomaly_scores(new))
    assert loaded.n_qubits == 4
    assert roc_auc_score(np.arange(40) >= 20, model.anomaly_scores(new)) > 0.8
    train, query = ((part - rows[:40].mean(0)) / rows[:40].std(0) for part in (rows[:40], new))
    pca = PCA(2).fit(train)
    errors = ((query - pca.inverse_transform(pca.transform(query))) ** 2).sum(axis=1)
    np.testing.assert_allclose(fitted("twin:pca:qae", rows[:40]).anomaly_scores(new), errors)


def test_a_run_holds_it_against_three_twins():
    summary = run(load_spec(SMALL, {"quantum.qubits": 3, "quantum.scorers": "qae"}), out=None)
    assert set(summary.twins) == {"twin:autoencoder:qae", "twin:pca:qae", "twin:product:qae"}
    assert summary.verdict.quantum.method == "quantum:dense:qae"


@pytest.mark.parametrize(
    "key", [{"quantum.shots": 100}, {"quantum.qubits": 17}, {"scoring.bottleneck": 8}], ids=str
)
def test_what_it_cannot_do_is_refused_by_its_key(key):
    with pytest.raises(QadError, match=next(iter(key))):
        run(load_spec(SMALL, {"quantum.scorers": "qae"} | key), out=None)
