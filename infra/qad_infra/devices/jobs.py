"""Device jobs from approval to results. Each step can be repeated, and none pays twice.

IBM has no idempotency key. So a job is written to the ledger, with a tag, before it is sent, and
one whose id was never stored is looked for by that tag. One process at a time works on a plan.
"""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from qad_core.base.errors import QadError
from qad_core.base.files import atomic_file
from qad_core.devices.names import is_fake
from qad_core.devices.programs import DeviceProgram, assemble
from qad_core.devices.tasks import Collected, TaskResult
from qad_core.devices.transpiling import count_two_qubit
from qad_core.noise.source import OverlapRequest
from qad_infra import approvals
from qad_infra.devices import plans
from qad_infra.devices.accounts import Account, account_for
from qad_infra.devices.device_budget import RESERVED_FOR, check_cap, release, save, settle_usage
from qad_infra.devices.plans import DevicePlan, Piece, Tasks
from qad_infra.ledger import transaction
from qad_infra.records import Approval, DeviceJob, DeviceQuote, now

POLL_SECONDS = 0.5, 30.0  # at first, and at most


class DeviceWork:
    """All that one run asks of one device. The same tasks always lead to the same jobs."""

    def __init__(self, device: str, tasks: Tasks, say: Callable[[str], None] = print) -> None:
        self._device, self._tasks, self._say = device.lower(), tasks, say
        self.key = plans.key_of(self._device, tasks)
        self._programs: dict[str, list[DeviceProgram]] = {}

    def ask(self, flow_run_id: str, purpose: str = "") -> Approval | None:
        """Ask for the jobs that nobody has paid for, if there are any and the cap allows them."""
        with self._alone():
            self._resolve()
            quote = self._quote()
            if quote is None:
                return None
            self._account  # noqa: B018  # Nobody is asked to approve what could not be sent.
            settle_usage(is_fake(self._device))
            with transaction() as ledger:
                check_cap(ledger, quote)
            return approvals.ask_device(flow_run_id, quote, purpose)

    def use(self, approval_id: str) -> Approval:
        """Spend an approval, check the cap and reserve the seconds, all or none."""
        with self._alone(), transaction() as ledger:
            approval = approvals.find(ledger, approval_id)
            if approval.state not in ("approved", "used"):
                return approval
            if (asked := approval.device_quote) is None or asked.plan != self.key:
                raise QadError("The work is no longer what was approved: its spec or data changed.")
            if approval.state == "used":
                return approval
            plan = plans.load(self.key)
            taken = {job.position for job in ledger.device_jobs(self.key) if job.state != "closed"}
            wanted = [position for position in asked.jobs if position not in taken]
            check_cap(ledger, plan.quote(wanted))
            for position in wanted:
                job = DeviceJob(
                    tag=f"qad-{ledger.id}-{approval.id}-{position}",
                    plan=self.key,
                    position=position,
                    device=plan.device,
                    approval_id=approval.id,
                    reserved_at=now(),
                    limit_seconds=plan.jobs[position].limit_seconds,
                )
                ledger.save_device_job(job)
            return ledger.save_approval(approval, state="used")

    def collect(self) -> Collected:
        """Send what is reserved, wait for all that was sent, and return the results."""
        with self._alone():
            plan = plans.load(self.key)
            try:
                self._resolve()
                for job in self._jobs("reserved"):
                    self._submit(plan, job)
                self._wait(plan)
            except QadError as error:
                raise QadError(
                    f"{error} Jobs that were sent go on, and the same command collects them."
                ) from error
            return self._results(plan)

    @property
    def _account(self) -> Account:
        return account_for(self._device)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with FileLock(plans.folder_of(self.key) / "lock"):
            yield

    def _jobs(self, *states: str) -> list[DeviceJob]:
        with transaction() as ledger:
            return [job for job in ledger.device_jobs(self.key) if job.state in states]

    def _quote(self) -> DeviceQuote | None:
        with transaction() as ledger:
            taken = {job.position for job in ledger.device_jobs(self.key) if job.state != "closed"}
            asked = [each.device_quote for each in ledger.approvals() if each.is_open]
        if taken or any(quote and quote.plan == self.key for quote in asked):
            plan = plans.load(self.key)
        else:
            width = max(task.circuit.n_qubits for task in self._tasks.values())
            plan = plans.make(self.key, self._tasks, self._account.backend(self._device, width))
            plans.save(plan)
        missing = [position for position in range(len(plan.jobs)) if position not in taken]
        return plan.quote(missing) if missing else None

    def _resolve(self) -> None:
        """Settle each job whose sender stopped before it had stored an id."""
        for job in self._jobs("submitting"):
            self._say(f"Looking for the job tagged {job.tag}, which may have been sent.")
            deadline, pauses = time.monotonic() + self._account.settle_seconds, _pauses()
            while not (job_id := self._account.find(job.tag)) and time.monotonic() < deadline:
                time.sleep(next(pauses))
            save(job, state="submitted" if job_id else "reserved", job_id=job_id)
        for job in self._jobs("reserved"):
            if approvals.read(job.approval_id).announced or now() - job.reserved_at > RESERVED_FOR:
                release(job.approval_id)
        for job in self._jobs("done"):
            if not _results_file(job).exists():  # IBM still has them.
                save(job, state="submitted")

    def _submit(self, plan: DevicePlan, job: DeviceJob) -> None:
        planned, account = plan.jobs[job.position], self._account
        pubs = [
            (program.to_qiskit(plan.width), program.angles(piece.start, piece.stop))
            for piece, program in self._pieces(plan, job)
        ]
        with transaction() as ledger:
            if job not in ledger.device_jobs(self.key):  # It was withdrawn meanwhile.
                return
            job = ledger.save_device_job(job, state="submitting")
        job_id = account.submit(plan.device, pubs, planned.shots, job.tag, job.limit_seconds)
        save(job, state="submitted", job_id=job_id)
        self._say(f"Sent job {job.position + 1} of {len(plan.jobs)} to {plan.device}: {job_id}")

    def _wait(self, plan: DevicePlan) -> None:
        pauses = _pauses()
        while waiting := self._jobs("submitted"):
            if not any([self._fetch(plan, job) for job in waiting]):  # noqa: C419
                time.sleep(next(pauses))

    def _fetch(self, plan: DevicePlan, job: DeviceJob) -> bool:
        progress = self._account.progress(job.job_id or "")
        if progress.state == "failed":
            save(job, state="closed", seconds=progress.seconds, note=progress.reason)
        elif progress.state == "done":
            self._download(plan, job)
            save(job, state="done", seconds=progress.seconds)
            self._say(f"Collected job {job.position + 1} of {len(plan.jobs)}.")
        return progress.state != "waiting"

    def _download(self, plan: DevicePlan, job: DeviceJob) -> None:
        parts = zip(self._pieces(plan, job), self._account.bits(job.job_id or ""), strict=True)
        with atomic_file(_results_file(job)) as temporary:
            np.savez_compressed(temporary, *(program.read(bits) for (_, program), bits in parts))

    def _stored(self, plan: DevicePlan, job: DeviceJob) -> list[Any]:
        """Return what each of a job's pieces has read.

        Of an overlap, format 1 kept only the share of all zeros. For a tolerance, the job's shots
        are fetched again, which costs nothing.
        """
        with np.load(_results_file(job)) as arrays:
            stored = list(arrays.values())
        for number, piece in enumerate(plan.jobs[job.position].pieces):
            if not isinstance(task := self._tasks[piece.task], OverlapRequest):
                continue
            if stored[number].shape[1] <= task.bit_flips:
                self._download(plan, job)
                return self._stored(plan, job)
            if not task.bit_flips:  # Its other pieces may be in format 1.
                stored[number] = stored[number][:, :1]
        return stored

    def _results(self, plan: DevicePlan) -> Collected:
        done = sorted(self._jobs("done"), key=lambda job: job.position)
        if lacking := len(plan.jobs) - len(done):
            have = {job.position for job in done}
            last = [job for job in self._jobs("closed") if job.position not in have][-1:]
            cause = "".join(f" {job.job_id or job.tag}: {job.note}" for job in last)
            raise QadError(
                f"{lacking} of {len(plan.jobs)} jobs on {plan.device} gave no results.{cause} The "
                "others are kept, and the same command asks for the rest alone."
            )
        parts: dict[str, dict[int, list[Any]]] = {name: {} for name in self._tasks}
        ids: dict[str, dict[str, None]] = {name: {} for name in self._tasks}
        for job in done:
            pieces = plan.jobs[job.position].pieces
            for piece, read in zip(pieces, self._stored(plan, job), strict=True):
                parts[piece.task].setdefault(piece.program, []).append(read)
                ids[piece.task][job.job_id or ""] = None
        results = {
            name: TaskResult(
                assemble(task, [np.vstack(own) for own in parts[name].values()]),
                count_two_qubit(plan.compiled(task).circuit),
                tuple(ids[name]),
            )
            for name, task in self._tasks.items()
        }
        return Collected(_name(plan, done), _facts(plan, done), results)

    def _pieces(self, plan: DevicePlan, job: DeviceJob) -> Iterator[tuple[Piece, DeviceProgram]]:
        for piece in plan.jobs[job.position].pieces:
            if piece.task not in self._programs:
                self._programs[piece.task] = plan.programs(self._tasks[piece.task])
            yield piece, self._programs[piece.task][piece.program]


def _name(plan: DevicePlan, done: Sequence[DeviceJob]) -> str:
    ids = hashlib.sha256(repr([job.job_id for job in done]).encode()).hexdigest()
    return f"{plan.device} ({ids[:12]})"


def _facts(plan: DevicePlan, done: Sequence[DeviceJob]) -> dict[str, Any]:
    whole, billed = plan.quote(range(len(plan.jobs))), [job.seconds for job in done]
    return whole.model_dump(include={"device", "circuits", "shots", "two_qubit_gates"}) | {
        "qubits": sorted({qubit for placed in plan.placed.values() for qubit in placed.qubits}),
        "job_ids": [job.job_id for job in done],
        "requests": sorted({job.approval_id for job in done}),
        "sent": min(job.reserved_at for job in done).isoformat(timespec="seconds"),
        "seconds": None if None in billed else sum(filter(None, billed)),
    }


def _results_file(job: DeviceJob) -> Path:
    return plans.folder_of(job.plan) / f"{job.tag}.npz"


def _pauses() -> Iterator[float]:
    pause, most = POLL_SECONDS
    while True:
        yield pause
        pause = min(1.5 * pause, most)
