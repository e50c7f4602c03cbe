"""Keys for stored results: equal only when the inputs and the code that computed them are."""

import hashlib
import json
from functools import cache
from importlib import metadata
from pathlib import Path

from pydantic_core import to_jsonable_python

_PACKAGES = (
    *("data", "devices", "diagnostics", "encoders", "evaluation", "noise"),
    *("quantum", "runs", "scorers", "sweeps"),
)


def content_key(*parts: object) -> str:
    """Hash JSON values and Pydantic models, together with the engine's version."""
    text = json.dumps([engine_digest(), to_jsonable_python(parts)])
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@cache
def engine_digest() -> str:
    """Hash the source that computes scores, so that an edited scorer reuses no old result."""
    root = Path(__file__).parents[1]
    digest = hashlib.sha256(" ".join(map(metadata.version, ("numpy", "scipy"))).encode())
    for package in _PACKAGES:
        for file in sorted((root / package).rglob("*.py")):
            digest.update(file.read_text("utf-8").encode())
    return digest.hexdigest()
