"""Named specs of a run."""

import math
from collections.abc import Mapping
from pathlib import Path

from qad_core.base.trees import Tree, dotted_keys, given_keys, validated
from qad_core.data.datasets import DATASETS
from qad_core.runs.sizes import fitted_tree
from qad_core.runs.spec import RunSpec

Source = RunSpec | Tree | str | Path


def _reference(dataset: str) -> Tree:
    """The settings of the published three-domain study; its angles are π·tanh(z/2)."""
    return {
        "data": {"name": dataset, "n_train": 60, "n_val": 300, "n_test": 300},
        "encoder": {"rescale_for_baselines": False},
        "quantum": {"bandwidth": math.pi / 2, "max_angle": math.pi, "scorers": ["qsvm"]},
        "baselines": ["rbf_ocsvm", "isolation_forest", "knn"],
    }


PRESETS: dict[str, Tree] = {name: {"data": {"name": name}} for name in DATASETS} | {
    f"reference-{name}": _reference(name) for name in ("kdd", "fraud", "lhc")
}


def load_spec(source: Source = "demo", overrides: Tree | None = None) -> RunSpec:
    """Build a spec from a preset, a YAML file or nested keys, and overrides by dotted key."""
    return validated(RunSpec, fit_to_file(spec_tree(source, overrides)))


def spec_tree(source: Source, overrides: Tree | None = None) -> Tree:
    """Return the keys that were given, unchecked and without defaults, which depend on the data."""
    return given_keys(source, PRESETS, overrides)


def fit_to_file(tree: Tree) -> Tree:
    """For a user's own file, write in sizes and qubits that fit it, where none were given."""
    data = tree.get("data")
    if not isinstance(data, Mapping) or data.get("label") is None:
        return tree
    spec = validated(RunSpec, tree)
    return fitted_tree(tree, spec.data, spec.quantum.qubits)


def spec_keys() -> list[str]:
    return dotted_keys(RunSpec)
