"""The one ledger of approvals, leases and device jobs. A transaction is on disk when it ends."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from decimal import Decimal
from typing import Any

from qad_core.base.errors import QadError
from qad_core.devices.names import is_fake
from qad_infra.records import Approval, Budget, DeviceBudget, DeviceJob, Lease, dollars, now
from qad_infra.settings import settings_file, state_folder

FORMAT_VERSION = "1"


class LedgerError(QadError):
    """The ledger cannot be read or written, as on a full disk."""


class Ledger:
    """A view inside one transaction, which no other process can interleave with."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @property
    def id(self) -> str:
        """A random name for this ledger, which also starts the name of each of its machines."""
        return self.fact("id") or ""

    def fact(self, name: str) -> str | None:
        return self._get("fact", name)

    def set_fact(self, name: str, value: str) -> None:
        self._put("fact", name, value)

    def approvals(self) -> list[Approval]:
        return [_as_of_now(Approval.model_validate_json(text)) for text in self._all("approval")]

    def approval(self, approval_id: str) -> Approval | None:
        text = self._get("approval", approval_id)
        return None if text is None else _as_of_now(Approval.model_validate_json(text))

    def leases(self) -> list[Lease]:
        return [Lease.model_validate_json(text) for text in self._all("lease")]

    def open_leases(self) -> list[Lease]:
        return [lease for lease in self.leases() if lease.state != "closed"]

    def lease(self, name: str) -> Lease | None:
        text = self._get("lease", name)
        return None if text is None else Lease.model_validate_json(text)

    def save_approval(self, approval: Approval, **changes: Any) -> Approval:
        approval = approval.model_copy(update=changes)
        self._put("approval", approval.id, approval.model_dump_json())
        return approval

    def save_lease(self, lease: Lease, **changes: Any) -> Lease:
        lease = lease.model_copy(update=changes)
        self._put("lease", lease.name, lease.model_dump_json())
        return lease

    def budget(self, cap: Decimal) -> Budget:
        spent = reserved = Decimal(0)
        for lease in self.leases():
            if lease.state == "closed":
                spent += lease.cost
            else:
                reserved += max(lease.quote.total, lease.accrued)
        left = max(Decimal(0), cap - spent - reserved)
        return Budget(cap=cap, spent=spent, reserved=reserved, left=left)

    def device_jobs(self, plan: str | None = None) -> list[DeviceJob]:
        jobs = map(DeviceJob.model_validate_json, self._all("device job"))
        return [job for job in jobs if plan in (None, job.plan)]

    def save_device_job(self, job: DeviceJob, **changes: Any) -> DeviceJob:
        job = job.model_copy(update=changes)
        self._put("device job", job.tag, job.model_dump_json())
        return job

    def device_budget(self, cap: float, fake: bool = False) -> DeviceBudget:
        """Fakes have an account of their own, so trying the steps uses up no real seconds."""
        jobs = [job for job in self.device_jobs() if is_fake(job.device) == fake]
        spent = sum(job.seconds or 0 for job in jobs)
        reserved = sum(job.limit_seconds for job in jobs if job.seconds is None)
        return DeviceBudget(
            cap=cap, spent=spent, reserved=reserved, left=max(0, cap - spent - reserved)
        )

    def _get(self, kind: str, name: str) -> str | None:
        query = "SELECT value FROM entries WHERE kind = ? AND name = ?"
        row = self._database.execute(query, (kind, name)).fetchone()
        return row[0] if row else None

    def _all(self, kind: str) -> list[str]:
        query = "SELECT value FROM entries WHERE kind = ? ORDER BY rowid"
        return [value for (value,) in self._database.execute(query, (kind,))]

    def _put(self, kind: str, name: str, value: str) -> None:
        self._database.execute(
            "INSERT INTO entries VALUES (?, ?, ?) "
            "ON CONFLICT (kind, name) DO UPDATE SET value = excluded.value",
            (kind, name, value),
        )


def transaction() -> AbstractContextManager[Ledger]:
    """Hold the ledger. An error inside the block undoes its changes."""
    return _opened(to_write=True)


def reading() -> AbstractContextManager[Ledger]:
    """Read the ledger, also while it cannot be written or another process holds it."""
    return _opened(to_write=False)


@contextmanager
def _opened(to_write: bool) -> Iterator[Ledger]:
    path = state_folder() / "ledger.sqlite"
    to_write = to_write or not path.exists() or not path.stat().st_size
    try:
        with closing(sqlite3.connect(path, timeout=120, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")
            database.execute(
                "CREATE TABLE IF NOT EXISTS entries "
                "(kind TEXT, name TEXT, value TEXT, PRIMARY KEY (kind, name))"
            )
            ledger = Ledger(database)
            version = ledger.fact("format_version")
            if version is None and to_write:
                ledger.set_fact("format_version", FORMAT_VERSION)
                ledger.set_fact("id", secrets.token_hex(3))
            elif version not in (None, FORMAT_VERSION):
                raise QadError(
                    f"{path} has format version {version}, and this qad reads {FORMAT_VERSION}."
                )
            yield ledger
            database.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        raise LedgerError(
            f"Cannot use the ledger {path}: {error}. Nothing is rented without it; check the "
            "provider's console for machines that still run."
        ) from error


def over_cap(total: Decimal, budget: Budget) -> str | None:
    """Say why `total` cannot be spent, if it cannot."""
    if total <= budget.left and budget.left > 0:
        return None
    return (
        f"{dollars(total)} is more than the {dollars(budget.left)} left under the cap of "
        f"{dollars(budget.cap)}. The user can raise QAD_SPEND_CAP in {settings_file()}."
    )


def _as_of_now(approval: Approval) -> Approval:
    if approval.is_open and now() >= approval.expires_at:
        return approval.model_copy(update={"state": "expired"})
    return approval
