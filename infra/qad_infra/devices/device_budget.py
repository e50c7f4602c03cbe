"""Device seconds in the ledger: the cap, what is released, and what IBM has billed."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from qad_core.base.errors import QadError
from qad_core.devices.names import is_fake
from qad_infra import approvals
from qad_infra.devices.accounts import account_for
from qad_infra.ledger import Ledger, transaction
from qad_infra.records import DeviceBudget, DeviceJob, DeviceQuote, now
from qad_infra.settings import load_settings, settings_file

# An approval that a killed run had not acted on by then must be given again.
RESERVED_FOR = timedelta(hours=6)


def budget(ledger: Ledger, fake: bool = False) -> DeviceBudget:
    return ledger.device_budget(load_settings().device_seconds_cap, fake)


def check_cap(ledger: Ledger, quote: DeviceQuote) -> None:
    found = budget(ledger, is_fake(quote.device))
    if quote.limit_seconds > found.left:
        raise QadError(
            f"This takes {quote.formula} on {quote.device}, and {found.left:,.0f} s are left under "
            f"the cap of {found.cap:,.0f} s. Use fewer rows, seeds or shots. The user can raise "
            f"QAD_DEVICE_SECONDS_CAP in {settings_file()}."
        )


def save(job: DeviceJob, **changes: Any) -> DeviceJob:
    with transaction() as ledger:
        return ledger.save_device_job(job, **changes)


def release(approval_id: str) -> None:
    """Free the seconds of a request's jobs that were never sent."""
    with transaction() as ledger:
        for job in ledger.device_jobs():
            if (job.approval_id, job.state) == (approval_id, "reserved"):
                ledger.save_device_job(job, state="closed", seconds=0.0, note="It was never sent.")


def settle_usage(fake: bool) -> None:
    """Book the jobs whose usage has become known. Until then, each holds its whole limit."""
    with transaction() as ledger:
        jobs = [job for job in ledger.device_jobs() if job.seconds is None and job.job_id]
    for job in jobs:
        if is_fake(job.device) != fake:
            continue
        with suppress(QadError):  # One of another account, say, stays reserved.
            seconds = account_for(job.device).progress(job.job_id or "").seconds
            with transaction() as ledger:
                if job in ledger.device_jobs(job.plan):
                    ledger.save_device_job(job, seconds=seconds)


def cancel(approval_id: str) -> None:
    """Stop a request's jobs that have not ended. Those that have keep their results."""
    release(approval_id)
    for job in _jobs_of(approval_id):
        if job.state not in ("submitting", "submitted"):
            continue
        account = account_for(job.device)
        job_id = job.job_id or account.find(job.tag)
        if job_id and account.progress(job_id).state == "waiting":
            account.cancel(job_id)
            save(job, state="closed", job_id=job_id, note="It was cancelled.")
        elif job_id and not job.job_id:
            save(job, state="submitted", job_id=job_id)
        elif not job_id and now() - job.reserved_at > 2 * RESERVED_FOR:
            save(job, state="closed", seconds=0.0, note="It never arrived.")


def forget(approval_id: str) -> None:
    """Give up the results of a request's work, so that it can be measured anew. Usage stays."""
    plan = _jobs_of(approval_id)[0].plan
    with transaction() as ledger:
        jobs = [job for job in ledger.device_jobs(plan) if job.state != "closed"]
    for job in jobs:
        ended = job.state == "done" or (
            job.job_id and account_for(job.device).progress(job.job_id).state != "waiting"
        )
        if not ended:
            raise QadError(
                f"The job {job.job_id or job.tag} has not ended. The command that sent it "
                f"collects it, and `qad devices --cancel {job.approval_id}` stops it."
            )
    for job in jobs:
        save(job, state="closed", note="Its results were given up.")


def _jobs_of(approval_id: str) -> list[DeviceJob]:
    with transaction() as ledger:
        approvals.find(ledger, approval_id)
        jobs = [job for job in ledger.device_jobs() if job.approval_id == approval_id]
    if not jobs:
        raise QadError(f"Request {approval_id} has no device jobs. `qad devices` lists them.")
    return jobs
