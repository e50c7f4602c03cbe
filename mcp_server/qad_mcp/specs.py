"""From a client's preset, spec and grid to what the core takes, checked before any work."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qad_core.base.errors import lookup
from qad_core.base.trees import with_paths
from qad_core.runs.questions import Question, read_questions
from qad_mcp.workspace import Workspace

Tree = dict[str, Any]


def checked(
    workspace: Workspace, preset: str | None, spec: Tree | None, grid: Tree | None = None
) -> tuple[Tree, Tree]:
    """Return the spec's keys and the grid, with each file's path real and inside the workspace."""
    from qad_core.runs.presets import PRESETS
    from qad_core.sweeps.grid import expand, sweep_source

    base = _base(workspace, preset, PRESETS)
    tree, axes = (confined(workspace, keys) for keys in sweep_source(base, grid or {}, spec))
    expand(tree, axes)
    return tree, axes


def questions(workspace: Workspace, asked: Sequence[Question] | None) -> dict[str, Any]:
    """Return the parameter that holds these, with each circuit's file inside the workspace."""
    inside = (each.with_paths(_real_path(workspace)) for each in read_questions(asked or ()))
    return {"questions": [each.model_dump(mode="json") for each in inside]} if asked else {}


def of_study(workspace: Workspace, name: str, preset: str, spec: Tree | None) -> Tree:
    from qad_core.base.trees import given_keys
    from qad_core.studies import find_study

    study = find_study(name)
    # Paths are confined first, since checking a spec may read its file.
    tree = confined(workspace, given_keys(lookup(study.presets, preset, "preset"), {}, spec))
    study.load(tree)
    return tree


def of_discovery(workspace: Workspace, preset: str | None, spec: Tree | None) -> Tree:
    from qad_core.discovery.spec import DISCOVERY_PRESETS, discovery_keys, load_discovery

    tree = confined(workspace, discovery_keys(_base(workspace, preset, DISCOVERY_PRESETS), spec))
    load_discovery(tree)
    return tree


def _base(workspace: Workspace, preset: str | None, presets: Mapping[str, Any]) -> Any:
    """The core would take any other name for a file to read."""
    if preset is not None and preset[:1].isdigit():  # A run's id.
        return workspace.saved(preset).folder
    return lookup(presets, "demo" if preset is None else preset, "preset")


def confined(workspace: Workspace, keys: Mapping[str, Any] | None) -> Tree:
    """Return nested or dotted keys with each file's path real, and inside the workspace."""
    return with_paths(keys or {}, _real_path(workspace))


def _real_path(workspace: Workspace) -> Callable[[str, Any], str]:
    return lambda key, path: str(workspace.data(path, key))
