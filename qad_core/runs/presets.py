"""Named specs of a run."""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from qad_core.base.trees import Tree, dotted_keys, given_keys, validated
from qad_core.context.tables import load_table
from qad_core.data.datasets import DATASETS
from qad_core.pipeline.methods import with_circuit
from qad_core.runs.repeating import named_run, run_tree
from qad_core.runs.sizes import fitted_tree, normal_rows, run_width
from qad_core.runs.spec import RunSpec

Source = RunSpec | Tree | str | Path


def _reference(dataset: str) -> Tree:
    """The settings of the published three-domain study; its angles are π·tanh(z/2)."""
    return {
        "data": {"name": dataset, "n_train": 60, "n_val": 300, "n_test": 300},
        "encoder": {"rescale_for_baselines": False, "categories": "codes"},
        "quantum": {
            "bandwidth": math.pi / 2,
            "max_angle": math.pi,
            "twin_angles": "auto",
            "scorers": ["qsvm"],
        },
        "baselines": ["rbf_ocsvm", "isolation_forest", "knn"],
    }


PRESETS: dict[str, Tree] = {name: {"data": {"name": name}} for name in DATASETS} | {
    f"reference-{name}": _reference(name) for name in ("kdd", "fraud", "lhc")
}


def load_spec(source: Source = "demo", overrides: Tree | None = None) -> RunSpec:
    """Build a spec from a preset, a YAML file, a run's folder or nested keys, with overrides."""
    spec = validated(RunSpec, fit_to_file(spec_tree(source, overrides)))
    table = cache(lambda: load_table(*spec.data.source))
    return with_circuit(spec, lambda: normal_rows(table()), lambda: run_width(spec, table))


def spec_tree(source: Source, overrides: Tree | None = None, out: Path | str | None = None) -> Tree:
    """Return the keys that were given, unchecked and without defaults, which depend on the data.

    `out` is the folder of runs in which `source` may be an id.
    """
    if saved := named_run(source, PRESETS, out):
        source = run_tree(saved)
    return given_keys(source, PRESETS, overrides)


def fit_to_file(tree: Tree) -> Tree:
    """For a user's own file, write in sizes that fit it, where none were given."""
    data = tree.get("data")
    if not isinstance(data, Mapping) or data.get("label") is None:
        return tree
    return fitted_tree(tree, validated(RunSpec, tree).data)


def spec_keys() -> list[str]:
    return dotted_keys(RunSpec)
