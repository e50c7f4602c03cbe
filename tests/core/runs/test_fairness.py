"""What must not change a result does not, and a twin differs from its method in one thing."""

import subprocess
import sys

import pandas as pd
import pennylane as qml
import pytest

from qad_core import QadError, run, sweep


@pytest.mark.parametrize("numbers", [True, False])
def test_the_names_of_categories_change_no_figure(orders, numbers):
    rows = pd.read_csv(orders)
    if not numbers:
        rows = rows[["city", "code", "fraud"]].assign(
            size=rows["items"].map("n{}".format), kind=(rows.fee // 0.2).map("k{}".format)
        )
    found = []
    for rename in str, lambda text: f"{hash(text) % 1000}{text}":
        texts = rows.select_dtypes("str").drop(columns="when", errors="ignore")
        rows.assign(**texts.map(rename)).to_csv(orders, index=False)
        spec = {"seeds": 2, "data.path": orders, "data.label": "fraud"}
        swept = sweep(spec | {"quantum.scorers": ["gp"]}, {"quantum.reps": [1, 2]}, out=None)
        found.append((run(spec, out=None).results, [cell.results for cell in swept.cells]))
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "settings",
    [
        {"bandwidth": 2},
        {"max_angle": 3, "twin_angles": "auto"},
        {"angles": "minmax", "max_angle": 5},
        {"kernel": "projected", "gamma": 3, "bandwidth": 1},
        {"shots": 50, "bandwidth": 2},
    ],
)
def test_a_map_without_entanglers_is_its_own_product_twin(settings):
    quantum = {"feature_map": "angle", "scorers": ["gp", "detector"], "qubits": 4} | settings
    twins = run({"seeds": 2, "quantum": quantum}, out=None).twins
    assert twins["twin:product:gp"].difference == twins["twin:product:detector"].difference == 0


def test_a_product_twin_takes_the_same_settings_and_a_second_its_own():
    def results(**quantum):
        return run({"seeds": 2, "quantum": {"scorers": ["gp"]} | quantum}, out=None).results

    dense = results(bandwidth=2)
    assert dense["twin:product:gp"] == results(feature_map="angle", bandwidth=2)["quantum:angle:gp"]
    assert dense["twin:product-auto:gp"] == results(feature_map="angle")["quantum:angle:gp"]


def test_twins_and_baselines_get_only_the_values_that_a_circuit_reads():
    def four(x):
        qml.AngleEmbedding(x[:4], range(4), rotation="Y")

    own = run({"seeds": 2, "quantum.feature_map": four}, out=None)
    named = run({"seeds": 2, "quantum": {"feature_map": "angle", "reps": 1, "qubits": 4}}, out=None)
    assert "reads 4 of the encoder's 8 values" in own.data.notes[0]
    for ours, theirs in zip(own.results.values(), named.results.values(), strict=True):
        assert ours.roc_auc == pytest.approx(theirs.roc_auc)


def test_a_circuit_that_needs_more_values_than_it_is_given_is_refused(ladder):
    with pytest.raises(QadError, match="takes 3 values a row"):
        run({"quantum": {"feature_map": ladder, "qubits": 2}}, out=None)


def test_the_projected_kernels_gamma_is_a_key():
    quantum = {"kernel": "projected", "gamma": 0.7, "scorers": ["gp"]}
    assert run({"seeds": 1, "quantum": quantum}, out=None).kernels["quantum:dense"].gamma == 0.7
    with pytest.raises(QadError, match="kernel=projected"):
        run({"quantum.gamma": 0.7}, out=None)


def test_noisy_and_exact_cells_have_the_same_methods():
    cells = sweep({"seeds": 1, "quantum.qubits": 2}, {"quantum.shots": [None, 99]}, out=None).cells
    assert {*cells[0].results} <= {*cells[1].results}


SCRIPT = """
import helper
from qad_core import sweep
from qad_core.quantum.maps import MAPS, NamedMap
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.kernel import SCORERS

MAPS["own"] = NamedMap(lambda block, pairs: helper.block(block), "none")
BASELINES["own"] = lambda train, query, settings, seed: helper.scores(query)
for spec in {"quantum.feature_map": "own"}, {"baselines": ["own"]}, {}:
    print(sweep({"seeds": 1, "quantum.scorers": ["gp"], "baselines": ["knn"]} | spec).reused)
"""
HELPER = """
def block(block):
    block.add("ry", 0, angle=block.x[{0}])

def scores(query):
    return {0} * (query**2).sum(axis=1) - 1
"""


def test_edited_code_reuses_no_result_and_unchanged_code_does(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    for version, reused in (1, "0 0 0"), (1, "1 1 1"), (-1, "0 0 1"):
        (tmp_path / "helper.py").write_text(HELPER.format(version))
        printed = subprocess.check_output([sys.executable, "-B", "script.py"], cwd=tmp_path)
        assert printed.decode().split() == reused.split()
