"""Keys for stored results: equal only when the inputs and the code that computed them are."""

import hashlib
import json
from functools import cache
from importlib import metadata
from pathlib import Path

from pydantic_core import to_jsonable_python

from qad_core.base.files import source_digest

_LIBRARIES = ("numpy", "scipy", "scikit-learn")


def content_key(*parts: object) -> str:
    """Hash JSON values and Pydantic models, together with the engine's version."""
    text = json.dumps([engine_digest(), to_jsonable_python(parts)])
    return hashlib.sha256(text.encode()).hexdigest()[:32]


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
