"""Named specs, and how a preset, a YAML file and overrides become one checked spec."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from qad_core.base.errors import QadError, unknown_name
from qad_core.data.datasets import DATASETS
from qad_core.runs.spec import RunSpec

Tree = Mapping[str, Any]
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
    try:
        return RunSpec.model_validate(spec_tree(source, overrides))
    except ValidationError as error:
        raise QadError("\n".join(_explain(problem) for problem in error.errors())) from error


def spec_tree(source: Source, overrides: Tree | None = None) -> Tree:
    """Return the keys that were given, unchecked and without defaults, which depend on the data."""
    if isinstance(source, RunSpec):
        tree: Tree = source.model_dump()
    elif isinstance(source, Mapping):
        tree = source
    elif isinstance(source, str) and source in PRESETS:
        tree = PRESETS[source]
    else:
        tree = _read(Path(source))
    for key, value in (overrides or {}).items():
        tree = _merge(tree, _nested(key, value))
    return tree


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `key=value` texts, whose values are YAML."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise QadError(f"Expected key=value, such as quantum.qubits=4, got {assignment!r}.")
        value = parse_yaml(text, f"The value of {key}")
        overrides = _merge(overrides, _nested(key, value))
    return overrides


def _read(path: Path) -> Tree:
    if not path.suffix and not path.is_file():
        raise unknown_name("preset", str(path), PRESETS)
    if path.suffix.lower() not in ("", ".yaml", ".yml", ".json"):
        raise QadError(
            f"{path} is not a preset or a YAML spec. Data goes after its dataset's name: "
            f"`qad run NAME --data {path}`, with NAME one of {', '.join(DATASETS)}."
        )
    try:
        tree = parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise QadError(f"Cannot read the spec {path}: {error.strerror}.") from error
    if not isinstance(tree, dict | None):
        raise QadError(f"{path} must hold keys and values, such as `seeds: 10`.")
    # A relative data path means the same file from whichever folder the spec is run.
    match tree:
        case {"data": {"path": str(data_path)} as data}:
            data["path"] = path.parent / Path(data_path).expanduser()
    return tree or {}


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        raise QadError(f"{origin} is not valid YAML: {error}") from error


def _nested(dotted_key: str, value: Any) -> Tree:
    for part in reversed(dotted_key.split(".")):
        value = {part: value}
    return value


def _merge(base: Tree, changes: Tree) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value) if nested else value
    return merged


def spec_keys(model: type[BaseModel] = RunSpec) -> list[str]:
    """Return every dotted key of the spec."""
    keys = []
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            keys += [f"{name}.{key}" for key in spec_keys(type(field.default))]
        else:
            keys.append(name)
    return keys


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    match problem["type"]:
        case "extra_forbidden":
            return _unknown_key(key, problem["input"])
        case "value_error":
            return f"{key}: {problem['ctx']['error']}"
        case "model_type":
            keys = [known for known in spec_keys() if known.startswith(f"{key}.")]
            return f"{key} is a section, got {problem['input']!r}. Set one of: {', '.join(keys)}."
        case "tuple_type":
            return f"{key}: Expected a list of names, such as [a, b], got {problem['input']!r}."
    return f"{key or 'Spec'}: {problem['msg']}, got {problem['input']!r}."


def _unknown_key(key: str, value: Any) -> str:
    while isinstance(value, dict) and value:  # Name the whole key when its section is misspelt.
        part, value = next(iter(value.items()))
        key += f".{part}"
    leaf = key.rpartition(".")[2]
    for known in spec_keys():
        if known.rpartition(".")[2] == leaf:
            return f"Unknown key {key!r}. Did you mean {known!r}?"
    return str(unknown_name("key", key, spec_keys()))
