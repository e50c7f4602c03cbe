import numpy as np
import pandas as pd

from qad_core import run
from qad_core.runs.text import verdict_paragraph


def test_a_loss_that_the_encoder_causes_is_put_down_to_it(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(600) < 100
    # The one principal component is the shared factor, and anomalies differ in another column.
    rows = pd.DataFrame(rng.normal(size=(600, 1)) + rng.normal(0, 0.05, (600, 5)))
    rows = rows.add_prefix("x").assign(apart=rng.normal(size=600) + 5 * labels, label=labels)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    spec = {"seeds": 3, "data.path": tmp_path / "rows.csv", "data.label": "label"}

    narrow = run(spec | {"quantum.qubits": 1}, out=None)
    assert narrow.data.name == "rows.csv"
    assert "Most of that gap comes from reducing 6 columns to 1 value" in verdict_paragraph(narrow)
    whole = run(spec | {"encoder.kind": "none"}, out=None)
    assert verdict_paragraph(whole) == whole.verdict.sentence
