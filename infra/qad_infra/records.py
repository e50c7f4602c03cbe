"""What the ledger holds. Money is in US dollars, as decimals; times are in UTC."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import ROUND_CEILING, Decimal
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from qad_core.base.text import duration
from qad_core.devices.names import is_fake

# The reaper runs once a minute and deletion takes a moment, so both fit inside the paid hours.
REAPING_MARGIN = timedelta(minutes=2)


def now() -> datetime:
    return datetime.now(UTC)


def dollars(amount: Decimal) -> str:
    """Write an amount in cents, or to a hundredth of a cent where it has more digits."""
    return f"${amount:,.4f}".removesuffix("0").removesuffix("0")


def clock(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"


class LedgerRecord(BaseModel):
    model_config = ConfigDict(frozen=True)


class Quote(LedgerRecord):
    """total = (base + gpus × gpu_price) × hours."""

    flavor: str
    region: str
    hours: Decimal
    base: Decimal
    gpus: int
    gpu_price: Decimal
    hourly: Decimal
    total: Decimal
    source: Literal["price book", "settings"]
    in_stock: bool | None = None

    @property
    def formula(self) -> str:
        return (
            f"({dollars(self.base)} + {self.gpus} × {dollars(self.gpu_price)}) × {self.hours:f} h "
            f"= {dollars(self.total)}"
        )


class Budget(LedgerRecord):
    cap: Decimal
    spent: Decimal = Field(description="Booked for machines that are gone.")
    reserved: Decimal = Field(description="Held for machines that exist, or may.")
    left: Decimal


class DeviceQuote(LedgerRecord):
    """The jobs of a plan that nobody has paid for yet."""

    plan: str
    device: str
    jobs: tuple[int, ...] = Field(description="Their positions in the plan.")
    qubits: int
    two_qubit_gates: int = Field(description="In the largest circuit.")
    circuits: int
    shots: int = Field(description="Of all circuits together.")
    seconds: float = Field(description="The estimate.")
    limit_seconds: int = Field(description="Where IBM would stop the jobs. This is reserved.")

    @property
    def formula(self) -> str:
        return (
            f"{self.circuits:,} circuits on {self.qubits} qubits, with {self.shots:,} shots in "
            f"all, for about {duration(self.seconds)} of device time and at most "
            f"{self.limit_seconds:,} s"
        )


class DeviceBudget(LedgerRecord):
    """In seconds of device time."""

    cap: float
    spent: float
    reserved: float = Field(description="Held for jobs whose usage is not known yet.")
    left: float


class DeviceJob(LedgerRecord):
    """One job of a plan. `submitting` is written before IBM is called."""

    tag: str = Field(description="Finds the job at IBM if its id was never stored.")
    plan: str
    position: int
    device: str
    approval_id: str
    state: Literal["reserved", "submitting", "submitted", "done", "closed"] = "reserved"
    reserved_at: datetime
    limit_seconds: int
    job_id: str | None = None
    seconds: float | None = Field(default=None, description="As billed; null until that is known.")
    note: str = ""


class Approval(LedgerRecord):
    """One exact request, which can be carried out once."""

    id: str
    flow_run_id: str
    action: Literal["provision", "teardown", "measure"]
    machine: str = Field(description="Or the quantum device.")
    quote: Quote | None = None
    device_quote: DeviceQuote | None = None
    delete_after_run: bool = False
    purpose: str = ""
    state: Literal["pending", "approved", "used", "rejected", "expired", "refused"] = "pending"
    expires_at: datetime
    note: str = ""
    wrong_answers: int = 0
    announced: bool = Field(default=False, description="Whether its flow has ended.")
    shown: str = Field(default="", description="What its flow run last said about the machine.")

    @property
    def is_open(self) -> bool:
        return self.state in ("pending", "approved")

    @property
    def question(self) -> str:
        if asked := self.device_quote:
            where = "It is a local fake." if is_fake(asked.device) else "The angles go to IBM."
            return f"Run on {asked.device}: {asked.formula}? {where}"
        if self.quote is None:
            return f"Delete {self.machine} now, with all the data on it?"
        quote, early = self.quote, "once a run's results are home, or " * self.delete_after_run
        return (
            f"Rent {quote.flavor} in {quote.region} as {self.machine} for {quote.formula}? "
            f"It is deleted, with its data, {early}when the lease ends; or at once, still empty, "
            "if its start is cancelled or its set-up fails. It gets your Hyperstack key, readable "
            "by root alone, so that it can delete itself."
        )

    def next_step(self, page_of: Callable[[str], str]) -> str:
        return (
            f"A person must answer with `qad approve {self.id}` or `qad reject {self.id}`, or at "
            f"{page_of(self.flow_run_id)}."
        )


class Lease(LedgerRecord):
    """A rented machine. `creating` is written before the provider is called, and only once."""

    name: str
    quote: Quote
    delete_after_run: bool = False
    state: Literal["reserved", "creating", "running", "deleting", "closed"] = "reserved"
    started_at: datetime
    instance_id: int | None = None
    seen: bool = Field(default=False, description="Whether the provider has ever listed it.")
    seen_after: timedelta = Field(default=timedelta(0), description="Its age when last listed.")
    address: str | None = None
    setup: Literal["none", "pending", "done"] = Field(
        default="none", description="When done, it has the account for jobs and deletes itself."
    )
    unused: bool = Field(default=False, description="Whether no job or command has run on it.")
    refusal: str = Field(default="", description="Why the last attempt to delete it failed.")
    closed_at: datetime | None = None
    cost: Decimal = Field(default=Decimal(0), description="Booked when it closes.")
    note: str = ""

    @property
    def paid_time(self) -> timedelta:
        return timedelta(hours=float(self.quote.hours))

    @property
    def ends_at(self) -> datetime:
        return self.started_at + self.paid_time - min(REAPING_MARGIN, self.paid_time / 10)

    @property
    def due(self) -> bool:
        """Whether the machine must be deleted now."""
        return self.state == "deleting" or (self.state != "closed" and now() >= self.ends_at)

    @property
    def accrued(self) -> Decimal:
        """What the machine has cost so far."""
        if self.state == "closed":
            return self.cost
        return Decimal(0) if self.instance_id is None else self.cost_until(now())

    def cost_until(self, moment: datetime) -> Decimal:
        seconds = Decimal(max(0, (moment - self.started_at).total_seconds()))
        return (self.quote.hourly * seconds / 3600).quantize(Decimal("0.0001"), ROUND_CEILING)

    @property
    def overrun(self) -> Decimal:
        return max(Decimal(0), self.accrued - self.quote.total)

    def describe(self) -> str:
        machine = f"{self.name} ({self.quote.flavor})"
        if self.state == "closed":
            overrun = f", {dollars(self.overrun)} of it overrun" if self.overrun else ""
            return f"{machine} is gone. {self.note} Booked: {dollars(self.cost)}{overrun}."
        where = f" at {self.address}" if self.address else ""
        state = "being deleted" if self.state == "deleting" else self.state
        status = (
            f"{machine} is {state}{where}. It costs {dollars(self.quote.hourly)} an hour "
            f"({dollars(self.quote.total)} approved), and its lease ends at {clock(self.ends_at)}."
        )
        return " ".join(filter(None, [status, self.note, self.refusal]))
