import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import metrics

from qad_core import RunSpec, run, sweep
from qad_core.base.errors import QadError
from qad_core.evaluation.metrics import curve
from qad_core.quantum.maps import feature_circuit
from qad_core.report import circuit, curves
from qad_core.report.page import build_page, write_report
from qad_core.report.picture import picture
from qad_core.report.saved import MappedRun
from qad_core.runs.store import SavedRun, find_run
from qad_core.runs.trace import trace


def blocks(*folders):
    found = [block for section in build_page(folders).sections for block in section.blocks]
    assert len({block.title for block in found}) == len(found)  # Titles are the page's ids.
    return {block.title: block for block in found}


def traces(figure):
    return {t.get("name"): t for t in next(iter(figure.views.values())).data}


@pytest.mark.parametrize("seed", range(5))
def test_mean_curves_have_scikit_learns_areas(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(200) < 40).astype(int)
    scores = [np.round(rng.normal(labels), 1) for _ in range(3)]  # with ties
    each, rates = [curve(labels, s) for s in scores], np.linspace(0, 1, 20_001)
    roc_auc = np.mean([metrics.roc_auc_score(labels, s) for s in scores])
    precision = np.mean([metrics.average_precision_score(labels, s) for s in scores])
    assert curves.mean_recall(each, rates).mean() == pytest.approx(roc_auc, abs=1e-3)
    assert curves.mean_precision(each, np.arange(1, 41) / 40).mean() == pytest.approx(precision)


def test_a_runs_figures_agree_with_its_records(run_folder):
    saved, page = SavedRun(run_folder), blocks(run_folder)
    summary, traced = saved.summary(), trace(saved)
    assert (run_folder / "report.html").is_file()
    assert {row[0]: row[1] for row in page["Metrics"].rows} == {
        method: result.roc_auc for method, result in summary.results.items()
    }
    roc = traces(page["ROC curve"])[traced.method]
    area = np.trapezoid(roc["y"], roc["x"]) + roc["x"][0] * roc["y"][0]
    assert area == pytest.approx(summary.results[traced.method].roc_auc, abs=0.01)
    budget = traces(page["What a budget of alerts catches"])[traced.method]
    assert budget["y"][budget["x"].index(traced.budget)] == traced.caught
    assert [row[1] for row in page["Row trace"].rows] == [row.row for row in traced.rows]


def test_the_gram_sample_holds_the_first_anomalies_kernel_values(tmp_path):
    # With 40 training rows the sample has every column, so it gives the knn scorer's score.
    run(RunSpec(seeds=[7, 1], data={"n_train": 40}, quantum={"scorers": ["knn"]}), out=tmp_path)
    arrays = find_run(out=tmp_path).arrays()
    sample = arrays["gram_samples"][0]
    assert np.allclose(np.diag(sample), 1)
    nearest = np.sort(sample[40:][arrays["gram_labels"] == 1], axis=1)[:, -5:]
    scores = arrays["test_scores"][0, 0, arrays["test_labels"][0] == 1]
    assert np.allclose(np.sqrt(2 - 2 * nearest).mean(axis=1), scores, atol=1e-5)


def test_mapped_arrays_equal_loaded_ones(run_folder):
    np.testing.assert_equal(MappedRun(run_folder).arrays(), SavedRun(run_folder).arrays())


def test_a_sweep_shows_its_trends_and_failures(sweep_folder):
    summary, page = SavedRun(sweep_folder).sweep_summary(), blocks(sweep_folder)
    assert build_page([sweep_folder]).finding.verdict == summary.verdict
    dense = [cell for cell in summary.cells if cell.feature_map == "dense" and not cell.error]
    for title, key in (("ROC-AUC against qubits", "qubits"), ("Learning curve", "n_train")):
        line = traces(page[title])["dense"]
        best = [
            max(c.results["quantum:dense:gp"].val_roc_auc for c in dense if getattr(c, key) == x)
            for x in line["x"]
        ]
        assert len(best) == 2
        assert line["y"] == pytest.approx(best, abs=1e-5)
    assert traces(page["Concentration against qubits"]).keys() == {"dense", "angle", "RBF twin"}
    assert (len(page["Cells"].rows), len(page["Failed cells"].rows)) == (8, 4)


