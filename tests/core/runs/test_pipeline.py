import csv
import json
from collections import Counter
from dataclasses import replace
from functools import cache, wraps

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from qad_core import QadError, run
from qad_core.runs.execution import Execution
from qad_core.runs.pipeline import prepare, run_seed
from qad_core.runs.presets import load_spec
from qad_core.runs.stages import Stages
from qad_core.runs.store import find_run, list_runs
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.kernel import SCORERS


def small(**quantum):
    return load_spec("demo", {"seeds": 2, "quantum": {"qubits": 4} | quantum})


def roc_aucs(summary):
    return {method: result.roc_auc for method, result in summary.results.items()}


def test_the_folder_agrees_with_its_scores(tmp_path):
    summary = run(small(scorers=list(SCORERS)), out=tmp_path)
    saved = find_run(summary.run_id, tmp_path)
    assert saved.summary() == summary
    assert summary.flow_run_id is None
    assert len(summary.results) == 3 * len(SCORERS) + 2 * 4

    arrays = saved.arrays()
    with (saved.folder / "metrics.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    for position, method in enumerate(arrays["methods"]):
        per_seed = list(zip(arrays["test_labels"], arrays["test_scores"][:, position], strict=True))
        for key, oracle in (
            ("roc_auc", roc_auc_score),
            ("average_precision", average_precision_score),
        ):
            expected = [oracle(*pair) for pair in per_seed]
            assert [float(r[key]) for r in rows if r["method"] == method] == pytest.approx(expected)
            assert getattr(summary.results[method], key) == pytest.approx(np.mean(expected))

    manifest = saved.manifest()
    assert type(small()).model_validate(manifest["spec"]).digest() == manifest["spec_hash"]
    assert {"ingest", "split", "encode", "kernel", "score", "baselines"} < set(manifest["seconds"])


def test_scores_match_a_pipeline_of_pennylane_and_scikit_learn(tmp_path):
    import pennylane as qml

    @qml.qnode(qml.device("default.qubit"))
    def state(x):
        for _ in range(2):
            for i in range(4):
                qml.RY(x[:, i], wires=i)
            for i in range(4):
                qml.CNOT([i, (i + 1) % 4])
        return qml.state()

    run(small(bandwidth=np.pi / 2, max_angle=np.pi, scorers="qsvm"), out=tmp_path)
    arrays, values = find_run(out=tmp_path).arrays(), load_breast_cancer().data
    train, test = values[arrays["train_rows"][0] - 1], values[arrays["test_rows"][0] - 1]
    encoder = make_pipeline(StandardScaler(), PCA(4), StandardScaler()).fit(train)
    a, b = (state(np.pi * np.tanh(encoder.transform(rows) / 2)) for rows in (train, test))
    svm = OneClassSVM(kernel="precomputed", nu=0.1).fit(np.abs(a @ a.conj().T) ** 2)
    expected = -svm.decision_function(np.abs(b @ a.conj().T) ** 2)
    assert arrays["methods"][0] == "quantum:dense:qsvm"
    np.testing.assert_allclose(arrays["test_scores"][0, 0], expected, atol=2e-3)


def test_the_same_spec_gives_the_same_scores_in_a_new_folder(tmp_path):
    spec = small(scorers=list(SCORERS))
    first, second = run(spec, out=tmp_path), run(spec, out=tmp_path)
    assert first.verdict == second.verdict
    one, two = (saved.arrays() for saved in list_runs(tmp_path))
    for key in one:
        np.testing.assert_array_equal(one[key], two[key])
    assert find_run("latest", tmp_path).folder.name == second.run_id


def test_test_rows_change_nothing_but_their_own_scores():
    stages = Stages()
    job = prepare(small(scorers=list(SCORERS)), stages)
    before = run_seed(job, 0, stages).trial
    values = job.table.values.copy()
    values[before.test.index[1:]] *= 100
    after = run_seed(replace(job, table=replace(job.table, values=values)), 0, stages).trial
    for method, scores in before.val.scores.items():
        np.testing.assert_array_equal(after.val.scores[method], scores)
        assert after.test.scores[method][0] == before.test.scores[method][0]
        assert not np.array_equal(after.test.scores[method], before.test.scores[method])


def test_a_caching_wrapper_shares_work_between_specs():
    calls = Counter()

    def counted_cache(stage):
        @wraps(stage)
        def counted(*args):
            calls[stage.__name__] += 1
            return stage(*args)

        return cache(counted)

    stages = Stages(counted_cache)
    for spec in small(scorers="gp"), small(scorers="knn"), small(scorers="gp", feature_map="iqp"):
        job = prepare(spec, stages)
        shared, alone = run_seed(job, 0, stages).trial, run_seed(job, 0, Stages()).trial
        np.testing.assert_equal(shared.test.scores, alone.test.scores)
    assert calls == {"ingest": 1, "split": 1, "encode": 3, "kernel": 5, "score": 8, "baselines": 8}


def test_every_stage_goes_through_the_wrapper(tmp_path):
    summary = run(
        small(), out=tmp_path, stages=Stages(cache), execution=Execution(flow_run_id="abc")
    )
    assert roc_aucs(summary) == roc_aucs(run(small(), out=None))
    assert find_run(out=tmp_path).summary().flow_run_id == "abc"


def test_a_users_function_equals_the_named_map(tmp_path):
    import pennylane as qml

    def chain(x):
        for i in range(4):
            qml.RY(x[i], wires=i)
        for i in range(3):
            qml.CNOT([i, i + 1])

    own = run(small(feature_map=chain, reps=2, scorers="gp"), out=tmp_path)
    named = run(small(entanglement="linear", scorers="gp"), out=None)
    assert own.verdict.quantum.method == "quantum:chain():gp"
    assert list(roc_aucs(own).values()) == pytest.approx(list(roc_aucs(named).values()))
    manifest = json.loads((tmp_path / own.run_id / "manifest.json").read_text())
    assert load_spec(manifest["spec"]).quantum.map_name == "chain()"


def test_a_map_with_data_only_in_its_entanglers_has_a_constant_product_twin():
    import pennylane as qml

    def couplings(x):
        for i in range(4):
            qml.IsingXX(x[i], wires=[i, i + 1])

    summary = run(small(feature_map=couplings), out=None)
    assert summary.kernels["twin:product"].mean == 1
    assert summary.verdict.quantum.roc_auc > 0.9


@pytest.mark.parametrize(
    "change",
    [
        {"backend": "mps"},
        {"backend": "statevector"},
        {"backend": "default.qubit"},
        {"precision": "float32"},
    ],
)
def test_back_ends_agree(change):
    changed, default = run(small(**change), out=None), run(small(), out=None)
    assert roc_aucs(changed) == pytest.approx(roc_aucs(default), abs=2e-3)


def test_no_encoder_gives_a_qubit_per_column():
    summary = run(load_spec("demo", {"seeds": 1, "encoder.kind": "none"}), out=None)
    assert summary.simulation.qubits == 30
    assert summary.results["knn"] == summary.results["raw:knn"]
    assert summary.verdict.outcome == "inconclusive"


def test_a_hand_set_bandwidth_is_given_to_an_rbf_twin_too():
    summary = run(small(feature_map="angle", reps=1, bandwidth=0.1), out=None)
    assert summary.kernels["twin:rbf-matched"].gamma == pytest.approx(0.1**2 / 4)
    assert summary.kernels["twin:rbf"].gamma == pytest.approx(1 / 4)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda *_: 1 / 0, "baseline lof failed on seed 0 .ZeroDivisionError"),
        (lambda train, query, *_: np.full(len(query), np.nan), "lof gave non-finite scores"),
    ],
)
def test_a_failing_baseline_stops_the_run(tmp_path, monkeypatch, broken, message):
    monkeypatch.setitem(BASELINES, "lof", broken)
    with pytest.raises(QadError, match=message):
        run(small(), out=tmp_path / "runs")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_no_folder(tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(QadError, match="No space left"):
        run(small(), out=tmp_path)
    assert not list(tmp_path.iterdir())
