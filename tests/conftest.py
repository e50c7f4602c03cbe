"""Shared fixtures and the rules for skipping. It must load on a bare GPU image."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest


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


@cache
def _has_cuda():
    if find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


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
