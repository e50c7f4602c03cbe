"""Random sequences of approvals, cancellations, kills, provider faults and a full disk.

Before and after each call to the provider, another step may come between, or the process may be
killed. It may also be killed at each write to the ledger.
"""

import random
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pytest

from qad_core.base.errors import QadError
from qad_infra import approvals, leases, machines, reaper
from qad_infra.hyperstack import Hyperstack
from qad_infra.ledger import Ledger, reading, transaction
from qad_infra.records import now
from tests.infra.fixtures import age, ask, configure, full_disk
from tests.infra.provider import CREATE, DELETE, GET, SEARCH


class KilledHere(BaseException):
    pass


class World:
    def __init__(self, provider, seed):
        self.provider, self.draw = provider, random.Random(seed)
        self.requests = [ask(hours=self.draw.randint(1, 2)) for _ in range(8)]
        self.approved, self.may_go, self.must_go, self.used = set(), set(), set(), set()
        self.depth = 0

    def open_lease(self):
        with reading() as ledger:
            return self.draw.choice(ledger.open_leases() or [None])

    def pick(self, state):
        """Return a request that is likely to be in this state."""
        with reading() as ledger:
            found = [each for each in ledger.approvals() if each.state == state]
        return self.draw.choice(found * 10 + self.requests)

    def approve(self):
        request = self.pick("pending")
        with transaction() as ledger:
            ledger.save_approval(
                approvals.check_pending(ledger.approval(request.id)), state="approved"
            )
        (self.approved if request.quote else self.may_go).add(request.machine)

    def carry_out(self):
        leases.carry_out(self.pick(self.draw.choice(["approved", "approved", "used"])).id)

    def cancel(self):
        request = self.draw.choice([each for each in self.requests if each.quote])
        if request.machine not in self.used:
            self.may_go.add(request.machine)
        if leases.withdraw(request.id, "Cancelled.").state == "used":
            self.must_go |= {request.machine} - self.used

    def use(self):
        if lease := self.open_lease():
            leases.mark_used(lease.name)
            self.used.add(lease.name)

    def ask_to_delete(self):
        if lease := self.open_lease():
            self.requests.append(approvals.ask_teardown(f"{self.draw.getrandbits(64):016x}", lease))

    def reap(self):
        self.draw.choice([reaper.reap, reaper.reconcile])()

    def fault(self):
        call = self.draw.choice([CREATE, CREATE, GET, SEARCH, DELETE])
        fault = self.draw.choice([400, 429, 500, "lost", "late 500"])
        self.provider.faults[call] += [fault] * self.draw.choice([1, 1, 8])

    def step(self):
        steps = self.approve, self.carry_out, self.cancel, self.use, self.ask_to_delete
        (step,) = self.draw.choices([*steps, self.reap, self.fault], [6, 7, 1.5, 2, 1, 2, 2])
        self.depth += 1
        with suppress(QadError, OSError, KilledHere):
            step()
        self.depth -= 1

    def maybe_kill(self):
        if self.depth and self.draw.random() < 0.03:
            raise KilledHere

    def between_calls(self):
        if self.depth == 1 and self.draw.random() < 0.1:
            self.step()
        self.maybe_kill()

    def billed(self):
        return {m["name"] for m in self.provider.machines.values() if m["status"] != "DELETING"}

    def check(self):
        created, held = self.provider.created, machines.overview()
        assert set(created) <= self.approved and len(created) == len(set(created))
        assert self.billed() <= {lease.name for lease in held.leases if lease.state != "closed"}
        over = {lease.name for lease in held.leases if now() >= lease.ends_at}
        assert set(created) - self.billed() <= over | self.may_go
        assert sum(x.quote.total for x in held.leases if x.state != "closed") <= held.budget.cap
        return over

    def check_after_reaping(self):
        """Once the provider answers, one round of the timer leaves nothing that must go."""
        self.provider.faults.clear()
        for machine in self.provider.machines.values():  # A machine being created refuses to go.
            machine["status"] = machine["status"].replace("CREATING", "BUILD")
        reaper.reap()
        assert not self.billed() & (self.check() | self.must_go)

    def run(self):
        for _ in range(40):
            if self.draw.random() < 0.1 and (lease := self.open_lease()):
                age(lease.name, minutes=self.draw.choice([20, 70, 130]))
            with full_disk() if self.draw.random() < 0.2 else nullcontext():
                self.step()
                self.check()
                if self.draw.random() < 0.1:
                    self.check_after_reaping()
        for lease in machines.overview().leases:
            age(lease.name, hours=2)
        with full_disk() if self.draw.random() < 0.5 else nullcontext():
            self.check_after_reaping()
            assert not self.billed()
        assert reaper.reap().open == []
        costs = {lease.name: lease.cost for lease in machines.overview().leases}
        assert {name for name, cost in costs.items() if cost} == set(self.provider.created)


@pytest.mark.parametrize("seed", range(1, 9))
def test_no_machine_is_unapproved_doubled_or_alive_past_its_lease(provider, seed, monkeypatch):
    configure(spend_cap=12)
    world, send, put = World(provider, seed), Hyperstack._send, Ledger._put

    def interleaved_send(*arguments, **options):
        world.between_calls()
        try:
            return send(*arguments, **options)
        finally:
            world.between_calls()

    monkeypatch.setattr(Hyperstack, "_send", interleaved_send)
    monkeypatch.setattr(Ledger, "_put", lambda *row: (put(*row), world.maybe_kill()))
    # One thread, so that a seed always gives the same sequence.
    monkeypatch.setattr(
        reaper, "ThreadPoolExecutor", lambda _: nullcontext(SimpleNamespace(map=map))
    )
    world.run()
    assert provider.created
