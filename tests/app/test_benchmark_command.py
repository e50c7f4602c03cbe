from pathlib import Path

import numpy as np
import pytest

from qad_core import benchmark, run
from qad_core.runs.execution import Execution
from qad_core.runs.store import SavedRun

SMALL = {"seeds": 2, "quantum.scorers": "gp", "baselines": "knn", "data.n_train": 30}
KEYS = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture
def sets(qad):
    rng, y = np.random.default_rng(0), np.arange(200) < 30
    Path("sets").mkdir()
    for name in "abc":
        np.savez(f"sets/{name}.npz", X=rng.normal(size=(200, 3)) * (1 + y[:, None]), y=y)
    Path("sets/notes.csv").write_text("title\nnot a dataset\n")


def test_each_dataset_gets_its_run_and_a_bad_file_is_named(qad, sets):
    found = qad("benchmark", "sets", "--label", "y", *KEYS, "--json").json()
    table = SavedRun(Path(found["folder"])).tables()["ROC-AUC"].set_index("dataset")
    alone = run(SMALL | {"data.path": "sets/b.npz", "data.label": "y"}, out=None)
    assert table.loc["b"].to_dict() == {name: r.roc_auc for name, r in alone.results.items()}
    assert found["mean_ranks"] == table.rank(axis=1, ascending=False).mean().to_dict()
    assert "'y'" in found["results"]["left_out"]["notes"]
    assert found["results"]["outcome"] == "inconclusive" and "at least 6" in found["answer"]
    page = Path(found["folder"], "report.html").read_text("utf-8")
    assert "Critical-difference diagram" in page
    again = qad("study", "benchmark", "latest").out
    assert "3 were finished earlier" in again and "differs from that of" not in again


def test_it_resumes_after_an_interruption_but_not_on_changed_rows(sets):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        benchmark("sets", "y", SMALL, execution=Execution(progress=interrupt))
    resumed, fresh = benchmark("sets", "y", SMALL), benchmark("sets", "y", SMALL, out="other")
    assert (resumed.results["reused"], resumed.tables) == (2, fresh.tables)
    rows = dict(np.load("sets/a.npz"))
    np.savez("sets/a.npz", **rows | {"X": rows["X"] ** 3})
    assert benchmark("sets", "y", SMALL).results["reused"] == 2


def test_dask_gives_the_same_tables(sets):
    distributed = pytest.importorskip("distributed")
    local = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(processes=False, **local) as cluster:
        there = benchmark("sets", "y", SMALL, out="there", execution=Execution(cluster=cluster))
    assert there.tables == benchmark("sets", "y", SMALL).tables


def test_refusals(qad, sets):
    for words, message in (
        (["sets"], "--label COLUMN"),
        (["sets/a.npz", "--label", "y"], "qad run --data"),
        (["absent", "--label", "y"], "does not exist"),
        (["sets", "--label", "z"], "Only 0 of 4 files"),
        (["sets", "--label", "y", "--set", "quantum.qbits=3"], "quantum.qubits"),
    ):
        refused = qad("benchmark", *words)
        assert refused.code == 2 and message in refused.err
