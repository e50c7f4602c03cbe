"""How a preset, a YAML file and overrides become one checked spec, of a run or of a study."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from qad_core.base.circuit_files import is_circuit_file
from qad_core.base.errors import QadError, unknown_name

M = TypeVar("M", bound=BaseModel)
Tree = Mapping[str, Any]

CELLS = "cells"
"""The key of a grid that lists whole combinations, each as keys of a spec."""

MAX_DEPTH = 100
MAX_KEYS = 1000  # in one section
# Characters and values, with every YAML alias written out.
MAX_SIZE = 25_000_000  # A spec may hold a whole circuit.
MAX_YAML_SIZE = 1_000_000  # YAML is slow to read.
_MAX_MESSAGE = 4000


def given_keys(
    source: BaseModel | Tree | str | Path, presets: Mapping[str, Tree], overrides: Tree | None
) -> Tree:
    """Return the keys of a spec, a preset or a YAML file, with overrides. Keys may be dotted."""
    if isinstance(source, BaseModel):
        tree: Tree = _as_tree(source)
    elif isinstance(source, Mapping):
        tree = _with_keys({}, source)
    elif isinstance(source, str) and source in presets:
        tree = presets[source]
    else:
        tree = _read(Path(source), presets)
    return _with_keys(tree, overrides or {})


def _as_tree(spec: BaseModel) -> Tree:
    """Unlike `model_dump`, it leaves a user's circuit or detector whole."""
    return {key: _as_tree(value) if isinstance(value, BaseModel) else value for key, value in spec}


def validated(model: type[M], tree: Tree) -> M:
    """Build a spec, or raise an error with one line for each problem."""
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        keys = dotted_keys(model)
        message = ""
        for problem in error.errors():
            message += f"{_explain(problem, keys)}\n"
            if len(message) > _MAX_MESSAGE:
                raise QadError(f"{message[:_MAX_MESSAGE]}…") from None
        raise QadError(message.rstrip()) from error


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


