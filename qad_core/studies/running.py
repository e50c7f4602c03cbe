"""Run a study, and write its folder whole or not at all."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from qad_core.base.trees import Tree
from qad_core.runs.execution import Execution, PageWriter
from qad_core.runs.folders import (
    check_writable,
    data_origin,
    new_manifest,
    result_folder,
    write_records,
)
from qad_core.runs.repeating import named_run, study_tree
from qad_core.runs.study_summary import StudySummary
from qad_core.runs.summary import FORMAT_VERSION
from qad_core.studies import find_study
from qad_core.studies.study import Findings


def run_study(
    name: str,
    spec: Tree | str | Path,
    overrides: Tree | None,
    out: Path,
    context: Execution,
    write_pages: PageWriter,
) -> StudySummary:
    definition = find_study(name)
    checked = definition.load(study_source(name, spec, out), overrides)
    check_writable(out)
    findings = definition.compute(checked, replace(context, out=out))
    return context.step("report", lambda: _save(name, checked, findings, context, out, write_pages))


def study_source(name: str, source: Tree | str | Path, out: Path | str | None) -> Tree | str | Path:
    """Return the keys of the saved study that `source` names, or else `source` itself."""
    saved = named_run(source, find_study(name).presets, out)
    return study_tree(saved, name) if saved else source


def _save(
    name: str,
    spec: BaseModel,
    findings: Findings,
    context: Execution,
    out: Path,
    write_pages: PageWriter,
) -> StudySummary:
    path = getattr(getattr(spec, "data", None), "path", None)  # A benchmark has several.
    manifest: dict[str, Any] = new_manifest(f"study-{name}", context.flow_run_id) | {
        "kind": "study",
        "spec": spec.model_dump(mode="json"),
        **data_origin(path if isinstance(path, Path) else None, findings.data_hash),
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
        write_pages(folder)
    return summary


def _plain(value: Any) -> Any:
    """Turn NumPy's values into JSON's, and numbers that are not finite into None."""
    return json.loads(to_json(value, fallback=_of_numpy, inf_nan_mode="null"))


def _of_numpy(value: Any) -> Any:
    return value.tolist()
