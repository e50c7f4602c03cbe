"""Install this build of qad on a machine: its own source, and its libraries at their versions."""

import hashlib
import io
import re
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
from qad_infra.ssh import Connection

INSTALL_SECONDS = 3600

# Run inside qad's folder on the machine. Ubuntu's Python comes without venv, so a machine on
# which the user may do so gets it from apt.
FIND_UV = """
export PATH="$PWD/tools/bin:$HOME/.local/bin:$PATH"
if ! command -v uv >/dev/null; then
  python3 -m venv --clear tools >/dev/null 2>&1 || {
    [ "$RENTED" ] || { echo "Install uv, or Python's venv module, there." >&2; exit 1; }
    cloud-init status --wait >/dev/null 2>&1 || true
    sudo -n apt-get -qq -o DPkg::Lock::Timeout=300 update
    sudo -n apt-get -qq -o DPkg::Lock::Timeout=300 install -y python3-venv >/dev/null
    python3 -m venv --clear tools
  }
  tools/bin/pip install --quiet uv
fi
"""


def enter(link: Connection) -> str:
    """Return the absolute path of qad's folder on the machine, which only its user can enter."""
    folder = shlex.quote(link.host.folder.removeprefix("~/"))
    command = f"umask 077 && mkdir -p -- {folder} && cd -- {folder} && pwd"
    return link.check(command, 60, "Making qad's folder").splitlines()[-1]


def script(root: str, body: str, rented: bool = False) -> str:
    """Return a command that runs `body` in `root` and stops at its first failure."""
    start = f"set -e; cd {shlex.quote(root)}; RENTED={'1' * rented}"
    return shlex.join(["sh", "-c", f"{start}\n{body}"])


def pack_source(archive: Path) -> str:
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


def requirements(specs: Sequence[RunSpec], has_gpu: bool) -> list[str]:
    """Pin those of qad's dependencies that the core names, and add the extras that a job needs."""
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
    if has_gpu:
        wanted.add("torch")
    return [_pinned(name) for name in sorted(wanted)]


def environment(
    link: Connection, root: str, specs: Sequence[RunSpec], rented: bool, tick: Callable[[], None]
) -> str:
    """Return a Python on the machine that has the job's libraries, installing them if need be."""
    if link.host.python:
        return link.host.python
    pins = requirements(specs, has_gpu=link.run("nvidia-smi -L", 60).exit_code == 0)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    folder = "env-" + hashlib.sha256(" ".join([python, *pins]).encode()).hexdigest()[:16]
    body = f"""
[ -e {folder}/ready ] && exit 0
{FIND_UV}
uv venv --quiet --no-project --allow-existing --python {python} {folder}
uv pip install --quiet --compile-bytecode --python {folder} {shlex.join(pins)}
touch {folder}/ready
"""
    link.check(script(root, body, rented), INSTALL_SECONDS, "Installing qad's libraries", tick)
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
