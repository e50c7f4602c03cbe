"""Device jobs through the ledger and the runtime's real client. No socket can be opened."""

import socket
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import numpy as np
import pytest

pytest.importorskip("qiskit_ibm_runtime")
pytest.importorskip("qiskit_aer")

from qiskit_ibm_runtime import qiskit_runtime_service
from qiskit_ibm_runtime.accounts.account import Account
from qiskit_ibm_runtime.api.exceptions import RequestsApiError

from qad_core.base.errors import QadError
from qad_core.devices.backends import expectations
from qad_core.devices.calibration import Calibration
from qad_core.devices.snapshots import snapshot
from qad_core.devices.tasks import Expectations, digest
from qad_core.noise.source import OverlapRequest
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.maps import feature_circuit
from qad_infra import approvals
from qad_infra.devices import accounts, device_budget, jobs, plans
from qad_infra.devices.jobs import DeviceWork
from qad_infra.ledger import transaction
from qad_infra.remote.job import prepare
from qad_infra.settings import settings_file
from tests.infra.devices.ibm import BILLED, CRN, DEVICE, TOKEN, Api, Killed
from tests.infra.fixtures import configure, set_passphrase

SHOTS = 400
CIRCUIT = feature_circuit("dense", 3, reps=1)
ROWS = np.random.default_rng(0).uniform(-1.5, 1.5, (3, 3))
REQUEST = OverlapRequest(CIRCUIT, ROWS[:2], ROWS[2:], (1, 3), SHOTS, 0)  # 2 × 6 circuits
EXACT = circuit_gram(CIRCUIT, ROWS, ROWS, "auto", "float64")[REQUEST.pairs()]


@pytest.fixture(autouse=True)
def ibm(qad_home, monkeypatch):
    def no_network(*_, **__):
        raise Killed("The test tried to use the network.")

    api = Api()
    monkeypatch.setattr(socket, "getaddrinfo", no_network)
    monkeypatch.setattr(socket.socket, "connect", no_network)
    monkeypatch.setattr(qiskit_runtime_service, "RuntimeClient", lambda _: api)
    monkeypatch.setattr(Account, "list_instances", lambda _: [{"crn": CRN, "name": "lab"}])
    monkeypatch.setattr(accounts.IbmAccount, "settle_seconds", 0)
    monkeypatch.setattr(jobs, "POLL_SECONDS", (0, 0))
    monkeypatch.setattr(plans, "MAX_EXECUTIONS", 5 * SHOTS)  # REQUEST then takes three jobs.
    accounts._logged_in.cache_clear()
    configure(ibm_token=TOKEN, ibm_instance=CRN, device_seconds_cap=100)
    set_passphrase()
    return api


def work(*tasks, device=DEVICE):
    return DeviceWork(
        device, {digest(task): task for task in tasks or [REQUEST]}, say=lambda _: None
    )


def paid(some):
    asked = some.ask(str(uuid4()))
    approvals.update(asked.id, state="approved")
    return some.use(asked.id)


def end(approval):
    """What the flow does when it ends."""
    device_budget.release(approval.id)
    approvals.update(approval.id, announced=True)


def budget():
    with transaction() as ledger:
        found = device_budget.budget(ledger)
    return found.spent, found.reserved


def assert_is_the_kernel(executor):
    np.testing.assert_allclose(executor.measure(REQUEST), [EXACT, EXACT], atol=0.1)


def test_what_is_approved_is_what_is_sent_and_it_is_sent_once(ibm):
    observables = Expectations(CIRCUIT, ROWS, ["ZII", "XIY", "IZZ"], shots=1000)
    some = work(REQUEST, observables)
    asked = some.ask(str(uuid4()))
    assert "18 circuits on 3 qubits, with 10,800 shots" in asked.question
    assert some.use(asked.id).state == "pending"
    with pytest.raises(QadError, match="gave no results"):
        some.collect()
    assert ibm.jobs == {} and budget() == (0, 0)

    approvals.update(asked.id, state="approved")
    with pytest.raises(QadError, match="no longer what was approved"):
        work().use(asked.id)
    some.use(asked.id)
    assert budget() == (0, asked.device_quote.limit_seconds)
    executor = some.collect()
    assert_is_the_kernel(executor)
    (found,) = expectations([observables], "ibm", DEVICE, executor=executor)
    np.testing.assert_allclose(found.values, expectations([observables])[0].values, atol=0.15)

    sent = [ibm.program(job_id) for job_id in ibm.jobs]
    executions = [each.shots * sum(item.size() for item in each.items) for each in sent]
    assert max(executions) <= plans.MAX_EXECUTIONS and sum(executions) == 10_800
    limits = sum(job["max_execution_time"] for job in ibm.jobs.values())
    assert limits == asked.device_quote.limit_seconds
    target = snapshot("fake_manila").target
    for circuit in (item.circuit for each in sent for item in each.items):
        for step in (step for step in circuit.data if step.name != "barrier"):
            where = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
            assert target.instruction_supported(step.name, where)
    assert executor.facts["job_ids"] == list(ibm.jobs) and found.job_ids == ("job3", "job4", "job5")
    assert budget() == (executor.facts["seconds"], 0) == (6 * BILLED, 0)

    again = work(observables, REQUEST)
    assert again.ask(str(uuid4())) is None and again.use(asked.id).state == "used"
    assert again.collect().name == executor.name and len(ibm.jobs) == 6
    with pytest.raises(QadError, match="other circuits"):
        executor.measure(OverlapRequest(**vars(REQUEST) | {"seed": 1}))


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_run_killed_while_submitting_pays_once(ibm, when, monkeypatch):
    ibm.faults = [(None, None), (when, Killed())]
    paid(work())
    with pytest.raises(Killed):
        work().collect()
    if when == "after":  # IBM's list may lag.
        ibm.hidden_for = 2
        monkeypatch.setattr(accounts.IbmAccount, "settle_seconds", 60)
    assert_is_the_kernel(work().collect())
    assert len(ibm.jobs) == 3 and budget() == (3 * BILLED, 0)