def test_several_comparisons_and_an_open_search(tmp_path):
    base = {"seeds": 2, "baselines": ["knn"], "data": {"n_train": 20, "n_val": 50, "n_test": 50}}
    several = sweep(base, {"data.anomaly_rate": [0.1, 0.2]}, out=tmp_path)
    searching = sweep(base, {"quantum.reps": [1, 2]}, out=tmp_path, search_id="open")
    assert [row[2] for row in blocks(several.folder)["Verdicts"].rows] == [
        each.confirmation.verdict.difference for each in several.comparisons
    ]
    assert "No verdict yet" in write_report(searching.folder).read_text("utf-8")
    assert blocks(several.folder, searching.folder)["Verdicts"].rows[2][1] == "not confirmed"
    assert b"2 comparisons" in picture(several.folder)[1]


def test_the_smallest_run_has_a_page(tmp_path):
    data = {"n_train": 6, "n_val": 10, "n_test": 10}
    spec = RunSpec(seeds=1, data=data, quantum={"qubits": 1}, baselines=["knn"])
    folder = run(spec, out=tmp_path).folder
    assert "SIC curve" not in blocks(folder)
    assert "There is no SIC curve" in write_report(folder).read_text("utf-8")
    assert b"Inconclusive" in picture(folder)[1]


@pytest.mark.parametrize(("seeds", "rows"), [(300, 1), (1, 200)])
def test_a_large_run_is_thinned_and_says_so(run_copy, seeds, rows):
    arrays = SavedRun(run_copy).arrays()
    for name, array in arrays.items():
        if name.startswith(("test_", "unusual_")):
            tiled = np.repeat(array, rows, axis=2 if name == "test_scores" else 1)
            arrays[name] = np.repeat(tiled, seeds, axis=0)
    np.savez(run_copy / "scores.npz", **arrays)
    summary = json.loads((run_copy / "summary.json").read_text())
    summary["seeds"] *= seeds
    summary["data"] |= {key: summary["data"][key] * rows for key in ("n_test", "test_anomalies")}
    (run_copy / "summary.json").write_text(json.dumps(summary))
    before = (run_copy / "report.html").stat().st_size
    assert write_report(run_copy).stat().st_size < before + 400_000
    page = blocks(run_copy)
    assert ("first 50 of 900 seeds" in page["ROC curve"].thinned) == (seeds > 1)
    assert ("top 50 of each outcome" in page["Row trace"].thinned) == (rows > 1)
    assert ("2,000 of 30,000 rows" in page["Latent scatter"].thinned) == (rows > 1)


def test_a_circuit_keeps_its_gates_in_order_and_a_wide_one_is_cut():
    def stored(*arguments):
        return json.loads(feature_circuit(*arguments).to_json())

    _, _, nodes, gates = stored("zz", 2, 1)
    assert [gate.column for gate in circuit.place(gates)] == [0, 0, 1, 1, 2]
    assert circuit.formula(nodes, gates[-1][2]) == "(2·(π−x0))·(π−x1)"
    assert not circuit.diagram(stored("dense", 8)).thinned
    wide = circuit.diagram(stored("dense", 784))
    assert "first 12 qubits" in wide.thinned
    assert len(json.dumps(wide.views[""])) < 20_000


def test_the_picture_states_the_verdict(run_folder, sweep_folder):
    for folder in (run_folder, sweep_folder):
        mime_type, content = picture(folder)
        words = " ".join(" ".join(ElementTree.fromstring(content).itertext()).split())
        assert mime_type == "image/svg+xml"
        assert SavedRun(folder).any_summary().verdict.sentence in words


@pytest.mark.parametrize("name", ["scores.npz", "summary.json", "manifest.json"])
def test_a_damaged_folder_is_named_and_keeps_its_page(run_copy, name):
    page = shutil.copy(run_copy / "report.html", run_copy / "before.html")
    (run_copy / name).write_bytes((run_copy / name).read_bytes()[:100])
    with pytest.raises(QadError, match=f"{name} is missing or damaged"):
        write_report(run_copy)
    assert (run_copy / "report.html").read_bytes() == page.read_bytes()
