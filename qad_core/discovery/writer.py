"""Write a discovery's folder, whole or not at all."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from qad_core.base.trees import given_keys
from qad_core.discovery.designs import Design
from qad_core.discovery.spec import DiscoverySpec
from qad_core.quantum.circuit import Circuit
from qad_core.runs.discovery_summary import CIRCUIT_FILE, CONFIRMATION, SPEC_FILE, DiscoverySummary
from qad_core.runs.execution import PageWriter
from qad_core.runs.folders import data_origin, new_manifest, result_folder, write_records
from qad_core.sweeps.confirmation import Confirmation
from qad_core.sweeps.writer import save_confirmation


def save_discovery(
    spec: DiscoverySpec,
    summary: DiscoverySummary,
    done: Confirmation,
    rival: Design,
    front: Sequence[Circuit],
    out: Path,
    seconds: Mapping[str, float],
    write_pages: PageWriter,
) -> DiscoverySummary:
    """Save it in a new folder under `out`, and return its summary with that folder named."""
    manifest: dict[str, Any] = new_manifest(f"discovery-{spec.data.name}", summary.flow_run_id) | {
        "kind": "discovery",
        "spec": spec.model_dump(mode="json", exclude={"data": {"digest"}}),
        **data_origin(spec.data.path, done.job.table.digest),
        "classical": rival,
        "seconds": dict(seconds),
    }
    target = out.absolute() / manifest["run_id"]
    listed = [
        each.model_copy(update={"file": f"front/{each.two_qubit_gates}.json"})
        for each in summary.front
    ]
    with result_folder(target, "discovery") as folder:
        (folder / "front").mkdir()
        for each, circuit in zip(listed, front, strict=True):
            (folder / str(each.file)).write_text(circuit.to_json(), "utf-8")
            if each.two_qubit_gates == summary.quantum.two_qubit_gates:
                (folder / CIRCUIT_FILE).write_text(circuit.to_json(), "utf-8")
        (folder / SPEC_FILE).write_text(_run_spec(spec, summary, manifest["data_path"]), "utf-8")
        origin = seconds, summary.flow_run_id, write_pages
        summary = summary.model_copy(
            update={
                "run_id": target.name,
                "folder": str(target),
                "quantum": summary.quantum.model_copy(update={"file": CIRCUIT_FILE}),
                "front": listed,
                "confirmation": save_confirmation(done, folder, target / CONFIRMATION, *origin),
            }
        )
        write_records(folder, manifest, summary)
        write_pages(folder)
    return summary


def _run_spec(spec: DiscoverySpec, summary: DiscoverySummary, data_path: str | None) -> str:
    """Return the YAML with which `qad run` and `qad sweep` take the winner."""
    tree = spec.model_dump(
        mode="json", exclude={"search": True, "data": {"digest"}}, exclude_defaults=True
    )
    keys = summary.settings | {"quantum.feature_map": CIRCUIT_FILE}
    keys |= {f"data.{key}": getattr(spec.data, key) for key in ("name", *spec.data.sizes)}
    keys |= {"data.path": data_path} if data_path else {}
    return yaml.safe_dump(given_keys(tree, {}, keys), allow_unicode=True, sort_keys=False)
