import shutil

import pytest

from qad_core import RunSpec, run, sweep
from qad_core.report.page import write_report
from qad_core.runs.store import find_run


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    run(RunSpec(seeds=3, quantum={"qubits": 4, "scorers": ["gp", "knn"]}), out=out)
    return find_run(out=out).folder


@pytest.fixture(scope="session")
def sweep_folder(tmp_path_factory):
    """Its cells of 100,000 training rows fail."""
    out = tmp_path_factory.mktemp("sweep")
    base = {"seeds": 2, "quantum": {"scorers": ["gp"]}, "baselines": ["knn"]}
    base["data"] = {"n_val": 50, "n_test": 50}
    grid = {"quantum.qubits": [2, 4], "data.n_train": [20, 40, 100_000]}
    sweep(base, grid | {"quantum.feature_map": ["dense", "angle"]}, out=out)
    write_report(folder := find_run(out=out).folder)
    return folder


@pytest.fixture
def run_copy(run_folder, tmp_path):
    return shutil.copytree(run_folder, tmp_path / "copy")
