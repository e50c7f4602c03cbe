from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qad_core import study
from qad_core.base.errors import QadError
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.store import SavedRun
from qad_core.studies.noise.answer import cheapest_settings
from qad_core.studies.noise.judging import judged

SMALL = {
    "seeds": 2,
    "data": {"name": "demo", "n_train": 40, "n_val": 60, "n_test": 60},
    "quantum": {"qubits": 3, "maps": ["zz", "covariant"]},
    "widths": [],
}


def run(out, **given):
    summary = study("noise", SMALL | given, out=out)
    return summary, SavedRun(Path(summary.folder)).tables()


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    every = ["none", "published", "default"]
    out = tmp_path_factory.mktemp("runs")
    return run(out, errors=[0, 0.005, 0.1], shots=[200, 10**9], mitigations=every)


def test_mitigation_lowers_the_error_until_nothing_is_left_to_correct(found):
    grid = found[1]["grid"].set_index(["shots", "error", "mitigation"]).sort_index()
    error = grid.kernel_error.groupby(level=[0, 1, 2]).max()
    assert error[10**9, 0].max() < 1e-3 < error[200, 0].min()
    middle = error[10**9, 0.005]
    assert middle["default"] < middle["published"] < middle["none"]
    lost = grid.loc[200, 0.1, "default"]
    assert lost.roc_auc.isna().all() and not lost.keeps_quality.any()


def test_the_page_ends_with_the_error_rate_the_shots_and_their_cost(found):
    summary, tables = found
    limit, maps = summary.results["limit"], tables["maps"].set_index("map")
    assert summary.results["map"] == maps.val_roc_auc.idxmax()
    assert limit["error"] == 0.005 and limit["mitigation"] != "published"
    assert limit["circuits"] * limit["circuit_shots"] == (820 + 60 * 41) * limit["shots"]
    assert limit["device_seconds"] == pytest.approx(3280 * limit["shots"] * 0.00035, rel=0.01)
    assert "0.5% (5% per CNOT" in summary.answer and "of device time" in summary.answer
    page = Path(summary.folder, "report.html").read_text("utf-8")
    assert page.rindex(summary.answer) > page.index("Settings and versions")


def test_a_cell_does_not_depend_on_the_rest_of_the_grid(found, tmp_path):
    alone = run(tmp_path, errors=0.005, shots=200, mitigations="default")[1]["grid"]
    same = found[1]["grid"].query("error == 0.005 and shots == 200 and mitigation == 'default'")
    np.testing.assert_allclose(alone.kernel_error, same.kernel_error, rtol=1e-9)


def test_a_hopeless_grid_says_so(tmp_path):
    summary, _ = run(tmp_path, errors=0.1, shots=10, mitigations="default")
    assert summary.results["limit"] is None and "No setting" in summary.heading


def test_a_setting_holds_with_a_margin_on_both_sets_of_rows_and_not_by_luck():
    cells = pd.DataFrame(product([0.001, 0.01, 0.05], [100, 1000]), columns=["error", "shots"])
    cells = cells.assign(map="zz", mitigation="none", roc_auc=0.9, loss=0.0, val_loss_error=0.0)
    cells["val_roc_auc"] = [0.89, 0.9, 0.8, 0.895, 0.9, 0.7]
    cells["val_loss"] = 0.9 - cells.val_roc_auc

    def chosen(**changes):
        found = judged(cells.assign(**changes), 0.01)
        return cheapest_settings(found, DataSpec())[["error", "shots"]].to_numpy().tolist()

    assert chosen() == [[0.001, 100], [0.01, 1000]]
    assert chosen(val_loss_error=0.003) == [[0.001, 1000]]
    assert chosen(val_loss_error=0.006) == []
    struck = [0.02, 0, 0, 0.02, 0, 0]
    assert chosen(loss=struck) == [[0.001, 1000]]
    assert judged(cells.assign(loss=struck), 0.01).outcome.tolist() == [
        "fails on test rows",
        "holds",
        "fails on validation rows",
        "fails on test rows",
        "an easier setting does not hold",
        "fails on validation rows",
    ]


def test_bit_flips_reach_a_width_at_which_no_shot_reads_all_zeros(tmp_path):
    grid = {"errors": 0, "shots": 1000, "tolerance": 0.1, "width_error": 0.01}
    maps = {"qubits": 3, "maps": ["dense"]}
    summary, tables = run(tmp_path, **grid, quantum=maps, widths=[3, 19])
    widths = tables["widths"].set_index(["qubits", "mitigation"])
    assert widths.outcome[19, "default"] == "cannot be mitigated"
    assert widths.roc_auc[19, "bit_flips"] > widths.roc_auc[19, "none"] + 0.02
    assert widths.exact_roc_auc[3, "none"] != widths.exact_roc_auc[19, "none"]
    assert summary.results["width"]["most_qubits"]["default"] == 3
    assert "; with default mitigation, it holds up to 3 qubits" in summary.answer
    assert "Detector against width" in Path(summary.folder, "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "given, message",
    [
        ({"errors": [0.5]}, "less than or equal to 0.1"),
        ({"shots": []}, "at least 1"),
        ({"mitigations": "published"}, "No device can run"),
        ({"quantum": {"qubits": 20, "entanglement": "full"}}, "20-qubit circuit"),
        ({"widths": [8, 31]}, "fill at most"),
    ],
)
def test_refusals(given, message, tmp_path):
    with pytest.raises(QadError, match=message):
        run(tmp_path, **given)
