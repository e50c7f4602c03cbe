"""The model file: a ZIP of `model.json` and the `.npy` arrays that it points to.

Loading runs no code from the file. Arrays are read without pickle, and the record is rebuilt from
the annotations of a type that the caller names. Where a field can be one of several steps, the
file gives that step's tag, so it cannot name a class.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib.format import read_array, write_array
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from qad_core.base.errors import QadError
from qad_core.base.files import output_file
from qad_core.base.stored import STORED

R = TypeVar("R")

FORMAT, FORMAT_VERSION = "qad-model", 2

_HEADER, _ARRAY, _STEP = "model.json", "$array", "$step"
_ZIP_START = b"PK\x03\x04"
# What zipfile, NumPy and a record's own checks raise on bytes that are not what they should be.
_DAMAGE = (BadZipFile, ValueError, LookupError, TypeError, EOFError, RuntimeError, MemoryError)


def save_model(path: Path | str, kind: str, record: object) -> None:
    """Write a tree of dataclasses, Pydantic models, tuples, dicts, plain values and arrays.

    The same record gives the same bytes.
    """
    arrays: dict[str, np.ndarray] = {}
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "qad_version": version("qad"),
        "model": _plain(record, arrays),
    }
    with output_file(path) as temporary, ZipFile(temporary, "w") as archive:
        archive.writestr(ZipInfo(_HEADER), json.dumps(header))
        for name, array in arrays.items():
            with archive.open(ZipInfo(name), "w", force_zip64=True) as member:
                write_array(member, array, allow_pickle=False)


def load_model(
    path: Path | str,
    kind: str,
    record_type: type[R],
    *,
    part: str | None = None,
    upgrade: Callable[[Any, int], Any] = lambda tree, version: tree,
    check: Callable[[R], object] = id,
) -> R:
    """Read a model of this `kind`, or one field of it.

    `upgrade` takes the fields and their format version, and returns today's fields. A record that
    raises `ValueError` when it is built or checked is damaged.
    """
    with _opened(path) as (header, archive):
        if header["kind"] != kind:
            raise QadError(f"The model {path} is a {header['kind'][:40]}, not a {kind}.")
        tree = _with_arrays(header["model"] if part is None else header["model"][part], archive)
        record = build(record_type, upgrade(tree, header["format_version"]))
        check(record)
        return record


def model_kind(path: Path | str) -> str:
    """Return what a model file holds, such as "detector", without reading its arrays."""
    with _opened(path) as (header, _):
        return str(header["kind"])


@contextmanager
def _opened(path: Path | str) -> Iterator[tuple[dict[str, Any], ZipFile]]:
    try:
        with Path(path).open("rb") as file:
            start = file.read(30 + len(_HEADER))
    except OSError as error:
        raise QadError(f"Cannot read the model {path}: {error.strerror}.") from error
    # The header is the first member, so that a model cut short is still known as one.
    if not (start.startswith(_ZIP_START) and start.endswith(_HEADER.encode())):
        raise _foreign(path)
    try:
        with ZipFile(path) as archive:
            if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
                raise ValueError("it has been compressed")  # Its size would then bound nothing.
            header = json.loads(archive.read(_HEADER))
            if not isinstance(header, dict) or header.get("format") != FORMAT:
                raise _foreign(path)
            if header["format_version"] > FORMAT_VERSION:
                raise QadError(
                    f"The model {path} has format version {header['format_version']}, and this "
                    f"qad reads version {FORMAT_VERSION}. Upgrade qad, or fit the model again."
                )
            yield header, archive
    except QadError:
        raise
    except (*_DAMAGE, OSError) as error:
        raise QadError(
            f"The model {path} is damaged ({_cause(error)}). Copy it again, or fit a new one."
        ) from error


def _foreign(path: Path | str) -> QadError:
    return QadError(f"{path} is not a qad model. `qad fit FILE --out MODEL` writes one.")


def _cause(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(['model', *map(str, first['loc'][1:])])}: {first['msg']}"
    return str(error)[:200] or type(error).__name__


def _plain(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return the value as JSON holds it, with its arrays moved into `arrays`."""
    if isinstance(value, np.ndarray):
        name = f"{len(arrays)}.npy"
        arrays[name] = value
        return {_ARRAY: name}
    if is_dataclass(value):
        named = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        tag = next((tag for tag, kind in STORED.items() if kind is type(value)), None)
        return _plain(named, arrays) | ({_STEP: tag} if tag else {})
    if isinstance(value, Mapping | BaseModel):
        # Keys can be users' column names, so one that looks like the marker gets one more "$".
        return {
            f"${key}" if str(key).startswith("$") else key: _plain(item, arrays)
            for key, item in dict(value).items()
        }
    if isinstance(value, tuple | list):
        return [_plain(item, arrays) for item in value]
    if isinstance(value, np.generic | str | int | float | None):
        return value.item() if isinstance(value, np.generic) else value
    raise QadError(f"A model file holds no code, so it cannot hold a {type(value).__name__}.")


def _with_arrays(value: Any, archive: ZipFile) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY not in value:
        tag = value.pop(_STEP, None)
        tree = {key.removeprefix("$"): _with_arrays(item, archive) for key, item in value.items()}
        return tree if tag is None else build(STORED[tag], tree)
    with archive.open(value[_ARRAY]) as member:
        array = read_array(member, allow_pickle=False)
        if member.read(1):  # The checksum is checked only on reaching a member's end.
            raise ValueError(f"{value[_ARRAY]} is longer than its shape")
    return array


def build(record_type: type[R], tree: Any) -> R:
    """Make a record of its fields, and check them."""
    kind: Any = record_type
    return _adapter(kind).validate_python([tree])[0]


@cache
def _adapter(record_type: Any) -> TypeAdapter:
    # A dataclass takes a configuration only from a type around it.
    return TypeAdapter(tuple[record_type], config=ConfigDict(arbitrary_types_allowed=True))
