"""The tools on a real `qad up`, with the fake provider and a real sshd."""

import json

import pytest

from qad_core import run
from qad_infra import approvals
from tests.flows.machines.conftest import _no_real_account, cloud, vm  # noqa: F401
from tests.infra.fixtures import PASSPHRASE
from tests.infra.provider import KEY


@pytest.fixture(scope="module")
def served(connect, shared_up):
    with connect("stdio", home=shared_up.home) as session:
        yield session


def test_work_goes_through_the_deployments(served, up, small):
    assert served("list_options")["prefect_up"]
    endless = served("run_pipeline", spec={"seeds": 10_000}, wait_seconds=0)
    assert served("cancel_run", run_id=endless["run_id"])["state"] in ("running", "cancelled")
    assert served("get_run", run_id=endless["run_id"], wait_seconds=300)["state"] == "cancelled"

    first_id = served("run_pipeline", spec=small, wait_seconds=0)["run_id"]
    answer = served("get_run", run_id=first_id, wait_seconds=300)
    assert answer["verdict"] == run(small, out=None).verdict.model_dump(mode="json")
    assert up.server.status(answer["flow_run_id"]).type == "COMPLETED"
    listed = {line["run_id"]: line["state"] for line in served("list_runs")["runs"]}
    assert listed == {endless["run_id"]: "cancelled", answer["run_id"]: "completed"}
    assert "no search 'absent'" in served.error(
        "confirm_search", search_id="absent", wait_seconds=300
    )


def test_a_machine_waits_for_a_person_and_then_takes_a_trial(served, cloud, small):  # noqa: F811
    assert "cap" in served.error("provision_vm", flavor="n3-A100x1", hours=100)
    request = served("provision_vm", flavor="n3-A100x1", hours=0.5)
    machine = request["machine"]
    assert served("wait_active", machine=machine, wait_seconds=0)["state"] == "awaiting_approval"
    assert "not active" in served.error("run_pipeline", machine=machine)
    assert cloud.created == []

    approvals.approve(request["approval_id"], PASSPHRASE)
    active = served("wait_active", machine=machine, wait_seconds=300)
    command = served("ssh_run", machine=machine, command="echo out; exit 3")
    assert (active["state"], command["exit_code"], command["stdout"]) == ("active", 3, "out\n")
    trial = served("run_pipeline", spec=small, machine=machine, search_id="far")
    assert (trial["n_cells"], trial["verdict"], trial["search_id"]) == (1, None, "far")

    teardown = served("teardown_vm", machine=machine)
    assert served("list_options")["machines"] == [machine]
    assert len(cloud.created) == 1
    approvals.reject(teardown["approval_id"])
    assert KEY not in json.dumps([request, active, command, trial, teardown])
