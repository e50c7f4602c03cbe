"""The reference presets on their real files, against figures from a separate implementation."""

import runpy
from pathlib import Path

import pytest

from qad_core import run
from qad_core.runs.presets import load_spec

measure = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "reference.py")["measure"]

COLUMNS = "dense", "no CNOTs, 2 reps", "no CNOTs, 1 rep", "RBF", "5 nearest neighbours"


@pytest.mark.parametrize(
    ("dataset", "file", "expected"),
    [
        ("kdd", "kdd99/kddcup.data_10_percent.gz", (0.977, 0.725, 0.985, 0.981, 0.984)),
        ("fraud", "ulb_fraud/creditcard_subset.csv.gz", (0.837, 0.663, 0.871, 0.877, 0.882)),
        ("lhc", "lhco2020/rnd_jet_features_100k.csv.gz", (0.637, 0.515, 0.699, 0.738, 0.806)),
    ],
)
def test_the_study_is_reproduced_and_the_product_twin_closes_its_gap(
    test_data, dataset, file, expected
):
    row, _ = measure(dataset, test_data / file, seeds=100)
    for column, figure in zip(COLUMNS, expected, strict=True):
        assert row[column] == pytest.approx(figure, abs=0.03), column
    assert row["dense"] - row["no CNOTs, 2 reps"] > 0.1
    assert row["product twin"] >= row["dense"]


@pytest.mark.parametrize(
    ("preset", "file"),
    [("lhc", "lhco2020/events_anomalydetection_tiny.h5"), ("lhc-latent", "lhc_latent")],
)
def test_collider_presets_fit_their_smallest_files(test_data, preset, file):
    if preset == "lhc":
        pytest.importorskip("fastjet")
    summary = run(load_spec(preset, {"seeds": 2, "data.path": test_data / file}), out=None)
    assert min(summary.verdict.quantum.roc_auc, summary.verdict.classical.roc_auc) > 0.65
