"""Delete machines whose lease is over, and compare the ledger with the provider."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from qad_core.base.errors import QadError
from qad_infra import leases, timer
from qad_infra.hyperstack import Hyperstack
from qad_infra.ledger import LedgerError, reading, transaction
from qad_infra.records import Lease, LedgerRecord
from qad_infra.settings import load_settings


class Reaping(LedgerRecord):
    closed: list[Lease]
    open: list[Lease]
    problems: list[str]

    def news(self) -> list[str]:
        return [*map(Lease.describe, self.closed), *self.problems]

    def lines(self) -> list[str]:
        return [*map(Lease.describe, self.open), *self.news()]


def reap() -> Reaping:
    """Settle every open lease. It needs neither the settings nor a ledger that can be written,
    so a fault in those cannot keep a machine running."""
    with reading() as ledger:
        names = [lease.name for lease in ledger.open_leases()]
        approved = {
            each.machine: each.id
            for each in ledger.approvals()
            if (each.action, each.state) == ("teardown", "approved")
        }
    with ThreadPoolExecutor(max(1, len(names))) as pool:  # A slow deletion must not delay another.
        problems = list(filter(None, pool.map(_settle, names, map(approved.get, names))))
    with suppress(LedgerError):  # The timer then stays, which is safe.
        leases.disarm_if_idle()
    settled = [leases.read(name) for name in names]
    return Reaping(
        closed=[lease for lease in settled if lease.state == "closed"],
        open=[lease for lease in settled if lease.state != "closed"],
        problems=problems,
    )


def _settle(name: str, approved_teardown: str | None) -> str | None:
    try:
        if approved_teardown:
            leases.carry_out(approved_teardown)
        elif leases.read(name).due or leases.refresh(name)[0].due:
            leases.delete(name, leases.LEASE_ENDED)
    except (QadError, OSError) as error:
        return f"{name} may still be billed. {error}"
    if (lease := leases.read(name)).state == "deleting":
        return f"{name} may still be billed. {lease.refusal or 'It is not gone yet.'}"
    return None


def reconcile() -> Reaping:
    """Reap, after looking at the provider for machines that no open lease accounts for."""
    problems = []
    for step in (_find_strays, _rearm):
        try:
            problems += step()
        except (QadError, OSError) as error:
            problems.append(f"The ledger may differ from what the provider has. {error}")
    reaping = reap()
    return reaping.model_copy(update={"problems": reaping.problems + problems})


def _find_strays() -> list[str]:
    settings = load_settings()
    if settings.hyperstack_api_key is None:
        return []
    provider, problems = Hyperstack.from_settings(settings), []
    for instance in provider.search("qad-"):
        with reading() as ledger:
            known = ledger.lease(instance.name)
        if known is None:
            problems.append(
                f"Hyperstack has a machine {instance.name!r} (id {instance.id}) that this ledger "
                "does not hold. qad leaves it alone; unless it is another user's, delete it in "
                "the provider's console."
            )
        elif known.state == "closed" and provider.get(instance.id):  # Not deleted just now.
            leases.attach(instance.name, instance, provider)
    return problems


def _rearm() -> list[str]:
    setting = load_settings().reaper
    with transaction() as ledger:
        if ledger.open_leases():
            timer.arm(ledger, setting)
    return []
