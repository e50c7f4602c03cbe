"""The gate on a real `qad up`, with the fake provider and a real sshd."""

import json
import os
import re
import subprocess
import threading
from decimal import Decimal
from pathlib import Path
from signal import SIGKILL, SIGSTOP

import psutil
import pytest
import requests

from qad_core.base.errors import QadError
from qad_core.runs.store import find_flow_run
from qad_flows.machines import service
from qad_infra import approvals, keys, leases, machines
from qad_infra.ledger import transaction
from qad_infra.records import clock, now
from tests.flows.test_ui import expect, page  # noqa: F401
from tests.infra.fixtures import PASSPHRASE, age, configure, is_gone, rent, use_provider
from tests.infra.provider import CREATE, KEY, KEYPAIRS, SEARCH, Provider
from tests.processes import signal_all

SMALL = {"seeds": 2, "quantum": {"qubits": 2, "scorers": ["knn"]}, "baselines": ["knn"]}


def state(up, request):
    return up.server.request("GET", f"/flow_runs/{request.flow_run_id}")["state"]["name"]


def has_form(up, request):
    path = f"/flow_runs/{request.flow_run_id}/input/filter"
    return len(up.server.request("POST", path, {"prefix": "suspended", "limit": 2})) >= 2


def resume(up, request, answer):
    path = f"/flow_runs/{request.flow_run_id}/resume"
    return up.server.request("POST", path, {"run_input": answer})["status"]


def outcomes(up, machine):
    wanted = {"resource": {"id": [f"qad.machine.{machine}"]}}
    found = up.server.request("POST", "/events/filter", {"filter": wanted})["events"]
    return {event["event"] for event in found}


