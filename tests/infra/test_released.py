"""The ledger, a waiting note and a device plan that version 0.1.0 stored."""

import json
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import pytest

from qad_agents.waking import waiting_agents
from qad_core.devices.tasks import digest
from qad_core.noise.source import OverlapRequest
from qad_core.quantum.maps import feature_circuit
from qad_flows.waker import Waker
from qad_infra import approvals, leases, machines, reaper
from qad_infra.devices import plans
from qad_infra.devices.jobs import DeviceWork
from qad_infra.ledger import transaction
from qad_infra.records import now
from qad_infra.settings import load_settings, state_folder
from tests.infra.fixtures import age, use_provider

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(autouse=True)
def _released_ledger(provider):
    shutil.copy(RELEASED / "ledger/ledger.sqlite", state_folder())
    use_provider(provider)


def test_the_ledger_opens_whole():
    with closing(sqlite3.connect(state_folder() / "ledger.sqlite")) as database:
        rows = database.execute("SELECT kind, value FROM entries ORDER BY rowid").fetchall()
    with transaction() as ledger:
        read = {
            "approval": ledger.approvals(),
            "lease": ledger.leases(),
            "device job": ledger.device_jobs(),
        }
        assert ledger.budget(Decimal(10)).spent == Decimal("0.6803")
    assert list(map(len, read.values())) == [5, 2, 1]
    for kind, records in read.items():
        stored = [json.loads(value) for of, value in rows if of == kind]
        for fields, record in zip(stored, records, strict=True):
            assert record.model_dump(mode="json", include=set(fields)) == fields


def test_its_running_machine_keeps_its_data_and_its_account_until_the_lease_ends(provider):
    with transaction() as ledger:
        (lease,) = ledger.open_leases()
        ledger.save_lease(lease, started_at=now())
    provider.machines[lease.instance_id] = {
        "id": lease.instance_id,
        "name": lease.name,
        "status": "ACTIVE",
    }
    leases.withdraw(approvals.id_in(lease.name), "Cancelled.")
    assert [each.state for each in reaper.reap().open] == ["running"]
    assert machines._rented_host(lease, load_settings()).user == "ubuntu"
    age(lease.name, hours=2)
    assert len(reaper.reap().closed) == 1 and provider.names() == []


def test_its_waiting_agents_are_resumed(qad_home):
    (note,) = shutil.copytree(RELEASED / "ledger/waiting", qad_home / "agents/waiting").iterdir()
    flow_run, resumed = {"state_type": "PAUSED"}, []
    server = SimpleNamespace(
        flow_runs=lambda **_: [flow_run],
        request=lambda *_: {"events": []},
        set_state=lambda *change, **_: resumed.append(change),
    )
    waker = Waker(server, [waiting_agents])
    for _ in range(2):
        waker()
    assert resumed == [(json.loads(note.read_text())["flow_run_id"], "SCHEDULED")]
    flow_run["state_type"] = "COMPLETED"
    waker()
    assert not note.exists()


def test_the_device_plan_opens_whole_and_its_results_are_not_paid_for_again():
    pytest.importorskip("qiskit")
    shutil.copytree(RELEASED / "device-plan", state_folder() / "devices")
    expected = json.loads((RELEASED / "device-plan/expected.json").read_text())
    rows = np.array(expected["rows"])
    request = OverlapRequest(feature_circuit("dense", 2, reps=1), rows[:2], rows[2:], (1,), 400, 0)
    work = DeviceWork("ibm_fake_manila", {digest(request): request})
    stored = json.loads((RELEASED / "device-plan" / work.key / "plan.json").read_text())
    assert plans.load(work.key).model_dump(mode="json") == stored
    assert work.ask(str(uuid4())) is None
    assert work.collect().measure(request).tolist() == expected["measured"]