def parse_grid(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """Read `key=a,b,c` texts, whose values are YAML."""
    grid: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise QadError(f"Expected key=a,b,c, such as quantum.qubits=4,8, got {assignment!r}.")
        grid.setdefault(key, []).extend(parse_yaml(f"[{text}]", f"The list of values of {key}"))
    return grid


def _read(path: Path, presets: Iterable[str]) -> Tree:
    if not path.suffix and not path.is_file():
        raise unknown_name("preset", str(path), presets)
    if path.suffix.lower() not in ("", ".yaml", ".yml", ".json"):
        raise QadError(f"{path} is not a preset or a YAML spec. For data, give `--data {path}`.")
    try:
        with path.open("rb") as stream:
            tree = parse_yaml(stream.read(MAX_YAML_SIZE + 1), str(path))
    except OSError as error:
        raise QadError(f"Cannot read the spec {path}: {error.strerror}.") from error
    if not isinstance(tree, dict | None):
        raise QadError(f"{path} must hold keys and values, such as `seeds: 10`.")
    tree = _with_keys({}, tree or {})

    def located(key: str, value: Any) -> Any:
        return path.parent / Path(value).expanduser() if isinstance(value, str) else value

    # A relative path means the same file from whichever folder the spec is run.
    return with_paths(tree, located)


def with_paths(tree: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    """Return a spec's keys, or a grid's, with each file that they name passed through `change`."""
    if isinstance(tree, Mapping):
        # The cells of a grid are specs themselves.
        inner = {name: "" if name == CELLS and not key else f"{key}.{name}" for name in tree}
        return {name: with_paths(tree[name], change, inner[name].lstrip(".")) for name in tree}
    if isinstance(tree, list | tuple):
        return [with_paths(each, change, key) for each in tree]
    is_circuit = key in ("quantum.feature_map", "quantum.maps", "search.start") and is_circuit_file(
        tree
    )
    return change(key, tree) if is_circuit or (key == "data.path" and tree is not None) else tree


def parse_yaml(text: str | bytes, origin: str) -> Any:
    if len(text) > MAX_YAML_SIZE:
        raise _too_large(origin, MAX_YAML_SIZE)
    try:
        loader = yaml.SafeLoader(text)
        if (node := loader.get_single_node()) is None:
            return None
        # Before the values are built, since `<<` copies what it merges.
        check_limits(node, origin, MAX_YAML_SIZE)
        return loader.construct_document(node)
    except QadError:
        raise
    except RecursionError:
        raise too_deep(origin) from None
    except (yaml.YAMLError, ValueError) as error:
        raise QadError(f"{origin} is not valid YAML: {error}") from error


def check_limits(tree: Any, origin: str = "The spec", most: int = MAX_SIZE) -> None:
    """Refuse values, or YAML's nodes, that are too deep or too many. A shared part counts each
    time that it is used, since a few aliases can stand for billions of values."""
    level, size = {id(tree): (tree, 1)}, 0  # each part of one depth, and how often it is used
    for _ in range(MAX_DEPTH):
        below: dict[int, tuple[Any, int]] = {}
        for item, uses in level.values():
            parts = item.value if isinstance(item, yaml.Node) else item
            if isinstance(item, dict | yaml.MappingNode):
                if len(parts) > MAX_KEYS:
                    raise QadError(f"{origin} has a section of more than {MAX_KEYS:,} keys.")
                parts = list(chain.from_iterable(item.items() if isinstance(item, dict) else parts))
            if isinstance(parts, list | tuple | str) and (size := size + uses * len(parts)) > most:
                raise _too_large(origin, most)
            for part in parts if isinstance(parts, list | tuple) else ():
                if not isinstance(part, int | float):
                    below[id(part)] = part, uses + below.get(id(part), (part, 0))[1]
        if not (level := below):
            return
    raise too_deep(origin)


def _too_large(origin: str, most: int) -> QadError:
    return QadError(
        f"{origin} is larger than the limit of {most / 1e6:g} MB, counting each alias in full."
    )


def too_deep(origin: str) -> QadError:
    return QadError(f"{origin} is nested deeper than the limit of {MAX_DEPTH} levels.")


def _with_keys(tree: Tree, keys: Tree) -> Tree:
    check_limits(dict(keys))
    for key, value in keys.items():
        tree = _merge(tree, _nested(str(key), value))
    return tree


def _nested(dotted_key: str, value: Any) -> Tree:
    if dotted_key.count(".") >= MAX_DEPTH:
        raise too_deep("A dotted key")
    for part in reversed(dotted_key.split(".")):
        value = {part: value}
    return value


def _merge(base: Tree, changes: Tree) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        # A section may be given as one value, which its keys would replace in silence.
        if isinstance(value, Mapping) and isinstance(base.get(key), str | int | float):
            raise QadError(f"{key} is given both as {base[key]!r} and by its keys. Use only keys.")
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value) if nested else value
    return merged


def dotted_keys(model: type[BaseModel]) -> list[str]:
    """Return every dotted key of a spec."""
    keys = []
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            keys += [f"{name}.{key}" for key in dotted_keys(type(field.default))]
        else:
            keys.append(name)
    return keys


def _explain(problem: Mapping[str, Any], known_keys: list[str]) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    match problem["type"]:
        case "extra_forbidden":
            return _unknown_key(key, problem["input"], known_keys)
        case "value_error":
            return f"{key or 'Spec'}: {problem['ctx']['error']}"
        case "model_type":
            keys = [known for known in known_keys if known.startswith(f"{key}.")]
            return f"{key} is a section, got {problem['input']!r}. Set one of: {', '.join(keys)}."
        case "tuple_type":
            return f"{key}: Expected a list, such as [a, b], got {problem['input']!r}."
    return f"{key or 'Spec'}: {problem['msg']}, got {problem['input']!r}."


def _unknown_key(key: str, value: Any, known_keys: list[str]) -> str:
    while isinstance(value, dict) and value:  # Name the whole key when its section is misspelt.
        part, value = next(iter(value.items()))
        key += f".{part}"
    leaf = key.rpartition(".")[2]
    for known in known_keys:
        if known.rpartition(".")[2] == leaf:
            return f"Unknown key {key!r}. Did you mean {known!r}?"
    return str(unknown_name("key", key, known_keys))
