import os
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from uuid import uuid4

import pytest

from qad_core.base.errors import QadError
from qad_infra import approvals, leases, machines, reaper
from qad_infra.hyperstack import Hyperstack
from qad_infra.ledger import transaction
from qad_infra.settings import load_settings, settings_file, state_folder
from tests.infra.fixtures import age, approved, configure, full_disk, rent
from tests.infra.provider import CREATE, DELETE, GET, KEY, KEYPAIRS, SEARCH


def budget():
    return machines.overview().budget


def test_the_ledger_is_written_before_the_provider_is_called(provider):
    seen = []
    provider.faults[CREATE] = [lambda _: seen.append(machines.overview())]
    rent()
    assert (seen[0].leases[0].state, seen[0].budget.reserved) == ("creating", Decimal("1.36"))


def test_only_ssh_is_opened(provider):
    configure(vm_ssh_from="203.0.113.7/32")
    rent()
    (rule,) = provider.last_body["security_rules"]
    assert (rule["port_range_min"], rule["port_range_max"]) == (22, 22)
    assert rule["remote_ip_prefix"] == "203.0.113.7/32"


@pytest.mark.parametrize("faults", [["lost"], ["late 500"], [429, 429], [429, "lost"]])
def test_a_create_call_that_took_effect_gives_one_machine(provider, faults):
    provider.faults[CREATE] = list(faults)
    request = approved()
    for _ in range(2):
        leases.carry_out(request.id)
    assert [lease.state for lease in reaper.reap().open] == ["running"]
    assert provider.created == [request.machine]
    age(request.machine, hours=1)
    reaper.reap()
    assert provider.names() == []


def test_after_a_500_the_money_is_held_until_no_machine_can_appear(provider):
    provider.faults[CREATE] = [500]
    name = rent()
    reaper.reap()
    assert (provider.calls.count(CREATE), budget().reserved) == (1, Decimal("1.36"))
    age(name, minutes=16)
    reaper.reap()
    assert budget().left == 10


@pytest.mark.parametrize(
    ("call", "faults"), [(CREATE, [400]), (CREATE, [429] * 7), (KEYPAIRS, [500] * 14)]
)
def test_a_refusal_frees_the_money_at_once(provider, call, faults):
    provider.faults[call] = list(faults)
    machine = machines.status(rent())
    assert (machine.state, provider.created, budget().left) == ("failed", [], 10)
    assert f"with {faults[0]}" in machine.detail


def test_a_machine_that_turns_up_late_is_deleted(provider):
    request = approved()

    def outlast_the_lease(_):
        age(request.machine, minutes=16)
        reaper.reap()

    provider.faults[CREATE] = [outlast_the_lease]
    leases.carry_out(request.id)
    assert leases.read(request.machine).state == "closed"
    for name in (request.machine, "qad-000000-00000000", "someone-elses"):
        provider.add(name)
    done = reaper.reconcile()
    assert provider.names() == ["qad-000000-00000000", "someone-elses"]
    assert done.closed[0].cost > 0
    assert ["qad-000000-00000000" in problem for problem in done.problems] == [True]


def test_a_machine_that_is_not_listed_yet_is_not_forgotten(provider):
    name = rent()
    hidden, provider.machines = provider.machines, {}
    assert leases.delete(name, "Done.").state == "deleting"
    provider.machines = hidden
    reaper.reap()
    assert provider.names() == []


def test_requests_at_once_never_pass_the_cap_or_double_a_machine(provider):
    requests = [approved(hours=3) for _ in range(4)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(leases.carry_out, [request.id for request in requests] * 3))
    assert len(provider.created) == len(set(provider.created)) == 2
    assert budget().reserved == Decimal("8.16")


@pytest.mark.parametrize("seed", range(4))
def test_the_guarantees_hold_under_random_faults(provider, seed):
    draw = random.Random(seed)
    requests = [approved(hours=draw.randint(1, 3)) for _ in range(6)]
    for call in (CREATE, GET, SEARCH, DELETE):
        provider.faults[call] = draw.choices([None, 429, 500, "lost", "late 500"], k=25)
    for request in draw.choices(requests, k=12):
        leases.carry_out(request.id)
        reaper.reap()
        held = machines.overview()
        assert held.budget.spent + held.budget.reserved <= 10
        assert set(provider.names()) <= {x.name for x in held.leases if x.state != "closed"}
    assert 0 < len(provider.created) == len(set(provider.created))
    for lease in machines.overview().leases:
        age(lease.name, hours=3)
    assert any(not reaper.reap().open for _ in range(10))
    assert provider.names() == []


