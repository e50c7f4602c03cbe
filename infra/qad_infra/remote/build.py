"""Install this build of qad on a machine: its own source, and its libraries at their versions."""

import hashlib
import io
import re
import secrets
import shlex
import sys
import tarfile
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path

import qad_core
import qad_infra
from qad_core.pipeline.identity import installed_version
from qad_core.runs.spec import RunSpec
from qad_infra.remote.drivers import CUDA_12_TORCH, CUDA_13_DRIVER
from qad_infra.ssh import Connection

INSTALL_SECONDS = 3600

# Run inside qad's folder on the machine.
FIND_UV = """
export PATH="$PWD/tools/bin:$HOME/.local/bin:$PATH"
if ! command -v uv >/dev/null; then
  python3 -m venv --clear tools >/dev/null 2>&1 ||
    { echo "Install uv, or Python's venv module, there." >&2; exit 1; }
  tools/bin/pip install --quiet uv
fi
"""


def enter(link: Connection) -> str:
    """Return the absolute path of qad's folder on the machine, which only its user can enter."""
    folder = shlex.quote(link.host.folder.removeprefix("~/"))
    command = f"umask 077 && mkdir -p -- {folder} && cd -- {folder} && pwd"
    return link.check(command, 60, "Making qad's folder").splitlines()[-1]


def script(root: str, body: str) -> str:
    """Return a command that runs `body` in `root` and stops at its first failure."""
    return shlex.join(["sh", "-c", f"set -e; cd {shlex.quote(root)}\n{body}"])


def send_source(link: Connection, root: str, scratch: Path) -> str:
    """Put this build's source on the machine, and return its folder there.

    A build keeps one folder, because numba caches compiled code beside its source.
    """
    source = f"source-{_pack_source(scratch / 'source.tar.gz')}"
    if link.run(script(root, f"[ -d {source} ]"), 60).exit_code != 0:
        upload = f"upload-{secrets.token_hex(6)}"
        link.put(scratch / "source.tar.gz", f"{root}/{upload}.tar.gz")
        body = f"""
trap 'rm -rf {upload} {upload}.tar.gz' EXIT
mkdir {upload}
tar -xzmof {upload}.tar.gz -C {upload}
mv -T {upload} {source} || [ -d {source} ]
"""
        link.check(script(root, body), 300, "Unpacking qad's source")
    return f"{root}/{source}"


def _pack_source(archive: Path) -> str:
    """Write the packages that a job imports into `archive`, and return a hash of them."""
    version = metadata.version("qad")
    about = f"Metadata-Version: 2.1\nName: qad\nVersion: {version}\n".encode()
    files = {f"qad-{version}.dist-info/METADATA": about} | _files(qad_core) | _files(qad_infra)
    digest = hashlib.sha256()
    with tarfile.open(archive, "w:gz", compresslevel=1) as packed:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            packed.addfile(entry, io.BytesIO(content))
            digest.update(f"{name} {entry.size}".encode() + content)
    return digest.hexdigest()[:16]


def requirements(specs: Sequence[RunSpec], driver: int | None) -> list[str]:
    """Pin those of qad's dependencies that the core names, and add the extras that a job needs.

    `driver` is the major version of the machine's NVIDIA driver, if it has one.
    """
    source = b"\n".join(text for name, text in _files(qad_core).items() if name.endswith(".py"))
    words = set(re.findall(r"\w+", source.decode()))
    named = {
        _canonical(distribution)
        for module, distributions in metadata.packages_distributions().items()
        for distribution in distributions
        if module in words
    }
    declared = {
        _canonical(re.split(r"[^\w.-]", line)[0])
        for line in metadata.requires("qad") or ()
        if "extra ==" not in line
    }
    wanted = named & declared | {name for spec in specs for name in spec.optional_libraries}
    pins = {name: _pinned(name) for name in wanted}
    if driver:
        pins["torch"] = _pinned("torch") if driver >= CUDA_13_DRIVER else CUDA_12_TORCH
    return sorted(pins.values())


def environment(
    link: Connection,
    root: str,
    specs: Sequence[RunSpec],
    driver: int | None,
    tick: Callable[[], None],
) -> str:
    """Return a Python on the machine that has the job's libraries, installing them if need be."""
    if link.host.python:
        return link.host.python
    pins = requirements(specs, driver)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    folder = "env-" + hashlib.sha256(" ".join([python, *pins]).encode()).hexdigest()[:16]
    body = f"""
[ -e {folder}/ready ] && exit 0
{FIND_UV}
uv venv --quiet --no-project --allow-existing --python {python} {folder}
uv pip install --quiet --compile-bytecode --python {folder} {shlex.join(pins)}
touch {folder}/ready
"""
    link.check(script(root, body), INSTALL_SECONDS, "Installing qad's libraries", tick)
    return f"{root}/{folder}/bin/python"


def _files(package: object) -> dict[str, bytes]:
    root = Path(vars(package)["__file__"]).parent
    return {
        path.relative_to(root.parent).as_posix(): path.read_bytes()
        for path in sorted(root.rglob("*"))
        if path.is_file() and "__pycache__" not in path.relative_to(root).parts
    }


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _pinned(name: str) -> str:
    version = installed_version(name)
    return f"{name}=={version}" if version else name
