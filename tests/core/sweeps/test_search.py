import csv
import re
from collections import Counter
from dataclasses import replace
from functools import wraps
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from qad_core import QadError, confirm_search, sweep
from qad_core.data.datasets import load_table
from qad_core.pipeline.encoding import EncoderStep
from qad_core.runs import pipeline, stages
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.pools import pools, split_pools
from qad_core.runs.store import SavedRun, list_runs
from qad_core.sweeps import measure

SMALL = {"seeds": 3, "quantum": {"qubits": 3, "scorers": ["gp"]}, "baselines": ["knn"]}
MAPS = {"quantum.feature_map": ["dense", "angle", "iqp"]}


def figures(summary):
    return [cell.results for cell in summary.cells], summary.verdict


def test_validation_figures_equal_scikit_learns():
    table, expected = load_table("demo"), []
    for seed in range(3):
        rows = split_pools(table, DataSpec(), seed, "search")
        scale = StandardScaler().fit(rows.train.values).transform
        nearest = NearestNeighbors(n_neighbors=5).fit(scale(rows.train.values))
        scores = nearest.kneighbors(scale(rows.val.values))[0].mean(axis=1)
        expected.append(roc_auc_score(rows.val.labels, scores))
    found = sweep(SMALL, out=None).cells[0].results["raw:knn"]
    assert found.val_roc_auc == pytest.approx(np.mean(expected))
    assert found.val_roc_auc_std == pytest.approx(np.std(expected, ddof=1))


def test_the_pools_rows_change_the_verdict_and_nothing_before_it(monkeypatch):
    before, table = sweep(SMALL, MAPS, out=None), load_table("demo")
    values, pool = table.values.copy(), pools(table)["confirmation"]
    values[pool.anomalies] = values[np.resize(pool.normal, len(pool.anomalies))] * 1.001
    changed = replace(table, values=values)
    monkeypatch.setattr(stages, "load_table", lambda *_: changed)
    monkeypatch.setattr("qad_core.runs.pools._POOLS", {changed: pools(table)})
    after = sweep(SMALL, MAPS, out=None)
    assert figures(after)[0] == figures(before)[0]
    assert after.comparisons[0].quantum == before.comparisons[0].quantum
    assert after.verdict.quantum.roc_auc < 0.7 < before.verdict.quantum.roc_auc


def test_the_best_of_each_side_is_confirmed_even_from_different_cells(tmp_path):
    # On these rows knn is best with many neighbours, which gp does not use.
    summary = sweep(SMALL, {"scoring.neighbours": [3, 100], "quantum.reps": [1, 2]}, out=tmp_path)
    [comparison] = summary.comparisons
    found = {
        (cell.cell, method): result.val_roc_auc
        for cell in summary.cells
        for method, result in cell.results.items()
    }
    for choice, side in (
        (comparison.quantum, "quantum:"),
        (comparison.classical, "twin:rbf|raw:|knn"),
    ):
        best = max(figure for (_, method), figure in found.items() if re.match(side, method))
        assert found[choice.cell, choice.method] == choice.val_roc_auc == best
    rival = f"{comparison.classical.method}@{comparison.classical.cell}"
    assert summary.verdict.classical.seeds_chosen == {rival: 3}

    [confirmation] = SavedRun(Path(summary.folder)).confirmations()
    assert confirmation.summary() == comparison.confirmation
    arrays = confirmation.arrays()
    for side in summary.verdict.quantum, summary.verdict.classical:
        scores = arrays["test_scores"][:, list(arrays["methods"]).index(side.method)]
        expected = np.mean(list(map(roc_auc_score, arrays["test_labels"], scores)))
        assert side.roc_auc == pytest.approx(expected)


@pytest.mark.parametrize(
    "grid",
    [
        MAPS | {"quantum.reps": [1, 2, 3]},
        {"quantum.max_angle": [0.5, 1, 1.5, 2, 2.5, 3], "quantum.bandwidth": [0.2]},
        {"quantum.scorers": ["gp", "knn"], "quantum.entanglement": ["none", "ring", "full"]},
    ],
)
def test_the_classical_side_gets_at_least_as_many_trials(grid):
    summary = sweep(SMALL | {"seeds": 1}, grid, out=None)
    rbf = {
        (method.rpartition(":")[2], cell.kernels[method.rpartition(":")[0]].gamma)
        for cell in summary.cells
        for method in cell.results
        if method.startswith("twin:rbf")
    }
    [comparison] = summary.comparisons
    assert comparison.quantum.trials == len(summary.cells) <= len(rbf) < comparison.classical.trials


def test_each_dataset_has_its_own_verdict():
    summary = sweep(SMALL, {"data.name": ["demo", "sanity"], "data.n_train": [20, 40]}, out=None)
    assert [(c.label, c.cells) for c in summary.comparisons] == [
        ("demo", [1, 2]),
        ("sanity", [3, 4]),
    ]
    assert [c.confirmation.data.name for c in summary.comparisons] == ["demo", "sanity"]
    assert summary.verdict is None


