"""What a page says about settings, kernels and rows."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from qad_core import discover, run, sweep
from qad_core.report import agent_page, comparison, discovery_page, run_page, sweep_page
from qad_core.runs.store import SavedRun

SMALL = {"seeds": 1, "quantum": {"qubits": 2, "scorers": "gp"}, "baselines": "knn"}


def blocks(page):
    return {block.title: block for section in page.sections for block in section.blocks}


def saved(summary):
    return SavedRun(Path(summary.folder))


def test_a_sweep_names_its_winners_settings_and_its_kernel(tmp_path):
    spec = SMALL | {"quantum.kernel": "projected", "data": {"n_val": 50, "n_test": 50}}
    spec["data"]["n_train"] = 30
    rates = [{"error": 0.001, "damping": 0.01}, {"error": 0.002, "damping": 0.0}]
    page = sweep_page.page(saved(sweep(spec, {"quantum.noise": rates}, out=tmp_path)))
    found = blocks(page)
    assert "error=0.00" in page.scope and "{" not in page.scope + str(found["Cells"].rows)
    assert "expectations on each qubit" in found["Circuit"].caption


def test_a_sweep_lists_words_first_and_then_numbers_in_order(tmp_path):
    grid = {"quantum.bandwidth": [2.0, "auto", 0.03, 0.1], "quantum.scorers": [["gp"], ["knn"]]}
    found = blocks(sweep_page.page(saved(sweep(SMALL, grid, out=tmp_path))))
    for key, labels in ("bandwidth", ["auto", "0.03", "0.1", "2.0"]), ("scorers", ["gp", "knn"]):
        [chart] = found[f"ROC-AUC by quantum.{key}"].views.values()
        assert chart.layout["xaxis"]["ticktext"] == labels


def test_a_discovery_numbers_its_columns_as_its_diagram_does(tmp_path):
    summary = discover("demo", {"seeds": 2, "search.candidates": 60}, out=tmp_path)
    found = blocks(discovery_page.page(saved(summary)))
    names, on_page, in_file = zip(*found["The circuit's columns"].rows, strict=True)
    assert set(re.findall(r"x\d+", str(found["Circuit"].views))) == set(on_page)
    assert names == tuple(summary.columns[int(name[1:])] for name in in_file)


def test_a_settled_answer_is_not_shown_under_a_forecast_that_it_will_stay_open(tmp_path):
    search = sweep(SMALL | {"seeds": 2}, questions=["compare entanglers"], out=tmp_path)
    [found] = search.questions
    stored = next(Path(__file__).parents[2].glob("released/agent/*-agent-*"))
    warning = f"Probably too few to settle “{found.question}”."
    for outcome in "tie", "inconclusive":
        changes = {"questions": [found.model_copy(update={"outcome": outcome})]}
        answer = SavedRun(stored).answer().model_copy(update=changes | {"warnings": [warning]})
        scope = agent_page.page_of(answer, saved(search)).scope
        assert (warning in scope) == (outcome == "inconclusive")


def own_file(path, shift=0):
    rng, y = np.random.default_rng(0), np.arange(300) < 30
    rows = pd.DataFrame({"a": rng.normal(size=300) + shift, "y": y})
    rows["bytes"] = np.where(y, 87_162_134, rng.integers(10, 50, 300))
    rows.to_csv(path, index=False)
    return SMALL | {"data": {"path": path, "label": "y"}}


def test_the_row_trace_keeps_long_numbers_and_follows_both_sides(tmp_path):
    summary = run(own_file(tmp_path / "rows.csv"), out=tmp_path)
    found = blocks(run_page.page(saved(summary)))
    assert "bytes = 87162134 " in str(found["Row trace"].rows)
    assert summary.verdict.classical.method in found["Row trace of the classical method"].caption


def test_runs_on_an_edited_file_say_that_the_rows_differ(tmp_path):
    runs = [saved(run(own_file(tmp_path / "rows.csv", shift), out=tmp_path)) for shift in (0, 1)]
    assert "data hash" in [
        row[0] for row in blocks(comparison.page(runs))["Settings that differ"].rows
    ]


def test_runs_that_differ_in_a_setting_get_their_own_names_and_lines(tmp_path):
    runs = [
        saved(run(SMALL | {"quantum.qubits": n, "quantum.bandwidth": width}, out=tmp_path))
        for n in (2, 3)
        for width in (0.1, 2.0)
    ]
    found = blocks(comparison.page(runs))
    assert found["Verdicts"].rows[1][0] == "2. dense:2 (bandwidth=2.0)"
    [chart] = found["ROC-AUC against qubits"].views.values()
    lines = {trace["name"]: trace["y"] for trace in chart.data}
    expected = [each.summary().verdict.quantum.roc_auc for each in runs[::2]]
    np.testing.assert_allclose(lines["dense (bandwidth=0.1)"], expected, rtol=1e-4)
