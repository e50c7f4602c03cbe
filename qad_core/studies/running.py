"""Run a study, and write its folder whole or not at all."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from qad_core.base.trees import Tree
from qad_core.report.blocks import Column, PageTable
from qad_core.report.export import as_csv, as_latex
from qad_core.report.page import build_page, save_page
from qad_core.report.render import slug
from qad_core.runs.folders import check_writable, new_manifest, result_folder, write_records
from qad_core.runs.summary import FORMAT_VERSION
from qad_core.studies import find_study
from qad_core.studies.study import Context, Findings
from qad_core.studies.summary import StudySummary


def study(
    name: str,
    spec: Tree | str | Path = "default",
    overrides: Tree | None = None,
    *,
    out: str | Path = "runs",
    context: Context | None = None,
) -> StudySummary:
    """Run a study, and save it in a folder under `out`.

    `spec` is `default`, `reference`, a YAML file or nested keys; `overrides` takes dotted keys.
    """
    definition, context = find_study(name), context or Context()
    checked = definition.load(spec, overrides)
    check_writable(Path(out))
    findings = definition.compute(checked, context)
    return context.step("report", lambda: _save(name, checked, findings, context, Path(out)))


def _save(
    name: str, spec: BaseModel, findings: Findings, context: Context, out: Path
) -> StudySummary:
    manifest: dict[str, Any] = new_manifest(f"study-{name}", context.flow_run_id) | {
        "kind": "study",
        "spec": spec.model_dump(mode="json"),
        "data_hash": findings.data_hash,
        "seconds": dict(context.stages.seconds),
    }
    target = out.absolute() / manifest["run_id"]
    summary = StudySummary(
        run_id=target.name,
        folder=str(target),
        flow_run_id=context.flow_run_id,
        study=name,
        heading=findings.heading,
        answer=findings.answer,
        scope=findings.scope,
        results=_plain(findings.results),
        tables={key: _plain(findings.tables[key].to_dict("records")) for key in findings.headline},
        files=list(findings.files),
    )
    columns = {key: table.to_dict("list") for key, table in findings.tables.items()}
    with result_folder(target, "study") as folder:
        write_records(folder, manifest, summary)
        stored = {"format_version": FORMAT_VERSION, "tables": columns}
        (folder / "tables.json").write_bytes(to_json(stored, fallback=_of_numpy))
        for file, write in findings.files.items():
            write(folder / file)
        _export(folder, _plain(columns))
    return summary


def _export(folder: Path, tables: dict[str, dict[str, list]]) -> None:
    """Write each stored table as CSV, the page, and each table of the page as LaTeX."""
    texts = {}
    for key, columns in tables.items():
        rows = list(zip(*columns.values(), strict=True))
        texts[f"{slug(key)}.csv"] = as_csv(PageTable(key, "", list(map(Column, columns)), rows))
    page = build_page([folder])
    for block in (block for section in page.sections for block in section.blocks):
        if isinstance(block, PageTable):
            texts[f"{slug(block.title)}.tex"] = as_latex(block)
    (folder / "tables").mkdir()
    for name, text in texts.items():
        (folder / "tables" / name).write_text(text, "utf-8", newline="")
    save_page(page, folder / "report.html")


def _plain(value: Any) -> Any:
    """Turn NumPy's values into JSON's, and numbers that are not finite into None."""
    return json.loads(to_json(value, fallback=_of_numpy, inf_nan_mode="null"))


def _of_numpy(value: Any) -> Any:
    return value.tolist()
