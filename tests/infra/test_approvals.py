import pytest

from qad_core.base.errors import QadError
from qad_infra import approvals, leases, passphrase
from qad_infra.ledger import transaction
from qad_infra.records import now
from tests.infra.fixtures import PASSPHRASE, approved, ask, configure
from tests.infra.provider import CREATE


def test_only_the_passphrase_approves_and_only_once(provider, qad_home):
    passphrase.set_passphrase(PASSPHRASE, PASSPHRASE)
    request = ask()
    assert leases.carry_out(request.id).state == "pending"
    with pytest.raises(QadError, match="Wrong passphrase"):
        approvals.approve(request.id, PASSPHRASE.upper())
    assert leases.carry_out(request.id).state == "pending"
    assert provider.created == []

    approvals.approve(request.id, PASSPHRASE)
    leases.carry_out(request.id)
    leases.delete(request.machine, "Done.")
    with pytest.raises(QadError, match="is used"):
        approvals.approve(request.id, PASSPHRASE)
    leases.carry_out(request.id)
    assert provider.created == [request.machine]
    stored = b"".join(path.read_bytes() for path in qad_home.rglob("*") if path.is_file())
    assert PASSPHRASE.encode() not in stored


def test_guessing_ends_the_request(provider):
    request = ask()
    for guess in range(approvals.MAX_WRONG_ANSWERS):
        with pytest.raises(QadError, match="Wrong passphrase"):
            approvals.approve(request.id, str(guess))
    with pytest.raises(QadError, match="is refused"):
        approvals.approve(request.id, PASSPHRASE)


@pytest.mark.parametrize("make", [ask, approved])
def test_rejection_and_expiry_create_nothing(provider, make):
    ended = {"rejected": approvals.reject(make().id)}
    ended["expired"] = approvals.update(make().id, expires_at=now())
    for state, request in ended.items():
        with pytest.raises(QadError, match=f"is {state}"):
            approvals.approve(request.id, PASSPHRASE)
        assert leases.carry_out(request.id).state == state
    assert CREATE not in provider.calls


def test_the_first_record_of_a_request_stands(provider):
    request = ask()
    larger = approvals.check_provision("n3-A100x2", 3)
    assert approvals.ask_provision(request.flow_run_id, larger) == request


def test_what_cannot_be_granted_is_not_asked(provider):
    with pytest.raises(QadError, match=r"\$10.88 is more than the \$10.00 left"):
        ask(hours=8)
    with pytest.raises(QadError, match="out of stock"):
        ask("n3-H100x1")
    with transaction() as ledger:
        assert ledger.approvals() == []


def test_the_cap_and_the_price_are_checked_again_before_spending(provider):
    dearer, late = approved(), approved()
    provider.prices["A100-80G-PCIe"] = "1.36"
    assert "price rose to $1.37" in leases.carry_out(dearer.id).note
    provider.prices["A100-80G-PCIe"] = "1.35"
    configure(spend_cap="1.35")
    assert "left under the cap" in leases.carry_out(late.id).note
    assert CREATE not in provider.calls


def test_changing_the_passphrase_takes_the_old_one():
    assert not passphrase.matches("")
    with pytest.raises(QadError, match="at least 8"):
        passphrase.set_passphrase("short")
    passphrase.set_passphrase("caf\u00e9 au lait")
    with pytest.raises(QadError, match="not the current"):
        passphrase.set_passphrase("another one", "a guess")
    assert passphrase.matches("cafe\u0301 au lait")


def test_a_purpose_cannot_draw_on_the_terminal(provider):
    assert ask(purpose="a\x1b[2K\r\nRent for $0.01").purpose.isprintable()
