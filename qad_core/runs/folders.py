"""What the folders of runs, sweeps and studies share: a name, an origin and one way to save."""

import json
import os
import platform
import secrets
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from qad_core.base.errors import QadError
from qad_core.base.files import atomic_folder
from qad_core.runs.summary import FORMAT_VERSION

_PACKAGES = ("qad", "numpy", "scipy", "numba", "scikit-learn", "pennylane", "qiskit", "torch")


def check_writable(out: Path) -> None:
    """Refuse, before any work and without creating it, a place where no run could be saved."""
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise QadError(
            f"Cannot save runs in {out}: {nearest} is not a writable folder. Choose another with "
            "--out."
        )


def new_manifest(title: str, flow_run_id: str | None) -> dict[str, Any]:
    """Return the keys that every manifest starts with. `run_id` names the folder."""
    created = datetime.now(UTC)
    installed = {
        name: found.version for name in _PACKAGES for found in metadata.distributions(name=name)
    }
    return {
        "format_version": FORMAT_VERSION,
        "run_id": f"{created:%Y%m%d-%H%M%S}-{title}-{secrets.token_hex(3)}",
        "flow_run_id": flow_run_id,
        "created": created.isoformat(),
        "versions": {"python": platform.python_version()} | installed,
        "git_commit": _git_commit(),
    }


def data_origin(path: Path | None, digest: str | None) -> dict[str, Any]:
    """Return the keys of a manifest by which a repeat finds the data, and knows it again."""
    return {"data_hash": digest, "data_path": path and str(path.expanduser().absolute())}


@contextmanager
def result_folder(target: Path, what: str) -> Iterator[Path]:
    """Yield the folder to fill, which becomes `target` only once it is whole."""
    try:
        with atomic_folder(target) as folder:
            yield folder
    except OSError as error:
        raise QadError(f"Cannot save the {what} in {target.parent}: {error}.") from error


def write_records(folder: Path, manifest: Mapping[str, Any], summary: BaseModel) -> None:
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2), "utf-8")
    (folder / "summary.json").write_text(summary.model_dump_json(indent=2), "utf-8")


def _git_commit() -> str | None:
    """Return the commit of qad's own checkout, marked if it has changes, or None outside one."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    return done.stdout.strip() or None
