"""Machines: on a real `qad up`, with the fake provider and a real sshd."""

import json
import subprocess
from contextlib import ExitStack, suppress
from signal import SIGKILL, SIGSTOP
from types import SimpleNamespace

import psutil
import pytest

from qad_agents.store import Store
from qad_core.base.errors import QadError
from qad_flows.presence import report_link
from qad_infra import approvals, keys, machines
from tests.agents.scripted import SMALL, Scripted
from tests.infra.fixtures import PASSPHRASE, configure, use_provider
from tests.infra.provider import Provider
from tests.processes import signal_all

AS_FLOW = {"flow_run_id": "stands-for-one"}
ONE_TRIAL = {"rounds": 1, "trials_per_round": 1}


def flow_runs(up, name):
    wanted = {"flows": {"name": {"any_": [f"qad-{name}"]}}}
    return up.server.request("POST", "/flow_runs/filter", wanted)


@pytest.fixture(scope="module")
def restarted(start_up, program, background, until, vm, tmp_path_factory):
    """A search that was suspended at the gate when every process of qad was killed."""
    home, work = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("work")
    command = [program("qad"), "agent", "Is quantum better on the demo?", "--policy", "rules"]
    command += ["--on", "n3-A100x1", "--max-rounds", 2, "--trials-per-round", 2]
    command += [word for key in SMALL for word in ("--set", f"{key}={json.dumps(SMALL[key])}")]
    with pytest.MonkeyPatch.context() as patch, Provider() as cloud, ExitStack() as stack:
        patch.setenv("QAD_HOME", str(home))
        use_provider(cloud, vm)
        with (
            start_up(home, "--port", 0) as up,
            background(command, cwd=work, stderr=subprocess.PIPE, text=True) as watcher,
        ):
            said = ""
            while "Suspended" not in said:
                said += (line := watcher.stderr.readline())
                assert line, said
            worker = psutil.Process(up.process.pid)
            until(lambda: flow_runs(up, "provision")[0]["state_type"] == "PAUSED")
            until(lambda: not any(works_for_a_flow(p) for p in worker.children(recursive=True)))
            signal_all([watcher, worker, *worker.children(recursive=True)], SIGSTOP, SIGKILL)
        store = Store(work / "runs", next((work / "runs/.agents").iterdir()).name)
        up = stack.enter_context(start_up(home, "--port", 0))
        yield SimpleNamespace(up=up, cloud=cloud, store=store, said=said)


def works_for_a_flow(process):
    """Flow runs are children of the fork server, and their MCP servers are below them."""
    with suppress(psutil.NoSuchProcess):
        return "forkserver" in " ".join(psutil.Process(process.ppid()).cmdline())


@pytest.fixture
def world(restarted, monkeypatch):
    monkeypatch.setenv("QAD_HOME", str(restarted.up.home))
    return restarted


@pytest.fixture(scope="module")
def search(restarted, open_bench, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QAD_HOME", str(restarted.up.home))
        with open_bench(tmp_path_factory.mktemp("runs")) as bench:
            yield bench


def test_one_approval_after_a_kill_gives_one_machine_experiment_and_teardown(world, qad):
    up, cloud, rental = world.up, world.cloud, world.store.case().rental
    assert f"qad approve {rental.approval_id}" in world.said and cloud.created == []
    approvals.approve(rental.approval_id, PASSPHRASE)
    result = qad("agent", "--resume", world.store.id, "--out", world.store.out)
    answer = world.store.answer()
    assert result.code == 0 and answer.verdict.sentence in result.out

    [flow_run], [experiment] = flow_runs(up, "agent"), flow_runs(up, "on-machine")
    assert flow_run["state_type"] == experiment["state_type"] == "COMPLETED"
    assert (cloud.created, cloud.names()) == ([rental.machine], [])
    [lease] = machines.overview().leases
    assert (lease.state, lease.note) == ("closed", "Its run's results are home.")
    assert len(flow_runs(up, "provision")) == 1 and flow_runs(up, "teardown") == []
    assert [trial.machine for trial in answer.trials] == [rental.machine] * 2 + [None] * 2
    assert 0 < answer.usage.dollars_spent == lease.cost
    wanted = {"flow_run_id": {"any_": [flow_run["id"]]}, "key": {"any_": ["transcript"]}}
    artifacts = up.server.request("POST", "/artifacts/filter", {"artifacts": wanted})
    assert any("is deleted" in each["data"] and "Confirmed" in each["data"] for each in artifacts)
    assert not any('{"' in each["data"] for each in artifacts)
    assert flow_run["name"].startswith("Is quantum better on the demo?")
    assert answer.answer in flow_run["state"]["message"]
    assert report_link(flow_run["id"]).samefile(answer.report)


def test_after_a_rejection_it_carries_on_locally_and_a_bare_resume_approves_nothing(world, search):
    before = list(world.cloud.created)
    place = {"reason": "It is long.", "action": "provision_vm", "flavor": "n3-A100x1"}
    with Scripted(Place=place) as model:
        limits = ONE_TRIAL | {"local_seconds": 0, "dollars": 2}
        case = search.start(llm_url=model.url, limits=limits, **AS_FLOW)
        assert search.resume(**AS_FLOW).folder is None
        approvals.reject(case.rental.approval_id)
        case = search.resume(**AS_FLOW)
    [offers] = [body["messages"][1]["content"] for body in model.asked("Place")]
    assert "n3-A100x1" in offers and "n3-A100x2" not in offers and "cpu" not in offers
    assert case.folder and case.trials[0].machine is None and world.cloud.created == before
    assert any("Carry on locally" in e.text and "rejected" in e.text for e in case.transcript)
    assert search.tools().count("provision_vm") == 1


def test_after_a_rejection_it_stops_if_the_work_is_too_long_for_here(world, search):
    spec = {"seeds": 10_000, "quantum": {"qubits": 16, "feature_map": "zz"}}
    case = search.start(policy="rules", spec=spec, limits=ONE_TRIAL | {"seconds": 900}, **AS_FLOW)
    approvals.reject(case.rental.approval_id)
    with pytest.raises(QadError, match=r"no verdict.*more than is left.*machine is rejected"):
        search.resume(**AS_FLOW)


def test_a_machine_beyond_the_money_limit_is_not_asked_for(world, search):
    with pytest.raises(QadError, match="--max-dollars is 1"):
        search.start(policy="rules", on="n3-A100x1", limits={"dollars": 1}, **AS_FLOW)
    assert "provision_vm" not in search.tools()


def test_the_users_own_host_needs_no_approval(world, search, sshd):
    sshd.authorise(keys.public_key())
    configure(hosts={"lab": sshd.host()})
    answer = search(policy="rules", on="lab", limits=ONE_TRIAL, **AS_FLOW)
    assert answer.trials[0].machine == "lab" and "provision_vm" not in search.tools()


def test_a_machine_whose_run_fails_is_put_up_for_teardown(world, search, vm, until):
    vm.fake("jobs-fail")
    rental = search.start(policy="rules", on="n3-A100x1", limits=ONE_TRIAL, **AS_FLOW).rental
    approvals.approve(rental.approval_id, PASSPHRASE)
    with pytest.raises(QadError, match="no verdict"):
        search.resume(**AS_FLOW)
    assert search.tools()[-1] == "teardown_vm"
    assert f"{rental.machine} is still billed" in search.store.case().transcript[-1].text
    until(lambda: flow_runs(world.up, "teardown")[0]["state_type"] == "PAUSED")
    assert rental.machine in world.cloud.names()
