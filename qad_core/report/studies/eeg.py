"""The page of the EEG study, drawn from its stored tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from qad_core.report import charts
from qad_core.report.blocks import Chart, Column, Figure, Json, PageSection, PageTable
from qad_core.report.study_page import frame_table
from qad_core.studies.eeg.spec import LABELS, SPLITS, TITLES
from qad_core.studies.study import Tables

_COLOURS = dict(
    zip(
        TITLES,
        (charts.QUANTUM, charts.CLASSICAL, charts.PRODUCT, charts.MUTED, *charts.SERIES[1:]),
        strict=False,
    )
)
_NAMES = {"label": Column("Label"), "split": Column("Tested on"), "method": Column("Method")}
_INTERVAL = {
    "low": Column("From", ".3f"),
    "high": Column("To", ".3f"),
    "outcome": Column("Outcome"),
}


def sections(tables: Tables, results: Mapping[str, Any]) -> list[PageSection]:
    scores, gaps = tables["scores"], tables["gaps"]
    by_row = Figure(
        "ROC-AUC of single readings",
        "Each half second is scored by itself. A bar that crosses the dotted line is at chance.",
        _interval_views(scores, "roc_auc", "low", "high"),
    )
    by_recording = Figure(
        "ROC-AUC of whole recordings",
        "Each recording gets the mean score of its test rows.",
        _interval_views(scores, "recording_roc_auc", "recording_low", "recording_high"),
    )
    metrics = {
        "balanced_accuracy": "Balanced accuracy",
        "accuracy": "Accuracy",
        "precision": "Precision",
        "recall": "Recall",
        "f1": "F1",
    }
    ranking = frame_table(
        "ROC-AUC",
        "The interval and the outcome are those of single readings.",
        _titled(scores),
        _NAMES
        | {"roc_auc": Column("Readings", ".3f"), **_INTERVAL}
        | {"recording_roc_auc": Column("Recordings", ".3f")},
    )
    answers = frame_table(
        "Answers at the threshold 0.5",
        "A constant answer has a balanced accuracy of 0.5, but can have a high F1.",
        _titled(scores),
        _NAMES | {key: Column(name, ".4f") for key, name in metrics.items()},
    )
    comparisons = frame_table(
        "Gaps in ROC-AUC",
        "Circuit against SVM and MLP, natural gradient against Adam, and all rows against the "
        "subset. Each interval is paired, and stands alone: one in twenty excludes zero by luck.",
        _titled(gaps),
        _NAMES | {"against": Column("Against"), "gap": Column("Gap", "+z.3f"), **_INTERVAL},
    )
    intro = (
        "Intervals are 95%, and count subjects, or videos where those are held out, since the "
        "rows of a recording are not independent."
    )
    return [
        PageSection("Scores", [by_row, by_recording, ranking, answers], intro),
        PageSection("Comparisons", [comparisons]),
        PageSection(
            "Training", [_losses(tables["losses"], results["split"]), _costs(tables["fits"])]
        ),
    ]


def _titled(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.replace({"label": LABELS, "split": SPLITS, "method": TITLES, "against": TITLES})


def _interval_views(scores: pd.DataFrame, value: str, low: str, high: str) -> dict[str, Chart]:
    views = {}
    for (label, split), part in scores.groupby(["label", "split"], sort=False):
        data: list[Json] = [charts.guide([0.5, 0.5], [-1, len(part)])]
        for y, row in enumerate(part.to_dict("records")):
            name, colour = TITLES[row["method"]], _COLOURS[row["method"]]
            data.append(charts.line(name, [row[low], row[high]], [y, y], colour, width=4))
            data.append(charts.dots(name, [row[value]], [y], colour, size=11))
        xaxis = charts.axis("Test ROC-AUC", range=[0, 1])
        chart = charts.by_row(data, [TITLES[method] for method in part.method], xaxis, pitch=32)
        chart.layout["showlegend"] = False
        views[f"{LABELS[label]}, {SPLITS[split]}".capitalize()] = chart
    return views


def _losses(losses: pd.DataFrame, split: str) -> Figure:
    watched = "test" if split == "published" else "validation"
    first = losses[(losses.split == split) & (losses["repeat"] == 0) & (losses.fold == 0)]
    views = {}
    for label, part in first.groupby("label", sort=False):
        data = []
        for method, rows in part.groupby("method", sort=False):
            name, colour = TITLES[method], _COLOURS[method]
            solid = charts.line(name, rows.epoch, rows.train_loss, colour)
            dotted = charts.line(
                f"{name}, {watched}", rows.epoch, rows.validation_loss, colour, dash="dot"
            )
            data += [
                solid | {"legendgroup": name},
                dotted | {"legendgroup": name, "showlegend": False},
            ]
        layout = {
            "xaxis": charts.count_axis("Epoch", part.epoch.max()),
            "yaxis": charts.axis("Loss"),
            "height": 360,
        }
        views[LABELS[label].capitalize()] = Chart(data, layout)
    caption = (
        f"The first fold: training rows solid, {watched} rows dotted. losses.csv has all folds."
    )
    return Figure("Loss curves", caption, views)


def _costs(fits: pd.DataFrame) -> PageTable:
    columns = {
        "train_rows": Column("Rows", ",.0f"),
        "kept_epoch": Column("Epoch kept", ".1f"),
        "seconds": Column("Seconds", ".2f"),
        "device_circuits": Column("Circuits", ",.0f"),
    }
    means = fits[list(columns)].astype(float).groupby(fits.method, sort=False).mean().reset_index()
    caption = (
        "Means over folds. Seconds and circuits count every setting tried. The circuits are what "
        "a device would run for the same training by the parameter-shift rule, each for many shots."
    )
    shown = {"method": _NAMES["method"], **columns}
    return frame_table("Cost of a fit", caption, _titled(means), shown, wide=False)