@pytest.mark.parametrize(("when", "rest"), [("before", (1, 2)), ("after", (2,))])
def test_after_an_error_only_the_rest_is_asked_for(ibm, when, rest):
    ibm.faults = [(None, None), (when, RequestsApiError(f"No reply for {TOKEN}", 400))]
    first = paid(work())
    with pytest.raises(QadError, match=r"cannot submit a job.*No reply for …"):
        work().collect()
    end(first)
    assert paid(work()).device_quote.jobs == rest
    assert_is_the_kernel(work().collect())
    assert len(ibm.jobs) == 3


def test_a_failed_job_is_billed_and_never_repeated_unasked(ibm, monkeypatch):
    def time_passes(_):
        for job in ibm.jobs.values():
            job["state"] = {"status": "Completed"}
        ibm.jobs["job1"]["state"] = {
            "status": "Cancelled",
            "reason": "Too long",
            "reasonCode": 1305,
        }

    ibm.status, ibm.usage = "Queued", "pending"
    monkeypatch.setattr(jobs.time, "sleep", time_passes)
    first = paid(work())
    for _ in range(2):
        with pytest.raises(QadError, match=r"1 of 3 jobs.*job1.*maximum execution time"):
            work().collect()
    assert len(ibm.jobs) == 3 and budget() == (0, first.device_quote.limit_seconds)
    ibm.status, ibm.usage = "Completed", "complete"
    assert paid(work()).device_quote.jobs == (1,)
    assert_is_the_kernel(work().collect())
    assert budget() == (4 * BILLED, 0)


def test_cancelling_and_forgetting(ibm, qad):
    ibm.status, ibm.faults = "Queued", [(None, None), ("after", Killed())]
    first = paid(work())
    with pytest.raises(Killed):
        work().collect()
    assert "has not ended" in qad("devices", "--forget", first.id).err
    listed = qad("devices", "--cancel", first.id, "--json").json()
    assert [job["state"]["status"] for job in ibm.jobs.values()] == ["Cancelled"] * 2
    assert [job["state"] for job in listed["jobs"]] == ["closed"] * 3
    assert budget() == (2 * BILLED, 0)

    ibm.status = "Completed"
    second = paid(work())
    name = work().collect().name
    next(plans.folder_of(work().key).glob("*.npz")).unlink()
    assert work().collect().name == name and len(ibm.jobs) == 5
    assert "15 s are spent" in qad("devices", "--forget", second.id).out
    assert paid(work()).device_quote.jobs == (0, 1, 2)
    assert work().collect().name != name


def test_the_cap_is_checked_before_asking_and_before_spending(ibm):
    other = OverlapRequest(**vars(REQUEST) | {"seed": 1})
    asked = [work(task).ask(str(uuid4())) for task in (REQUEST, other)]
    configure(device_seconds_cap=asked[0].device_quote.limit_seconds + 1)
    for each in asked:
        approvals.update(each.id, state="approved")
    work().use(asked[0].id)
    for attempt in (lambda: work(other).use(asked[1].id), lambda: work(other).ask(str(uuid4()))):
        with pytest.raises(QadError, match=r"12 circuits.*1 s are left.*QAD_DEVICE_SECONDS_CAP"):
            attempt()
    paid(work(device="ibm_fake_manila"))
    assert budget() == (0, asked[0].device_quote.limit_seconds) and ibm.jobs == {}


