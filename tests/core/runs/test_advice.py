"""A loss that the encoder causes is put down to it, with a remedy that works."""

import re

import numpy as np
import pandas as pd
import pytest

from qad_core import run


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
