"""The flows, as deployments on the shared server."""

import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
import yaml

from qad_core import QadError
from qad_core.runs.presets import PRESETS, load_spec
from qad_core.runs.store import SavedRun, find_flow_run

SMALL = "--set", "quantum.scorers=gp", "--set", "baselines=knn", "--set", "seeds=4", "--json"
GRID = "--grid", "quantum.qubits=2,4", "--grid", "quantum.feature_map=dense,iqp"
STAGES = {"ingest", "split", "encode", "kernel", "score", "baselines", "evaluate", "report"}


@pytest.fixture
def tasks(up, until):
    """Return a flow run's task states by name, once Prefect has recorded one for every stage."""

    def states(summary, count=0):
        def read():
            query = {"flow_runs": {"id": {"any_": [summary["flow_run_id"]]}}}
            found = up.server.request("POST", "/task_runs/filter", query)
            done = {t["name"]: t["state_name"] for t in found if t["state_type"] == "COMPLETED"}
            expected = STAGES | ({"search"} if "cells" in summary else set())
            return len(done) >= count and {name.split()[0] for name in done} == expected and done

        return until(read)

    return states


@pytest.fixture
def cluster(program, background, free_port, until, tmp_path_factory):
    """Two Dask workers, with a folder and a home of their own and no way to reach Prefect."""
    distributed = pytest.importorskip("distributed")
    port, elsewhere = free_port(), tmp_path_factory.mktemp("workers")
    address, dask = f"tcp://127.0.0.1:{port}", program("dask")
    options = {"cwd": elsewhere, "env": os.environ | {"QAD_HOME": str(elsewhere / "home")}}
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:
        stack.enter_context(background([dask, "scheduler", "--port", port, *local], **options))
        for _ in range(2):
            worker = [dask, "worker", address, "--nthreads", 1, "--no-nanny", *local]
            stack.enter_context(background(worker, **options))
        client = stack.enter_context(distributed.Client(address, timeout=120))
        client.wait_for_workers(2, timeout=120)
        yield client
    assert not (elsewhere / "home").exists()


def write_rows(changed=0.0):
    values = np.random.default_rng(0).normal(size=(900, 9))
    values[:, 8] = np.arange(900) % 5 == 0
    values[:, 0] += values[:, 8]
    values[3, 2] += changed
    header = ",".join([*(f"x{i}" for i in range(8)), "label"])
    np.savetxt("rows.csv", values, "%.6g", ",", header=header, comments="")
    return "sanity", "--data", "rows.csv", "--set", "data={n_train: 40, n_val: 80, n_test: 80}"


def assert_same_scores(first, second):
    np.testing.assert_equal(first.arrays(), second.arrays())
    assert first.summary().verdict == second.summary().verdict


def saved(summary):
    return SavedRun(Path(summary["folder"]))


def test_a_flow_run_equals_a_direct_run_and_recomputes_only_what_changed(qad, tasks):
    command = "run", *write_rows(), *SMALL
    first, direct = qad(*command).json(), qad(*command, "--direct").json()
    assert direct["flow_run_id"] is None
    assert_same_scores(saved(first), saved(direct))
    assert set(tasks(first, 14).values()) == {"Completed"}

    other = *command, "--set", "quantum.scorers=knn"
    second = qad(*other).json()
    assert_same_scores(saved(second), saved(qad(*other, "--direct").json()))
    cached = Counter(
        name.split()[0] for name, state in tasks(second, 14).items() if state == "Cached"
    )
    assert cached == {"split": 1, "encode": 2, "kernel": 3, "baselines": 2}

    write_rows(changed=1.0)
    assert set(tasks(qad(*command).json(), 14).values()) == {"Completed"}


def test_a_sweep_gives_the_same_scores_directly_as_a_flow_and_on_dask(qad, tasks, cluster, up):
    command, dask = ("sweep", *write_rows(), *SMALL, *GRID), ("--dask", cluster.scheduler.address)
    direct = qad(*command, "--direct", "--out", "direct").json()
    ways = {"flow": (), "flow-on-dask": dask, "direct-on-dask": (*dask, "--direct")}
    for name, options in ways.items():
        summary = qad(*command, *options, "--out", name).json()
        assert summary["computed"] == 16
        metrics = (Path(each["folder"], "metrics.csv").read_text() for each in (summary, direct))
        assert len(set(metrics)) == 1
        assert_same_scores(saved(summary).confirmations()[0], saved(direct).confirmations()[0])
        if "--direct" not in options:
            assert len(tasks(summary)) < 40
            query = {"artifacts": {"flow_run_id": {"any_": [summary["flow_run_id"]]}}}
            artifacts = up.server.request("POST", "/artifacts/filter", query)
            assert {artifact["key"] for artifact in artifacts} >= {"verdict", "metrics", "picture"}
    executed = cluster.run(lambda dask_worker: dask_worker.state.executed_count)
    assert (sum(executed.values()), min(executed.values()) > 0) == (8, True)

    search = "discover", "--candidates", 60, "--set", "seeds=2", "--set", "baselines=knn", "--json"
    here, there = qad(*search, "--direct").json(), qad(*search, *dask, "--out", "there").json()
    assert there["flow_run_id"] and not there["reused"]
    assert [there[key] == here[key] for key in ("circuit", "classical", "verdict")] == [True] * 3
    assert cluster.run(lambda dask_worker: dask_worker.state.executed_count) != executed

    def pretend_another_version():
        import qad_core.sweeps.batches

        qad_core.sweeps.batches.engine_digest = lambda: "other"

    cluster.run(pretend_another_version)
    assert "other versions of qad" in qad(*command, *dask, "--direct").err