def test_the_runtimes_fake_differs_from_the_calibration_only_by_its_shots(monkeypatch):
    monkeypatch.setattr(plans, "MAX_EXECUTIONS", 10**7)
    request = OverlapRequest(**vars(REQUEST) | {"shots": 5000})
    paid(some := work(request, device="ibm_fake_manila"))
    chances = Calibration("fake_manila").measure(OverlapRequest(**vars(REQUEST) | {"shots": None}))
    spread = np.sqrt(chances * (1 - chances) / request.shots)
    assert (np.abs(some.collect().measure(request) - chances) < 5.5 * spread).all()
    assert (np.abs(EXACT - chances) > 20 * spread).any()


def test_any_tolerance_is_read_from_the_same_shots(ibm):
    paid(work())
    tolerant = replace(REQUEST, bit_flips=1)
    work().collect()
    assert work(tolerant).ask(str(uuid4())) is None
    executor = work(tolerant).collect()
    account = accounts.account_for(DEVICE)
    ones = np.vstack([bits.bitcount() for job_id in ibm.jobs for bits in account.bits(job_id)])
    shares = (ones.reshape(2, 6, SHOTS, 1) <= np.arange(4)).mean(axis=2)
    np.testing.assert_array_equal(executor.measure(tolerant), shares[..., 1])
    np.testing.assert_array_equal(executor.measure(REQUEST), shares[..., 0])
    np.testing.assert_allclose(executor.self_matches(tolerant), shares[0, 3:5, :2].mean(axis=0))
    assert (shares[..., 1] > shares[..., 0]).any()

    # Results of format 1, and then one job that was collected later.
    for path in sorted(plans.folder_of(work().key).glob("*.npz"))[:-1]:
        with np.load(path) as arrays:
            all_zeros = [each[:, :1] for each in arrays.values()]
        np.savez(path, *all_zeros)
    np.testing.assert_array_equal(work().collect().measure(REQUEST), shares[..., 0])
    np.testing.assert_array_equal(work(tolerant).collect().measure(tolerant), shares[..., 1])
    assert len(ibm.jobs) == 3


def test_an_old_reservation_sends_nothing(ibm, monkeypatch):
    paid(work())
    monkeypatch.setattr(jobs, "RESERVED_FOR", timedelta(0))
    with pytest.raises(QadError, match="never sent"):
        work().collect()
    assert ibm.jobs == {} and budget() == (0, 0)


def test_no_machine_is_rented_for_a_paid_device(tmp_path):
    with pytest.raises(QadError, match="leave out --on"):
        prepare({"quantum": {"device": DEVICE, "shots": 100}}, None, tmp_path)


def test_the_least_busy_device_is_named_in_the_question():
    assert f"Run on {DEVICE}:" in work(device="ibm_least_busy").ask(str(uuid4())).question


def test_jobs_stay_within_each_of_ibms_limits(monkeypatch):
    monkeypatch.setattr(plans, "MAX_EXECUTIONS", 10**7)
    rows, backend = np.zeros((500, 3)), snapshot("fake_manila")

    def plan(shots, scale):
        request = OverlapRequest(CIRCUIT, rows, rows[:1], (scale,), shots, 0)
        found = plans.make("key", {"task": request}, backend)
        assert sum(job.circuits for job in found.jobs) == len(request.pairs()[0])
        assert max(job.limit_seconds for job in found.jobs) <= 3 * 3600
        return found.jobs[0], found.programs(request)[0].to_qiskit(5)

    assert plan(1000, 1)[0].circuits == 10_000
    job, circuit = plan(10, 25)
    weights = {"rz": 1, "sx": 2, "x": 2, "cx": 5, "measure": 10, "barrier": 0}
    busiest = max(
        50 + sum(weights[step.name] for step in circuit.data if qubit in step.qubits)
        for qubit in circuit.qubits
    )
    assert job.circuits == 26_800_000 // busiest
    job, _ = plan(10_000, 101)
    assert job.circuits < 1000 and job.limit_seconds >= 2 * job.seconds > 3 * 3500
    with pytest.raises(QadError, match="1 to 10,000,000 shots"):
        plan(10**7 + 1, 1)


@pytest.mark.parametrize(
    ("settings", "device", "message"),
    [
        ({}, DEVICE, "QAD_IBM_TOKEN is not set.*machines.env.*ibm_fake_manila"),
        ({"ibm_token": TOKEN}, DEVICE, "QAD_IBM_INSTANCE is not set"),
        ({"ibm_token": TOKEN, "ibm_instance": CRN + "x"}, DEVICE, "cannot log in.*have access"),
        ({"ibm_token": TOKEN, "ibm_instance": CRN}, "ibm_nowhere", "cannot find ibm_nowhere"),
        ({"ibm_token": TOKEN, "ibm_instance": CRN}, DEVICE, "cap of 0 s"),
    ],
)
def test_nobody_is_asked_for_what_cannot_run(settings, device, message):
    settings_file().unlink()
    configure(**settings)
    with pytest.raises(QadError, match=message):
        work(device=device).ask(str(uuid4()))
    with transaction() as ledger:
        assert ledger.approvals() == []
