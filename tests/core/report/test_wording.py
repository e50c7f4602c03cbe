"""What a page says about settings, kernels and rows."""

from pathlib import Path

from qad_core import sweep
from qad_core.report import sweep_page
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
