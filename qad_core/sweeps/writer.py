"""A sweep's report stage: write its folder, whole or not at all."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qad_core.runs import writer
from qad_core.runs.execution import PageWriter
from qad_core.runs.folders import data_origin, new_manifest, result_folder, write_records
from qad_core.runs.summary import Summary
from qad_core.runs.sweep_summary import SweepSummary
from qad_core.sweeps.cells import SweepCells
from qad_core.sweeps.confirmation import Confirmation


def report(
    summary: SweepSummary,
    cells: SweepCells,
    confirmations: Sequence[Confirmation],
    out: Path,
    seconds: Mapping[str, float],
    write_pages: PageWriter,
) -> SweepSummary:
    """Save the sweep in a new folder under `out`, and return its summary with that folder named."""
    names = "-".join(dict.fromkeys(cell.data for cell in summary.cells))
    manifest: dict[str, Any] = new_manifest(f"sweep-{names}", summary.flow_run_id) | {
        "kind": "sweep",
        "grid": summary.grid,
        "cells": [
            {
                "cell": number,
                "spec": cell.spec.stored(),
                "rbf_scale": cell.rbf_scale,
                "width": cells.widths.get(number),
                **data_origin(
                    cell.spec.data.path, getattr(cells.tables.get(number), "digest", None)
                ),
            }
            for number, cell in cells.cells.items()
        ],
        "seconds": dict(seconds),
    }
    target = out.absolute() / manifest["run_id"]
    comparisons = list(summary.comparisons)
    with result_folder(target, "sweep") as folder:
        for position, done in enumerate(confirmations):
            name = f"confirmation-{position + 1}"
            origin = seconds, summary.flow_run_id, write_pages
            saved = save_confirmation(done, folder, target / name, *origin)
            moved = {"confirmation": saved, "folder": name}
            comparisons[position] = comparisons[position].model_copy(update=moved)
        answers = [
            answer.model_copy(update={"folder": comparison.folder})
            for answer, comparison in zip(summary.questions, comparisons, strict=False)
        ]
        placed = {"run_id": target.name, "folder": str(target), "comparisons": comparisons}
        summary = summary.model_copy(update=placed | {"questions": answers})
        write_records(folder, manifest, summary)
        _write_metrics(folder / "metrics.csv", cells)
        write_pages(folder)
    return summary


def save_confirmation(
    done: Confirmation,
    folder: Path,
    target: Path,
    seconds: Mapping[str, float],
    flow_run_id: str | None,
    write_pages: PageWriter,
) -> Summary:
    """Save it as a run inside the unfinished `folder`. `target` is where it will end up."""
    records = done.job, done.results, done.evaluation
    saved = writer.report(*records, folder, tuple(seconds.items()), flow_run_id, write_pages)
    (folder / str(saved.run_id)).rename(folder / target.name)
    saved = saved.model_copy(update={"folder": str(target)})
    (folder / target.name / "summary.json").write_text(saved.model_dump_json(indent=2), "utf-8")
    return saved


def _write_metrics(path: Path, cells: SweepCells) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        lines = csv.writer(stream)
        lines.writerow(
            [
                "cell",
                "seed",
                "method",
                "val_roc_auc",
                "val_average_precision",
                "val_background_efficiency",
            ]
        )
        for number, cell in cells.cells.items():
            for seed, result in cells.results(cell).items():
                lines.writerows([number, seed, m, *own] for m, own in result["metrics"].items())
