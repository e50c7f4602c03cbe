"""Shared fixtures and the rules for skipping. It must load on a bare GPU image."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:  # Idle BLAS threads spin, on the other workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def qad_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own state."""
    home = tmp_path_factory.mktemp("qad_home")
    monkeypatch.setenv("QAD_HOME", str(home))
    return home


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Do the same for module and session fixtures, which are set up before `qad_home`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QAD_HOME", str(tmp_path_factory.mktemp("qad_home")))
        for name in ("PREFECT_API_URL", "QAD_DATABASE_URL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def test_data():
    """The folder of public data files, which are not part of the repository."""
    folder = os.environ.get("QAD_TEST_DATA")
    if not folder:
        pytest.skip("QAD_TEST_DATA does not name a folder of public data files")
    if not Path(folder).is_dir():
        pytest.fail(f"QAD_TEST_DATA is {folder}, which is not a folder")
    return Path(folder)


def _until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s"
        time.sleep(0.05)
    return found


@pytest.fixture(scope="session")
def until():
    """Poll a condition until it holds, and return its value."""
    return _until


@pytest.fixture
def orders(tmp_path):
    """A labelled file with numbers, empty cells, a constant, a date and two category columns."""
    return Path(shutil.copy(Path(__file__).with_name("released") / "orders.csv", tmp_path))


@pytest.fixture
def ladder(tmp_path):
    """A user's circuit on three qubits, as an OpenQASM 3 file."""
    (path := tmp_path / "ladder.qasm").write_text(
        'OPENQASM 3.0; include "stdgates.inc"; input array[float[64], 3] x; qubit[3] q;\n'
        "for int i in [0:2] { ry(x[i]) q[i]; }\n"
        "cx q[0], q[1]; rz(x[0] * x[1]) q[1]; crx(sin(x[2])) q[1], q[2]; ry(x[1] / 2) q[0];\n"
    )
    return path


@pytest.fixture(scope="session")
def program():
    """Find a program on the PATH, next to Python or in Debian's PostgreSQL, or skip the test."""
    folders = [Path(sys.executable).parent, *Path("/usr/lib/postgresql").glob("*/bin")]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return lambda name: shutil.which(name, path=path) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def page_faults():
    """List what is overprinted, cut off, faint, empty or raw on a page that a browser has open."""
    script = Path(__file__).with_name("page_faults.js").read_text("utf-8")
    return lambda page: page.evaluate(script)


@pytest.fixture(scope="session")
def free_port():
    from tests import processes

    return processes.free_port


@contextmanager
def _background(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


@pytest.fixture(scope="session")
def background():
    """A context manager that runs a command, and leaves no process behind."""
    return _background


@dataclass(frozen=True)
class Up:
    """A running `qad up`, started in the folder `home`, which is also its QAD_HOME."""

    process: subprocess.Popen
    home: Path
    server: object  # qad_flows.client.Server

    @property
    def log(self):
        return (self.home / "up.log").read_text()

    @property
    def login(self):
        return (self.home / "prefect" / "secret").read_text().strip()


@pytest.fixture(scope="session")
def start_up(program):
    """A context manager that runs `qad up` with a home, arguments and environment variables."""
    from qad_flows.presence import find_server

    @contextmanager
    def start(home, *arguments, **variables):
        env = os.environ | variables | {"QAD_HOME": str(home)}
        path = home / "up.log"
        command = [program("qad"), "up", *arguments]
        with (
            path.open("w") as log,
            _background(command, cwd=home, env=env, stdout=log, stderr=log) as process,
        ):
            _until(lambda: "Ctrl-C stops it" in path.read_text() or process.poll() is not None)
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("QAD_HOME", str(home))
                server = find_server()
            assert server, path.read_text()
            yield Up(process, home, server)

    return start


@pytest.fixture(scope="session")
def shared_up(start_up, tmp_path_factory):
    with start_up(tmp_path_factory.mktemp("up"), "--port", 0) as running:
        yield running


@pytest.fixture
def up(shared_up, qad_home, monkeypatch):
    """The one `qad up` that all tests share, found through QAD_HOME as a user's would be."""
    monkeypatch.setenv("QAD_HOME", str(shared_up.home))
    return shared_up


class Result(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def qad(tmp_path, monkeypatch, capsys):
    """Call the command in this process, from an empty folder."""
    from qad_app.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    # A progress bar would otherwise be in the output on a slow machine only.
    monkeypatch.setattr("qad_app.terminal.parts._QUIET_SECONDS", 3600)

    def call(*args):
        monkeypatch.setattr(sys, "argv", ["qad", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(stop.value.code, *capsys.readouterr())

    return call


@cache
def _has_cuda():
    if find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Keep a file on one worker, since its tests share slow fixtures."""
    from xdist.scheduler import LoadFileScheduling

    return LoadFileScheduling(config, log)


def pytest_collection_modifyitems(items):
    if (listed := Path(__file__).with_name("slow.txt")).exists():
        slow = tuple(f"tests/{line}" for line in listed.read_text().splitlines()[1:])
        for item in items:
            if item.nodeid.startswith(slow):
                item.add_marker("slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not _has_cuda():
        pytest.skip("needs torch and a CUDA device")


def _refuse_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Only GPU tests may skip in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("gpu") else _refuse_skip_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip_in_ci((yield))
