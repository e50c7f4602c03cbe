"""A paid device through the gate of a real `qad up`, ending on the runtime's fake back end."""

import io
import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

pytest.importorskip("qiskit_ibm_runtime")
pytest.importorskip("qiskit_aer")

from qad_core.base.errors import QadError
from qad_core.runs.store import find_flow_run
from qad_infra import approvals
from qad_infra.ledger import transaction
from qad_infra.settings import state_folder
from tests.infra.fixtures import PASSPHRASE
from tests.mcp_server.conftest import connect, noisy_env  # noqa: F401

QUANTUM = {"qubits": 2, "scorers": ["knn"], "shots": 500, "device": "ibm_fake_manila"}
SPEC = {
    "seeds": 2,
    "data": {"n_train": 6, "n_val": 6, "n_test": 6, "anomaly_rate": 0.34},
    "quantum": QUANTUM,
    "baselines": ["knn"],
}


def fake_jobs():
    return [path.parent.name for path in state_folder("devices", "fake").glob("*/job.json")]


def holder_of_the_plan(up):
    def holds_it(process):
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # An earlier one may be ending.
            return any(file.path.startswith(folder) for file in process.open_files())

    folder = str(state_folder("devices"))
    (holder,) = filter(holds_it, psutil.Process(up.process.pid).children(recursive=True))
    return holder


def test_a_run_killed_between_submitting_and_storing_pays_once(
    up,
    device_cap,
    connect,  # noqa: F811
    qad,
    until,
    monkeypatch,
):
    Path("spec.yaml").write_text(json.dumps(SPEC))
    refusal = qad("run", "spec.yaml", "--direct")
    assert refusal.code == 2 and "420 circuits × 250 shots, about 39 s" in refusal.err

    with connect("stdio", home=up.home) as call:
        waiting = call("run_pipeline", spec=SPEC)
    assert waiting["state"] == "awaiting_approval"
    assert "420 circuits on 2 qubits, with 105,000 shots in all" in waiting["detail"]
    (request,) = qad("approvals", "--json").json()
    flow_run_id = request["flow_run_id"]
    resumed = up.server.request("POST", f"/flow_runs/{flow_run_id}/resume", {"run_input": {}})
    assert resumed["status"] == "REJECT" and fake_jobs() == []

    def killed_before_storing_the_id():
        # While this holds the ledger, the flow can send its job but cannot write down the id.
        with transaction() as ledger:
            states = [job.state for job in ledger.device_jobs()]
            if states in ([], ["reserved"]):
                return False
            assert states == ["submitting"]
            until(fake_jobs)
            holder_of_the_plan(up).kill()
            return True

    monkeypatch.setattr(sys, "stdin", io.StringIO(PASSPHRASE))
    assert qad("approve", request["id"]).code == 0
    until(killed_before_storing_the_id)
    until(lambda: up.server.status(flow_run_id).type == "COMPLETED")

    saved = find_flow_run(flow_run_id, call.workspace / "runs")
    facts = json.loads((saved.folder / "manifest.json").read_text())["device"]
    assert facts["job_ids"] == fake_jobs() and len(fake_jobs()) == 1
    assert facts["seconds"] == pytest.approx(2 + 0.00035 * 105_000)
    assert approvals.read(request["id"]).announced

    again = qad("run", "spec.yaml", "--json").json()
    assert again["results"] == saved.summary().model_dump(mode="json")["results"]
    assert len(qad("approvals", "--all", "--json").json()) == len(fake_jobs()) == 1


def test_a_rejected_run_sends_nothing(up, device_cap, qad, until):
    before = fake_jobs()
    flow_run_id = up.server.start("run", {"spec": SPEC})
    until(lambda: "qad approve" in up.server.status(flow_run_id).message)
    assert qad("reject", approvals.id_in(flow_run_id)).code == 0
    with pytest.raises(QadError, match="was rejected"):
        up.server.wait(flow_run_id)
    assert fake_jobs() == before and qad("devices", "--json").json()["jobs"] == []