def test_a_lease_ends_inside_its_paid_hours_and_an_overrun_is_booked(provider):
    young, punctual, late = rent(), rent(), rent()
    age(young, minutes=50)
    age(punctual, minutes=58)
    age(late, hours=3)
    closed = {lease.name: lease for lease in reaper.reap().closed}
    assert provider.names() == [young]
    assert closed[punctual].overrun == 0
    assert float(closed[late].overrun) == pytest.approx(2 * 1.36, abs=0.05)
    assert budget().spent == closed[punctual].cost + closed[late].cost


def test_a_failed_deletion_keeps_the_lease_open(provider):
    name = rent()
    age(name, hours=1)
    provider.faults[DELETE] = [500] * 7
    assert "may still be billed" in reaper.reap().problems[0]
    assert budget().reserved >= Decimal("1.36")
    assert [lease.name for lease in reaper.reap().closed] == [name]


def test_a_machine_in_error_is_deleted(provider):
    provider.boots_to = "ERROR"
    assert machines.wait_active(rent(), 60).state == "failed"
    assert provider.names() == []


def test_a_machine_deleted_in_the_console_is_booked(provider):
    name = rent()
    reaper.reap()
    provider.machines.clear()
    assert "outside qad" in reaper.reap().closed[0].note
    assert leases.read(name).cost > 0


def test_reaping_needs_no_settings_and_leaves_no_key(provider):
    age(rent(), hours=1)
    assert state_folder().stat().st_mode & 0o077 == 0
    settings_file().write_text("QAD_SPEND_CAP=oops")
    assert reaper.reap().problems == provider.names() == []
    assert not any(KEY in path.read_text() for path in state_folder("accounts").iterdir())


def test_reaping_follows_a_replaced_key(provider):
    age(rent(), hours=1)
    provider.key = "renewed"
    assert "401" in reaper.reap().problems[0]
    configure(hyperstack_api_key="renewed")
    assert reaper.reap().problems == provider.names() == []


def test_a_search_reads_every_page(provider):
    for number in range(230):
        provider.add(f"qad-{number}")
    assert len(Hyperstack.from_settings(load_settings()).search("qad-")) == 230


def test_a_damaged_ledger_rents_nothing(provider):
    request = approved()
    (state_folder() / "ledger.sqlite").write_text("not a database" * 100)
    with pytest.raises(QadError, match="Cannot use the ledger"):
        leases.carry_out(request.id)
    assert provider.created == []


def test_a_full_disk_stops_no_deletion_and_the_cost_is_booked_later(provider):
    expired, unwanted, kept = rent(), rent(), rent()
    age(expired, hours=2)
    teardown = approvals.ask_teardown(str(uuid4()), leases.read(unwanted))
    approvals.update(teardown.id, state="approved")
    leases.refresh(expired)
    leases.refresh(unwanted)
    with full_disk():
        problems = reaper.reap().problems
    assert ["will be booked later" in problem for problem in problems] == [True, True, False]
    assert [m["name"] for m in provider.machines.values() if m["status"] != "DELETING"] == [kept]

    provider.machines = {n: m for n, m in provider.machines.items() if m["name"] == kept}
    for path in state_folder().glob("*.deleted"):  # The disk is mended five hours later.
        os.utime(path, (path.stat().st_mtime - 5 * 3600,) * 2)
        age(path.stem, hours=5)
    costs = {lease.name: float(lease.cost) for lease in reaper.reap().closed}
    assert costs == pytest.approx({expired: 2 * 1.36, unwanted: 0}, abs=0.05)


def test_a_deletion_does_not_wait_for_a_process_that_holds_the_ledger(provider, until):
    leases.refresh(name := rent())
    age(name, hours=1)
    with ThreadPoolExecutor() as pool, transaction():
        pool.submit(reaper.reap)
        until(lambda: DELETE in provider.calls, 20)
    assert provider.names() == []
