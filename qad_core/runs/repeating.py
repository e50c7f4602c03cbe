"""The spec of a saved run, sweep or study, to do it again."""

import re
from collections.abc import Container, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from qad_core.base.errors import QadError
from qad_core.base.trees import Tree
from qad_core.data.typed import Kind
from qad_core.runs.store import SavedRun, find_run, is_result

_ID = re.compile(r"latest|\d[\w.-]*|[\w.-]*[0-9a-f]{6}")
_PART = re.compile(r"(.*) \((empty|(?:time of day|weekday), (?:sin|cos))\)")


def named_run(
    source: object, presets: Container[str], out: Path | str | None = None
) -> SavedRun | None:
    """Return the saved result that `source` names: a folder or, in `out`, `latest` or an id."""
    if not isinstance(source, str | Path) or source in presets or Path(source).is_file():
        return None
    if is_result(Path(source)) or (out and _ID.fullmatch(str(source))):
        return find_run(str(Path(source)), out or "").confirmed_search()
    return None


def run_tree(saved: SavedRun) -> Tree:
    _check_kind(saved, "run")
    if sweep := saved.sweep():
        raise QadError(
            f"{saved.folder} is a {sweep.kind()}'s confirmation, whose rows come from its pool. "
            f"`qad {_command(sweep)} {sweep.folder}` repeats it."
        )
    return stored_tree(saved.manifest())


def sweep_trees(saved: SavedRun) -> list[Tree]:
    """Return the keys of each cell."""
    _check_kind(saved, "sweep")
    return list(map(stored_tree, saved.manifest()["cells"]))


def study_tree(saved: SavedRun, name: str) -> Tree:
    _check_kind(saved, "study")
    if (own := saved.study_summary().study) != name:
        raise QadError(f"{saved.folder} is the study {own}, not {name}.")
    return stored_tree(saved.manifest())


def discovery_tree(saved: SavedRun) -> dict[str, Any]:
    """Its number of candidates takes the place of its seconds, so that it ends where it did."""
    _check_kind(saved, "discovery")
    tree = stored_tree(saved.manifest())
    tree["search"] |= {"seconds": None, "candidates": saved.discovery_summary().candidates}
    return tree


def stored_tree(record: Mapping[str, Any]) -> dict[str, Any]:
    """Take a manifest, or one of a sweep's cells."""
    tree = deepcopy(record["spec"])
    if (data := tree.get("data")) and "n_train" in data:
        data["digest"] = record["data_hash"]
    # Where the file has not moved, it is found from any folder. Otherwise its path is as given.
    path = record.get("data_path")
    if path and Path(path).exists() and Path(data["path"]).expanduser().absolute() != Path(path):
        data["path"] = path
    if "encoder" in tree and "categories" not in tree["encoder"]:  # As qad 0.1 computed it.
        tree["encoder"]["categories"], tree["quantum"]["twin_angles"] = "codes", "auto"
        if (name := tree["quantum"]["feature_map"]).endswith("()") and "circuit" in record:
            circuit = {"name": name, "circuit": record["circuit"]}
            tree["quantum"] |= {"feature_map": circuit, "reps": 1}
    return tree


def stored_kinds(manifest: Mapping[str, Any]) -> dict[str, Kind]:
    """Return the columns of a run's data, in its order."""
    kinds: dict[str, Kind] = {}
    for name in manifest["columns"]:
        # qad 0.1 listed the parts of a date, and the indicator of an empty cell, as columns.
        part = None if "dates" in manifest else _PART.fullmatch(name)
        if part and part[2] != "empty":
            kinds[part[1]] = "date"
        elif name in manifest["categories"]:
            kinds[name] = "category"
        elif not part:
            kinds[name] = "date" if name in manifest.get("dates", ()) else "number"
    return kinds


def _check_kind(saved: SavedRun, kind: str) -> None:
    if (found := saved.kind()) != kind:
        command = _command(saved)
        raise QadError(f"{saved.folder} is a {found}. `qad {command} {saved.folder}` repeats it.")


def _command(saved: SavedRun) -> str:
    if (kind := saved.kind()) == "study":
        return f"study {saved.study_summary().study}"
    return "discover" if kind == "discovery" else kind
