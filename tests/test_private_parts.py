"""The parts of other libraries that qad uses although they are no public API."""

import ast
import multiprocessing.process
import re
import tomllib
from inspect import getsource, signature
from itertools import chain
from pathlib import Path
from unittest.mock import Mock

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def numba_parts():
    import numba
    from numba.core import caching, cpu, registry, runtime

    cache = caching.FunctionCache(numba_parts)
    return {
        numba.njit(numba_parts): "_cache _compilation_chain_init_hook",
        cache: "_cache_file _load_overload _guard_against_spurious_io_errors",
        cache._cache_file: "_source_stamp",
        caching: "NullCache",
        cpu.CPUTargetOptions: "_nrt",
        registry: "cpu_target",
        runtime: "rtsys",
    }


def prefect_parts():
    from prefect import flow_engine
    from prefect.runner import Runner
    from prefect.runner._scheduled_run_poller import ScheduledRunPoller
    from prefect.server.database import configurations, dependencies

    runner = Runner()
    poller = ScheduledRunPoller(**dict.fromkeys(signature(ScheduledRunPoller).parameters))
    for name in "_scheduled_run_poller", "_client":  # These are set only with a server.
        assert f"self.{name} =" in getsource(Runner.__aenter__)
    return {
        runner: "_deployment_registry _process_manager",
        runner._deployment_registry: "register_deployment register_flow",
        runner._process_manager: "flow_run_ids kill",
        poller: "_get_scheduled_flow_runs _submitting_flow_run_ids",
        flow_engine: "multiprocessing",
        configurations.AioSqliteConfiguration: "begin_transaction",
        dependencies: "set_database_config",
    }


def uvicorn_parts():
    from uvicorn import Config
    from uvicorn.protocols.http.h11_impl import H11Protocol, RequestResponseCycle
    from uvicorn.server import ServerState

    arguments = dict.fromkeys(signature(RequestResponseCycle).parameters, Mock())
    cycle = RequestResponseCycle(**arguments)
    protocol = H11Protocol(Config(print, log_config=None), ServerState(), {}, _loop=object())
    return {protocol: "handle_events cycle", cycle: "more_body response_complete"}


def fastjet_parts():
    return {pytest.importorskip("fastjet"): "_swig"}


def python_parts():
    return {multiprocessing.process._ParentProcess("parent", 1, None): "_pid"}


LIBRARIES = {
    "numba": numba_parts,
    "prefect": prefect_parts,
    "uvicorn": uvicorn_parts,
    "fastjet": fastjet_parts,
    "Python": python_parts,
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_part_exists_and_is_listed(library):
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    (row,) = re.findall(rf"^\| {library} \|.*", page, re.MULTILINE)
    for owner, names in LIBRARIES[library]().items():
        for name in names.split():
            assert hasattr(owner, name) and (name in row or name[0] != "_"), name


def test_each_library_is_held_to_one_minor_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = chain(project["dependencies"], *project["optional-dependencies"].values())
    allowed = {each.name: each.specifier for each in map(Requirement, lines)}
    for library in LIBRARIES.keys() - {"Python"}:
        major, minor = min(Version(bound.version) for bound in allowed[library]).release[:2]
        assert f"{major}.{minor + 1}" not in allowed[library], library


def test_the_source_uses_no_private_attribute_that_is_not_listed():
    files = [
        path
        for path in ROOT.glob("*/qad_*/**/*.py")
        if not path.parts[len(ROOT.parts)].startswith(".")
    ]
    defined, used = {"_asdict", "_replace", "_fields", "_make", "_exit"}, set()  # Documented.
    for path in [*files, *ROOT.glob("qad_core/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            match node:
                case (
                    ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.Name(name, ast.Store())
                ):
                    defined.add(name)
                case ast.Attribute(ast.Name("self"), name, ast.Store()):
                    defined.add(name)
                case ast.Attribute(_, name) if re.match("_[^_]", name):
                    used.add(name)
    listed = re.findall(r"\w+", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert used - defined - set(listed) == set()
