"""The page of the advantage study."""

from collections.abc import Mapping
from typing import Any

from pandas import DataFrame, notna

from qad_core.report import charts
from qad_core.report.blocks import Column, Figure, PageSection, PageTable
from qad_core.report.diagnostics import CIRCUIT_COLUMNS
from qad_core.report.study_page import frame_table
from qad_core.studies.study import Tables

_SET = {"built_for": Column("Built for"), "labels": Column("Labels")}


def sections(tables: Tables, results: Mapping[str, Any]) -> list[PageSection]:
    gaps, learners = tables["gaps"], tables["learners"]
    rival = (
        "The classical side is the best, on validation points, of RBF kernels of nine widths and "
        "the maps without entanglers. Both sides tune the classifier's penalty."
        if results["controls"]
        else "The classical side is an RBF kernel at its default width, and nothing is tuned."
    )
    bars = [
        charts.Gap(
            f"Built for {row['built_for']}, {row['labels']}",
            row["gap"],
            (row["low"], row["high"]) if notna(row["low"]) else None,
            charts.OUTCOME_COLOURS[row["outcome"]],
        )
        for row in gaps.to_dict("records")
    ]
    difference, reading = CIRCUIT_COLUMNS["geometric_difference"]
    own: list[Figure | PageTable] = [
        Figure(
            "Each kernel on its own labels",
            f"The quantum kernel minus the classical side, with 95% intervals. {rival}",
            {"": charts.intervals(bars)},
            wide=True,
        ),
        frame_table(
            "Gaps",
            f"Means over seeds. The geometric difference is that of the {results['n_train']:,} "
            f"training points. {reading}",
            gaps,
            _SET
            | {
                "own_roc_auc": Column("Own kernel", ".3f"),
                "classical_roc_auc": Column("Classical", ".3f"),
                "gap": Column("Gap in ROC-AUC", "+.3f"),
                "outcome": Column("Outcome"),
                "geometric_difference": difference,
            },
        ),
    ]
    crossed = [_crossed(learners, "roc_auc", "ROC-AUC"), _crossed(learners, "accuracy", "Accuracy")]
    return [
        PageSection(
            "Sets built for a kernel",
            own,
            "Nearness labels split the points at their median kernel value with a random point. "
            "Geometric labels follow the direction in which the kernel differs most from an RBF "
            "kernel, over training and test points together. Both favour their kernel by "
            "construction.",
        ),
        PageSection("Every kernel on every set", crossed),
    ]


def _crossed(learners: DataFrame, measure: str, title: str) -> PageTable:
    wide = learners.pivot_table(measure, list(_SET), "learner", sort=False)
    return frame_table(
        f"{title} by kernel",
        "On test points, as means over seeds; 0.5 is chance. A row is a set, and a column the "
        "kernel that learns it.",
        wide.reset_index(),
        _SET | {name: Column(name, ".3f") for name in wide.columns},
    )
