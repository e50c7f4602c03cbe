"""Delete machines whose lease is over, and compare the ledger with the provider."""

from concurrent.futures import ThreadPoolExecutor

from qad_core.base.errors import QadError
from qad_infra import leases, timer
from qad_infra.hyperstack import Hyperstack
from qad_infra.ledger import transaction
from qad_infra.records import Lease, LedgerRecord, clock, dollars, now
from qad_infra.settings import load_settings


class Reaping(LedgerRecord):
    closed: list[Lease]
    open: list[Lease]
    problems: list[str]

    def news(self) -> list[str]:
        return [*map(describe, self.closed), *self.problems]

    def lines(self) -> list[str]:
        return [*map(describe, self.open), *self.news()]


def describe(lease: Lease) -> str:
    machine = f"{lease.name} ({lease.quote.flavor})"
    if lease.state == "closed":
        overrun = f", {dollars(lease.overrun)} of it overrun" if lease.overrun else ""
        return f"{machine} is gone. {lease.note} Booked: {dollars(lease.cost)}{overrun}."
    return (
        f"{machine} is {lease.state} at {dollars(lease.quote.hourly)} an hour; its lease ends at "
        f"{clock(lease.ends_at)}. {lease.note}"
    ).strip()


def reap() -> Reaping:
    """Settle every open lease. It reads no settings, so a slip in them cannot keep a machine."""
    with transaction() as ledger:
        names = [lease.name for lease in ledger.open_leases()]
    with ThreadPoolExecutor(16) as pool:  # A slow deletion must not delay another.
        problems = [problem for problem in pool.map(_settle, names) if problem]
    leases.disarm_if_idle()
    settled = [leases.read(name) for name in names]
    return Reaping(
        closed=[lease for lease in settled if lease.state == "closed"],
        open=[lease for lease in settled if lease.state != "closed"],
        problems=problems,
    )


def _settle(name: str) -> str | None:
    try:
        lease, _ = leases.refresh(name)
        if lease.state == "running" and now() >= lease.ends_at:
            lease = leases.delete(name, "Its lease ended.")
        elif lease.state == "deleting":
            lease = leases.delete(name)
    except (QadError, OSError) as error:
        return f"{name} may still be billed. {error}"
    return f"{name} is still billed: it is not gone yet." if lease.state == "deleting" else None


def reconcile() -> Reaping:
    """Reap, after looking at the provider for machines that no open lease accounts for."""
    problems = []
    for step in (_find_strays, _rearm):
        try:
            problems += step()
        except QadError as error:
            problems.append(f"The ledger may be out of step with the provider. {error}")
    reaping = reap()
    return reaping.model_copy(update={"problems": reaping.problems + problems})


def _find_strays() -> list[str]:
    settings = load_settings()
    if settings.hyperstack_api_key is None:
        return []
    provider, problems = Hyperstack.from_settings(settings), []
    for instance in provider.search("qad-"):
        with transaction() as ledger:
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
