"""A loss that the encoder causes is put down to it, with a remedy that works."""

import re

import numpy as np
import pandas as pd
import pytest

from qad_core import QadError, run
from qad_core.quantum.maps import feature_circuit


@pytest.fixture
def spec(tmp_path):
    """The one principal component is a shared factor, and anomalies differ in another column."""

    def make(noise):
        rng, labels = np.random.default_rng(0), np.arange(600) < 100
        rows = pd.DataFrame(rng.normal(size=(600, 1)) + rng.normal(0, 0.05, (600, 5)))
        rows = rows.add_prefix("x").assign(apart=rng.normal(0, noise, 600) + 5 * labels)
        rows.assign(label=labels).to_csv(tmp_path / "rows.csv", index=False)
        data = {"path": tmp_path / "rows.csv", "label": "label"}
        return {"seeds": 3, "data": data, "quantum.scorers": ["gp"], "quantum.qubits": 1}

    return make


def test_the_advised_width_closes_the_gap(spec):
    narrow = run(spec(noise=1), out=None)
    assert "turns 6 columns into 1 value" in narrow.answer
    [advised] = re.findall(r"quantum.qubits=(\d+)", narrow.advice)
    wider = run(spec(noise=1) | {"quantum.qubits": int(advised)}, out=None)
    assert narrow.verdict.difference < -0.3 and wider.verdict.difference > -0.05
    assert run(spec(noise=1) | {"encoder.kind": "none"}, out=None).advice is None


@pytest.mark.parametrize("qubits", [1, "auto"])
def test_more_qubits_are_not_advised_for_a_column_that_was_constant(spec, qubits):
    constant = spec(noise=0) | {"quantum.qubits": qubits}
    advice = run(constant, out=None).advice
    assert "'apart'" in advice and "`detector`" in advice and "qubits" not in advice
    assert run(constant | {"quantum.scorers": "detector"}, out=None).verdict.quantum.roc_auc > 0.97


@pytest.mark.parametrize(("pairs", "is_blind"), [("ring", True), ("linear", False)])
def test_a_circuit_that_maps_far_rows_back_to_the_centre_is_named(pairs, is_blind):
    quantum = {"qubits": 2, "entanglement": pairs, "scorers": ["gp"]}
    summary = run({"seeds": [3], "quantum": quantum, "baselines": ["knn"]}, out=None)
    assert any("in 1 of the 4 diagonal" in note for note in summary.data.notes) == is_blind
    assert (summary.results["quantum:dense:gp"].roc_auc < 0.5) == is_blind


@pytest.mark.parametrize(
    ("key", "value", "cure"),
    [
        ("quantum.scorers", "gp,knn", r"written \[gp,knn\]"),
        ("quantum.feature_map", "mine.py:ladder", "qad circuit FILE.py:NAME"),
    ],
)
def test_a_common_slip_is_told_its_cure(key, value, cure):
    with pytest.raises(QadError, match=cure):
        run({key: value}, out=None)


def test_a_circuit_with_more_inputs_than_columns_gets_a_cure_that_works(spec):
    wide = spec(1) | {"quantum.qubits": "auto", "quantum.feature_map": feature_circuit("angle", 7)}
    with pytest.raises(QadError, match=r"takes 7 values .* at most 6 .* encoder.kind=none"):
        run(wide, out=None)
    assert "the rest are 0" in " ".join(run(wide | {"encoder.kind": "none"}, out=None).data.notes)