def assert_no_secret(up, *folders, texts=()):
    """Prefect's database holds its logs, artifacts, events, parameters and inputs."""
    private_key = keys.private_key_file().read_text().splitlines()[2]
    files = [up.home / "up.log", *(up.home / "prefect").glob("prefect.db*")]
    files += [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    for name, content in [(path, path.read_bytes()) for path in files] + [
        (text, text.encode()) for text in texts
    ]:
        for secret in (PASSPHRASE, KEY, private_key, up.login.partition(":")[2]):
            assert secret.encode() not in content, name


def test_a_sweep_rents_a_machine_after_approval_in_the_ui(
    up,
    cloud,
    page,  # noqa: F811
    program,
    background,
    until,
    tmp_path,
):
    (tmp_path / "spec.yaml").write_text(json.dumps(SMALL))
    command = [program("qad"), "sweep", "spec.yaml", "--grid", "quantum.reps=1,2", "--json"]
    command += ["--on", "n3-A100x2", "--hours", "1.5"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def waiting():
        with transaction() as ledger:
            return ledger.approvals()

    with background(command, cwd=tmp_path, **pipes) as sweep:
        (request,) = until(waiting)
        until(lambda: has_form(up, request))
        assert state(up, request) == "Suspended"
        page.goto(up.server.page(request.flow_run_id))
        page.get_by_role("button", name="Open menu").click()
        page.get_by_role("menuitem", name="Resume").click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("($0.01 + 2 × $1.35) × 1.5 h = $4.065")
        field = dialog.locator("input[type=password]")
        field.fill("not the passphrase")
        dialog.get_by_role("button", name="Resume").click()
        expect(page.get_by_text(re.compile("Wrong passphrase")).first).to_be_visible()
        assert cloud.created == []
        field.fill(PASSPHRASE)
        dialog.get_by_role("button", name="Resume").click()
        out, err = sweep.communicate(timeout=300)
    assert sweep.returncode == 0, err
    summary = json.loads(out)
    assert len(summary["cells"]) == 2 and summary["verdict"]
    assert Path(summary["folder"]).parent == tmp_path / "runs"
    assert (cloud.created, cloud.names()) == ([request.machine], [])
    budget = machines.overview().budget
    assert budget.reserved == 0 < budget.spent < Decimal("4.065")
    until(lambda: approvals.read(request.id).announced)
    assert_no_secret(up, tmp_path, texts=[out, err])


def test_what_is_not_an_approval_creates_nothing(up, cloud, until):
    rejected, expired, cancelled = requests_ = [service.provision_vm("n3-A100x1") for _ in range(3)]
    with pytest.raises(QadError, match="left under the cap"):
        service.provision_vm("n3-A100x1", 8)
    too_dear = up.server.start("provision", {"flavor": "n3-A100x1", "hours": 8})
    until(lambda: all(has_form(up, request) for request in requests_))

    answer = {"request": rejected.approval_id, "decision": "approve", "passphrase": PASSPHRASE}
    assert resume(up, expired, answer) == "REJECT"  # It was written for another request.
    for bare in (None, {}, answer | {"passphrase": ""}, answer | {"passphrase": None}):
        assert resume(up, rejected, bare) == "REJECT"
    url = f"{up.server.api_url}/flow_runs/{rejected.flow_run_id}/resume"
    with requests.Session() as session:
        session.trust_env = False
        assert session.post(url, json={"run_input": answer}).status_code == 401
    # Prefect's API can restart a flow run in other ways than a resume, and it then asks again.
    up.server.set_state(rejected.flow_run_id, "SCHEDULED")
    until(lambda: state(up, rejected) == "Suspended")
    assert approvals.read(rejected.approval_id).state == "pending"

    resume(up, rejected, {"request": rejected.approval_id, "decision": "reject"})
    approvals.update(expired.approval_id, expires_at=now())
    up.server.cancel(cancelled.flow_run_id)
    for request, outcome in zip(requests_, ["rejected", "expired", "refused"], strict=True):
        until(lambda r=request: outcomes(up, r.machine))
        assert outcomes(up, request.machine) == {f"qad.provision.{outcome}"}
        assert service.wait_active(request.machine).state == outcome
        assert resume(up, request, answer | {"request": request.approval_id}) == "REJECT"
    with pytest.raises(QadError, match="left under the cap"):
        up.server.wait(too_dear)
    assert CREATE not in cloud.calls
    assert_no_secret(up)


def test_of_two_requests_that_pass_the_cap_together_one_is_granted(up, cloud, until, tmp_path):
    cloud.faults[CREATE] = [429, "lost"]
    pair = [service.provision_vm("n3-A100x1", 4) for _ in range(2)]
    for request in pair:
        approvals.approve(request.approval_id, PASSPHRASE)
    found = {(machine := service.wait_active(r.machine, 180)).state: machine for r in pair}
    assert found.keys() == {"active", "refused"}
    name = found["active"].name
    assert cloud.created == [name] and machines.overview().budget.reserved == Decimal("5.44")
    assert service.ssh_run(name, "echo hello").stdout == "hello\n"

    job = service.start_on_machine(name, SMALL, out=tmp_path)
    teardown = service.teardown_vm(name)
    up.server.wait(job)
    assert find_flow_run(job, tmp_path).summary().seeds == 2
    until(lambda: state(up, teardown) == "Suspended")
    assert cloud.names() == [name]
    approvals.approve(teardown.approval_id, PASSPHRASE)
    until(lambda: len(outcomes(up, name)) == 2)
    assert outcomes(up, name) == {"qad.provision.active", "qad.teardown.deleted"}
    assert cloud.names() == []
    results = [each.model_dump_json() for each in (*pair, *found.values(), teardown)]
    assert_no_secret(up, tmp_path, texts=results)


def test_killing_everything_loses_and_doubles_no_machine(start_up, qad_home, vm, stand_in, until):
    """One request is killed at the gate, one before its create call, and one after it."""
    table = stand_in("unused", "") / "table"
    before_create, after_create, killed = threading.Event(), threading.Event(), threading.Event()

    def hang_before(_):
        before_create.set()
        killed.wait(300)

    def hang_after(take_effect):
        take_effect()
        after_create.set()
        killed.wait(300)

    with Provider() as cloud:
        use_provider(cloud, vm)
        configure(reaper="cron", hyperstack_timeout=120)
        overdue = rent()
        approvals.update(approvals.id_in(overdue), announced=True)  # It has no flow run.
        cloud.faults[SEARCH] = [lambda _: killed.wait(300)] * 9  # or the reaper could find `late`
        with start_up(qad_home, "--port", 0) as up:
            at_gate, early, late = (service.provision_vm("n3-A100x1") for _ in range(3))
            cloud.faults[CREATE] = [hang_after]
            approvals.approve(late.approval_id, PASSPHRASE)
            until(after_create.is_set)
            cloud.faults[KEYPAIRS] = [hang_before]
            approvals.approve(early.approval_id, PASSPHRASE)
            until(before_create.is_set)
            until(lambda: has_form(up, at_gate))
            worker = psutil.Process(up.process.pid)
            signal_all([worker, *worker.children(recursive=True)], SIGSTOP, SIGKILL)
            cloud.faults.clear()
            killed.set()
        states = [lease.state for lease in machines.overview().leases]
        assert states == ["running", "creating", "reserved"]
        assert cloud.created == [overdue, late.machine] and "qad-reap" in table.read_text()

        age(overdue, hours=2)
        approvals.approve(at_gate.approval_id, PASSPHRASE)
        names = sorted(request.machine for request in (at_gate, early, late))
        with start_up(qad_home, "--port", 0) as up:
            until(lambda: all(state(up, each) == "Active" for each in (at_gate, early, late)))
            until(lambda: re.search(rf"{overdue} .* is gone.* overrun", up.log))
        assert sorted(cloud.names()) == sorted(cloud.created[1:]) == names
        farewell = up.log.partition("still billed")[2]
        assert all(name in farewell for name in names) and "cron timer" in farewell
        assert_no_secret(up)


@pytest.mark.parametrize("stop", ["cancel", "delete"])
def test_a_machine_whose_boot_is_cancelled_is_deleted(up, cloud, until, stop):
    cloud.boots_to = "BUILD"
    request = service.provision_vm("n3-A100x1")
    assert "if its start is cancelled or its set-up fails" in request.question
    approvals.update(request.approval_id, state="approved")
    until(lambda: [machine["status"] for machine in cloud.machines.values()] == ["BUILD"])
    if stop == "cancel":
        up.server.cancel(request.flow_run_id)
        until(lambda: "is gone" in up.server.status(request.flow_run_id).message)
        # Prefect's runner can end the run once more, after qad has described the machine.
        up.server.set_state(request.flow_run_id, "CANCELLED", "Cancelled again.", force=True)
        until(lambda: "is gone" in up.server.status(request.flow_run_id).message)
        assert up.server.status(request.flow_run_id).type == "CANCELLED"
    else:
        up.server.request("DELETE", f"/flow_runs/{request.flow_run_id}")
    until(lambda: machines.overview().budget.reserved == 0)
    assert (cloud.created, cloud.names()) == ([request.machine], [])


def test_approvals_pass_the_work_that_waits_and_flow_runs_stay_true(up, cloud, until, tmp_path):
    def message(request):
        return up.server.status(request.flow_run_id).message

    os.mkfifo(tmp_path / "model")  # Opening it waits for ever, and takes no CPU.
    endless = {"model": tmp_path / "model", "file": "rows.csv"}
    work = [up.server.start("score", endless) for _ in range(7)]
    try:
        until(lambda: all(up.server.status(each).type == "RUNNING" for each in work[:5]))
        rental = service.provision_vm("n3-A100x1")
        approvals.update(rental.approval_id, state="approved")
        until(lambda: state(up, rental) == "Active")
        ends = clock(leases.read(rental.machine).ends_at)
        assert all(fact in message(rental) for fact in ("127.0.0.1", "$1.36 an hour", ends))

        cloud.refuses_deletion = "A snapshot is in progress"
        teardown = service.teardown_vm(rental.machine)
        approvals.update(teardown.approval_id, state="approved")
        until(lambda: "A snapshot is in progress" in message(rental))
        cloud.refuses_deletion = None
        until(lambda: state(up, rental) == state(up, teardown) == "Deleted")
        assert "Booked: $0.0" in message(rental) == message(teardown)

        # This is how a run goes on once its device jobs are approved.
        up.server.set_state(work[6], "SCHEDULED", name="Resuming", force=True)
        until(lambda: up.server.status(work[6]).type == "RUNNING")
        assert up.server.status(work[5]).type == "SCHEDULED"
        family = psutil.Process(up.process.pid).children(recursive=True)
    finally:
        for flow_run_id in work:
            up.server.request("DELETE", f"/flow_runs/{flow_run_id}")
    until(lambda: sum(is_gone(process.pid) for process in family) >= 6)
