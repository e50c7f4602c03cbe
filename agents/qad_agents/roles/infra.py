"""The infra agent: estimate a round, keep it here or ask for a machine, and see that it goes.

Whether a machine is on offer at all follows from the estimate and the user's limits alone. The
model never sees a paper here, and no word of its own reaches the person who approves.
"""

import math
from decimal import Decimal
from typing import Any

from pydantic import create_model

from qad_agents.records import Rental
from qad_agents.turn import Decision, Reason, Turn, one_of
from qad_core.base.errors import QadError
from qad_core.base.text import count, duration

PROMPT = """\
You decide where a round of experiments runs. Choose run_here if it fits the time that is left with
room to spare: that is free. Otherwise choose provision_vm with the cheapest flavor that serves.
A person must approve it, and it is deleted after the round. Give a short reason."""

_OFFERS = 8


def place(turn: Turn) -> str:
    case, wanted = turn.case, turn.case.request.on
    grid = case.planned.grid(case.proposed)
    estimate = turn.call("estimate_cost", **case.planned.job, grid=grid)["local"]
    # Otherwise a trial that does not fit here fails when it runs, and the rest go on.
    if wanted and estimate["seconds"] is None:
        raise QadError(
            f"{estimate['advice']} The confirmation runs here, so {wanted} would not help."
        )
    case.local_seconds = estimate["seconds"] or 0
    case.machine = wanted if wanted in case.hosts else None
    if case.machine:
        turn.say(f"Run on {wanted}, as asked.")
        return "experiment"
    if not wanted and case.local_seconds <= turn.limits.local_seconds:
        return _stay(turn, "so renting makes no sense")
    if not turn.session.machines:
        return _stay(turn, "and without `qad up` there are no machines")
    if case.rental:
        return _stay(turn, "and a search asks for one machine at most")
    hours = math.ceil(turn.seconds_left / 3600)
    return _ask(turn, wanted, hours) if wanted else _choose(turn, hours)


def arrive(turn: Turn) -> str:
    """Read the person's answer, and wait for the machine if it was yes."""
    rental = turn.case.rental
    assert rental is not None
    machine = turn.call("wait_active", machine=rental.machine, wait_seconds=0)
    if machine["state"] == "awaiting_approval":  # Resumed by hand, which approves nothing.
        turn.case.usage.tool_calls -= 1  # It is part of the same wait.
        return "suspend"
    while machine["state"] == "starting":
        machine = turn.poll("wait_active", machine=rental.machine)
    if machine["state"] == "active":
        turn.case.machine = rental.machine
        turn.say(f"{rental.machine} is approved and active, so the round runs there.")
        return "experiment"
    turn.record("note", f"{rental.machine}: {machine['state']}. {machine['detail']}".strip())
    return _stay(turn, f"and the machine is {machine['state']}")


def check_machine(turn: Turn) -> None:
    """A search that was killed during its round may find that the machine has gone meanwhile."""
    case = turn.case
    if case.rental and case.machine == case.rental.machine:
        state = turn.call("wait_active", machine=case.machine, wait_seconds=0)["state"]
        if state != "active":
            turn.say(f"{case.machine} is {state}. Carry on locally, with any results it sent home.")
            case.machine = None


def release(turn: Turn) -> str:
    """The approval covers deletion after the run. After a failure, a person must be asked."""
    case, rental = turn.case, turn.case.rental
    if rental and not rental.over:
        rental.over = True
        try:
            machine = turn.call("wait_active", machine=rental.machine, wait_seconds=0)
            case.usage.dollars_spent = Decimal(machine["cost"] or 0)
            if machine["state"] in ("starting", "active", "unreachable"):
                purpose = f"The agents' search {case.id} has no more use for it."
                asked = turn.call("teardown_vm", machine=rental.machine, purpose=purpose)
                turn.say(f"{rental.machine} is still billed. To delete it: {asked['next_step']}")
            elif machine["cost"] is not None:
                turn.say(f"{rental.machine} is {machine['state']}, and cost ${machine['cost']}.")
        except QadError as error:
            turn.record("note", f"{rental.machine} may be billed until its lease ends. {error}")
    return "close" if case.stopped else "evaluator"


def _stay(turn: Turn, why: str, reason: str = "", records: str = "") -> str:
    cost = f"The kernels take about {duration(max(turn.case.local_seconds, 0.001))} here"
    if turn.case.local_seconds > turn.seconds_left:
        raise QadError(f"{cost}, which is more than is left of --max-seconds, {why}.")
    turn.say(f"Carry on locally. {cost}, {why}.", reason, records)
    return "experiment"


def _choose(turn: Turn, hours: int) -> str:
    try:
        listed = turn.call("list_options", prices=True)["hourly_prices"]
    except QadError as error:
        turn.record("note", str(error))
        return _stay(turn, "and there are no prices")
    prices = sorted((Decimal(hourly) * hours, flavor) for flavor, hourly in listed.items())
    offers = {flavor: total for total, flavor in prices[:_OFFERS] if total <= turn.limits.dollars}
    if not offers:
        return _stay(turn, "and no machine is within --max-dollars")
    flavor, reason, records = next(iter(offers)), "", ""
    if turn.session.model:
        records = "\n".join(
            [
                f"The round takes at least {turn.case.local_seconds:.0f} s here.",
                f"{turn.seconds_left:.0f} s are left for {count(_rounds_left(turn), 'round')}.",
                *(f"{name}: at most ${total:.2f}" for name, total in offers.items()),
            ]
        )
        actions = one_of(["run_here", "provision_vm"])
        fields: dict[str, Any] = {"reason": Reason, "action": actions, "flavor": one_of(offers)}
        form = create_model("Place", __base__=Decision, **fields)
        chosen = turn.decide(PROMPT, records, form).model_dump()
        flavor, reason = chosen["flavor"], chosen["reason"]
        if chosen["action"] == "run_here":
            return _stay(turn, "and the model chose no machine", reason, records)
    try:
        return _ask(turn, flavor, hours, reason, records)
    except QadError as error:
        turn.record("note", str(error))
        return _stay(turn, "and the machine cannot be had")


def _ask(turn: Turn, flavor: str, hours: int, reason: str = "", records: str = "") -> str:
    case = turn.case
    total = Decimal(turn.call("estimate_cost", flavor=flavor, hours=hours)["quote"]["total"])
    if total > Decimal(str(turn.limits.dollars)):
        raise QadError(f"{flavor} costs ${total}, and --max-dollars is {turn.limits.dollars:g}.")
    purpose = (
        f"A round of the agents' search {case.id}, whose kernels take about "
        f"{duration(case.local_seconds)} locally."
    )
    asked = turn.call(
        "provision_vm", flavor=flavor, hours=hours, purpose=purpose, delete_after_run=True
    )
    case.rental = Rental(machine=asked["machine"], approval_id=asked["approval_id"])
    case.usage.dollars_asked = Decimal(asked["quote"]["total"])
    turn.say(f"{asked['question']} {asked['next_step']}", reason, records)
    return "suspend"


def _rounds_left(turn: Turn) -> int:
    return turn.case.planned.rounds - turn.case.usage.rounds
