"""From a client's preset, spec and grid to what the core takes, checked before any work."""

from collections.abc import Mapping
from typing import Any

from qad_core.base.errors import lookup
from qad_mcp.workspace import Workspace

Tree = dict[str, Any]


def checked(
    workspace: Workspace, preset: str | None, spec: Tree | None, grid: Tree | None = None
) -> tuple[Tree, Tree]:
    """Return the spec's keys and the grid, with each data path real and inside the workspace."""
    from qad_core.runs.presets import PRESETS, spec_tree
    from qad_core.sweeps.grid import expand

    # The core would take any other name for a file to read.
    base = lookup(PRESETS, "demo" if preset is None else preset, "preset")
    tree = _confined_tree(workspace, spec_tree(base, spec))
    axes = {
        key: [_confined(workspace, key, value) for value in values]
        for key, values in (grid or {}).items()
    }
    expand(tree, axes)
    return tree, axes


def of_study(workspace: Workspace, name: str, preset: str, spec: Tree | None) -> Tree:
    from qad_core.base.trees import given_keys
    from qad_core.studies import find_study

    study = find_study(name)
    # Paths are confined first, since checking a spec may read its file.
    tree = _confined_tree(workspace, given_keys(preset, study.presets, spec))
    study.load(tree)
    return tree


def _confined_tree(workspace: Workspace, tree: Mapping[str, Any]) -> Tree:
    return {key: _confined(workspace, key, value) for key, value in tree.items()}


def _confined(workspace: Workspace, key: str, value: Any) -> Any:
    if key == "data.path" and value is not None:
        return str(workspace.data(value))
    if isinstance(value, Mapping):
        return {name: _confined(workspace, f"{key}.{name}", item) for name, item in value.items()}
    return value