def test_cells_share_work_and_get_the_figures_they_would_get_alone(monkeypatch):
    calls, shared = Counter(), measure._shared

    def counted(stage, n_grams):
        @wraps(stage)
        def count(*arguments):
            calls[stage.__name__] += 1
            return stage(*arguments)

        monkeypatch.setattr(measure, stage.__name__, count, raising=False)
        return shared(count, n_grams)

    grid = {"quantum.feature_map": ["dense", "iqp"], "quantum.scorers": ["gp", "knn"]}
    alone = sweep(SMALL | {"seeds": 1}, {key: values[1:] for key, values in grid.items()}, out=None)
    monkeypatch.setattr(measure, "_shared", counted)
    together = sweep(SMALL | {"seeds": 1}, grid, out=None)
    # Two maps, their two product twins, and two RBF widths.
    assert calls == {"encode": 2, "kernel": 6, "score": 12, "baselines": 2}
    assert alone.cells[0].results.items() <= together.cells[3].results.items()


def test_a_failed_cell_is_recorded_and_the_rest_go_on(tmp_path, monkeypatch):
    fit = EncoderStep.fit

    def fails_late(step, rows, seed):
        if (step.width, seed) == (2, 1):
            raise RuntimeError("out of luck")
        return fit(step, rows, seed)

    grid = {"quantum.qubits": [2, 3, 31]}
    with monkeypatch.context() as patch:
        patch.setattr(EncoderStep, "fit", fails_late)
        summary = sweep(SMALL, grid, out=tmp_path)
    assert [cell.error for cell in summary.cells[:2]] == ["RuntimeError: out of luck", None]
    assert "at most 30 qubits" in summary.cells[2].error
    assert summary.comparisons[0].cells == [2]
    with Path(summary.folder, "metrics.csv").open() as stream:
        assert {line["cell"] for line in csv.DictReader(stream)} == {"2"}
    again = sweep(SMALL, grid, out=tmp_path)
    assert (again.cells[0].error, again.computed, again.reused) == (None, 2, 4)


def test_a_sweep_in_which_every_cell_fails_leaves_nothing(tmp_path):
    with pytest.raises(QadError, match=r"Every cell failed.*does not exist"):
        sweep(SMALL | {"data": {"path": "absent.csv"}}, MAPS, out=tmp_path / "runs")
    assert list(tmp_path.iterdir()) == []


def test_results_are_reused_by_content(tmp_path):
    values = np.random.default_rng(0).normal(size=(600, 9))
    values[:, 8] = np.arange(600) % 5 == 0

    def counts(name, qubits):
        header = ",".join([*(f"x{i}" for i in range(8)), "label"])
        np.savetxt(tmp_path / name, values, "%.6g", ",", header=header, comments="")
        data = {"name": "sanity", "path": tmp_path / name, "n_train": 30, "n_val": 50}
        summary = sweep(SMALL | {"data": data}, {"quantum.qubits": qubits}, out=tmp_path)
        return summary.computed, summary.reused

    assert counts("a.csv", [2]) == (3, 0)
    assert counts("b.csv", [2, 3]) == (3, 3)
    values[7, 0] += 1
    assert counts("b.csv", [2, 3]) == (6, 0)


def test_two_functions_of_one_name_share_no_result(tmp_path):
    import pennylane as qml

    maps = [
        lambda x, scale=scale: [qml.RY(scale * x[i], wires=i) for i in range(3)]
        for scale in (1, 0.001)
    ]
    grid = {"quantum.feature_map": maps, "quantum.bandwidth": [1], "quantum.max_angle": [1]}
    summary = sweep(SMALL, grid, out=tmp_path)
    wide, narrow = (cell.kernels["quantum:<lambda>()"].mean for cell in summary.cells)
    assert wide < 0.9
    assert narrow > 0.999


def test_a_search_shows_validation_results_only_and_is_confirmed_once(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(pipeline, "split")  # Only a confirmation can draw test rows, through this.
        rounds = [
            sweep(SMALL, {"quantum.feature_map": maps}, out=tmp_path, search_id="s")
            for maps in (["dense"], ["angle", "dense", "iqp"])
        ]
    assert [[cell.cell for cell in each.cells] for each in rounds] == [[1], [1, 2, 3]]
    assert [(r.verdict, r.comparisons[0].confirmation) for r in rounds] == [(None, None)] * 2

    final = confirm_search("s", out=tmp_path)
    assert (final.computed, final.grid) == (0, MAPS)
    assert figures(final) == figures(sweep(SMALL, MAPS, out=None))
    assert confirm_search("s", out=tmp_path) == final
    assert len(list_runs(tmp_path)) == 3
    with pytest.raises(QadError, match="takes no more trials"):
        sweep(SMALL, {"quantum.reps": [1]}, out=tmp_path, search_id="s")
    with pytest.raises(QadError, match="no search 't'"):
        confirm_search("t", out=tmp_path)
    assert sweep(SMALL, out=tmp_path, search_id="t").reused == 3


def test_a_damaged_journal_is_named(tmp_path):
    (tmp_path / ".sweeps-v1.sqlite").write_text("not a database " * 100)
    with pytest.raises(QadError, match=r"sweeps-v1\.sqlite.*delete it"):
        sweep(SMALL, out=tmp_path)
