"""Keys for stored results: equal only when the inputs and the code that computed them are."""

import hashlib
import json
import secrets
import site
import sys
import sysconfig
from contextlib import ExitStack
from dataclasses import fields, is_dataclass
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

from pydantic_core import to_jsonable_python

from qad_core.base.files import source_digest
from qad_core.scorers.estimators import OwnEstimator

_LIBRARIES = ("numpy", "scipy", "scikit-learn")
_PICKLING = Lock()


def content_key(*parts: object) -> str:
    """Hash plain values, specs and steps with their code, together with the engine's version."""
    text = json.dumps([engine_digest(), _content(parts)])
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _content(value: Any) -> Any:
    if isinstance(value, OwnEstimator):
        return _code_digest(value.estimator)
    if is_dataclass(value) and not isinstance(value, type):
        compared = (field.name for field in fields(value) if field.compare)
        return [type(value).__name__, {name: _content(getattr(value, name)) for name in compared}]
    if isinstance(value, tuple | list):
        return list(map(_content, value))
    if isinstance(value, dict):
        return {key: _content(item) for key, item in value.items()}
    if isinstance(value, partial):
        return _content([value.func, value.args, value.keywords])
    if callable(value):
        module = getattr(value, "__module__", None) or ""
        built_in = module.startswith(("qad_core.", "builtins")) and hasattr(value, "__qualname__")
        return f"{module}.{value.__qualname__}" if built_in else _code_digest(value)
    return to_jsonable_python(value)


def _code_digest(definition: object) -> str:
    """Hash a user's function or detector, with all of the user's code that it could call.

    The pickle holds that code as it is in memory, with the values that it refers to. The files add
    what a function imports only when it runs.
    """
    import cloudpickle

    installed = (*sysconfig.get_paths().values(), site.getusersitepackages())
    own = {
        module: file
        for name, module in sorted(sys.modules.copy().items())
        if isinstance(module, ModuleType)
        and name == module.__name__
        and not name.startswith("qad_")
        if (file := vars(module).get("__file__")) and not file.startswith(installed)
    }
    with _PICKLING, ExitStack() as stack:
        for module in own:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            digest = hashlib.sha256(cloudpickle.dumps(definition))
        except Exception:  # Nothing can tell whether it has changed, so no result is reused.
            return secrets.token_hex(16)
    owner = getattr(definition, "__module__", None) or ""
    library = sys.modules.get(owner.partition(".")[0])
    digest.update(str(getattr(library, "__version__", "")).encode())
    for file in (*own.values(), getattr(sys.modules.get(owner), "__file__", None) or ""):
        digest.update(_source(file))
    return digest.hexdigest()


def _source(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError:
        return b""


@cache
def engine_digest() -> str:
    """Hash the core's source, and the versions of the libraries that every run computes with."""
    parts = [source_digest(Path(__file__).parents[1]), *map(installed_version, _LIBRARIES)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@cache
def installed_version(library: str) -> str | None:
    """Leave out a local label, as in 2.13.0+cpu: it names this computer's variant."""
    found = next(iter(metadata.distributions(name=library)), None)
    return found.version.partition("+")[0] if found else None