def test_the_forms_defaults_override_no_preset():
    specs = map(load_spec, PRESETS)
    assert (
        len({(s.seeds, s.quantum.qubits, s.quantum.map_name, s.encoder.kind) for s in specs}) == 1
    )


def test_the_teams_file_deploys_every_flow():
    source = Path(__file__).parents[2] / "deployments" / "prefect.yaml"
    named = [entry["entrypoint"] for entry in yaml.safe_load(source.read_text())["deployments"]]
    code = "from qad_app.up.runner import *; print(*(f'{f.__module__}.{f.__name__}' for f in WORK))"
    env = os.environ | {"PREFECT_HOME": os.environ["QAD_HOME"], "DO_NOT_TRACK": "1"}
    served = subprocess.check_output([sys.executable, "-c", code], env=env, text=True).split()
    assert sorted(served) == sorted(named)


def test_twenty_runs_can_be_started_at_once_and_cancelled(up, until):
    def start_and_cancel(_):
        flow_run_id = up.server.start("run", {"seeds": 10_000})
        up.server.cancel(flow_run_id)
        return flow_run_id

    with ThreadPoolExecutor(20) as threads:
        started = set(threads.map(start_and_cancel, range(20)))
    assert len(started) == 20
    until(lambda: all(up.server.status(run).type == "CANCELLED" for run in started))


def test_a_run_whose_process_is_starting_is_not_marked_as_cancelled():
    """Prefect refuses to start a run that is Cancelling, but starts one that is Cancelled."""
    from qad_app.up.runner import _QadRunner

    starting, left, ended = uuid4(), uuid4(), []
    runner = SimpleNamespace(
        _taken={starting},
        _runs=lambda _: [{"id": str(starting)}, {"id": str(left)}],
        _server=SimpleNamespace(set_state=lambda *change: ended.append(change)),
    )
    _QadRunner._finish_cancellations(runner)
    assert ended == [(str(left), "CANCELLED")]


def test_a_search_is_confirmed_through_the_deployments(up, tmp_path):
    place = {"search_id": "s", "out": tmp_path}
    form = {"seeds": 2, "qubits": [2, 3], "scorers": ["gp"], "spec": {"baselines": ["knn"]}}
    summaries = []
    for flow, parameters in ("sweep", form | place), ("confirm-search", place):
        flow_run_id = up.server.start(flow, parameters)
        up.server.wait(flow_run_id)
        summaries.append(find_flow_run(flow_run_id, tmp_path).sweep_summary())
    assert [(s.computed, s.verdict is None) for s in summaries] == [(4, True), (0, False)]


def test_bad_input_in_a_flow_gets_the_direct_runs_error(qad, up):
    through, direct = (
        qad("run", "kdd", "--data", "absent.csv", *how) for how in ([], ["--direct"])
    )
    assert (through.code, through.out) == (2, "")
    assert through.err.splitlines()[1:] == direct.err.splitlines()
    assert not Path("runs").exists()
    with pytest.raises(QadError, match="qubits"):
        up.server.start("run", {"qubits": "many"})


def test_ctrl_c_cancels_the_flow_run(up, program, background, until, tmp_path):
    command = [program("qad"), "sweep", "--set", "seeds=10000"]
    with background(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        flow_run_id = process.stderr.readline().strip().rpartition("/")[2]
        until(lambda: up.server.percent_done(flow_run_id) > 0)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=180)[1]
    until(lambda: up.server.status(flow_run_id).finished)
    assert up.server.status(flow_run_id).type == "CANCELLED"


def test_a_download_is_retried_and_a_bad_file_is_not(up, tmp_path):
    script = Path(__file__).with_name("flaky_download.py")
    env = os.environ | {
        "QAD_HOME": str(tmp_path),
        "PREFECT_HOME": str(tmp_path),
        "PREFECT_API_URL": up.server.api_url,
        "PREFECT_API_AUTH_STRING": up.login,
        "DO_NOT_TRACK": "1",
    }
    done = subprocess.run([sys.executable, script], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["loaded", "3", "refused", "1"], done.stderr


def test_a_narrow_file_runs_as_it_does_directly(up, qad):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))
    rows.assign(label=rows.a > 1).to_csv("narrow.csv", index=False)
    command = "run", "--data", "narrow.csv", "--label", "label", "--set", "seeds=2", "--json"
    through, direct = qad(*command).json(), qad(*command, "--direct").json()
    assert through["flow_run_id"] and through["results"] == direct["results"]


def test_defaults_that_were_saved_in_the_ui_change_no_command(up, qad):
    deployment = up.server.read_deployment("run")
    saved = {
        "data": "other.csv",
        "label": "y",
        "qubits": 2,
        "seeds": 1,
        "spec": {"quantum.reps": 1},
    }
    up.server.request("PATCH", f"/deployments/{deployment['id']}", {"parameters": saved})
    try:
        summary = qad("run", "demo", "--json").json()
    finally:
        up.server.request("PATCH", f"/deployments/{deployment['id']}", {"parameters": {}})
    assert (summary["data"]["name"], summary["seeds"], summary["simulation"]["qubits"]) == (
        "demo",
        10,
        8,
    )
