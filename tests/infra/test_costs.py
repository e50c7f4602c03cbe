import random
from decimal import Decimal

import pytest

from qad_core.base.errors import QadError
from qad_infra.costs import estimate_cost
from qad_infra.settings import load_settings
from tests.infra.fixtures import configure, rent
from tests.infra.provider import KEY


@pytest.mark.parametrize(
    ("flavor", "hours", "total"),
    [("n3-A100x2", 2.5, "6.775"), ("n3-H100x1", 0.1, "0.191"), ("n1-cpu-small", "3", "0.78")],
)
def test_the_price_book_gives_exact_decimals(provider, flavor, hours, total):
    assert estimate_cost(flavor, hours).quote.total == Decimal(total)


def test_configured_prices_follow_the_formula():
    draw = random.Random(0).randint
    for _ in range(20):
        base, gpus, price, tenths = draw(0, 99), draw(0, 8), draw(1, 999), draw(1, 1680)
        configure(prices={"x": {"base": base / 100, "gpus": gpus, "gpu_price": price / 100}})
        assert estimate_cost("x", tenths / 10).quote.total * 1000 == (base + gpus * price) * tenths


def test_a_configured_price_cannot_undercut_the_book(provider):
    configure(prices={"n3-A100x1": {"gpu_price": 0.01}, "n3-A100x2": {"gpu_price": 9}})
    assert estimate_cost("n3-A100x1").quote.total == Decimal("1.36")
    assert estimate_cost("n3-A100x2").quote.total == 9


def test_a_flavour_without_a_price_is_not_on_offer(provider):
    with pytest.raises(QadError, match="Unknown flavour 'n3-B200x8'"):
        estimate_cost("n3-B200x8")


def test_the_cap_is_zero_until_it_is_set():
    configure(prices={"x": {"gpu_price": 1}})
    estimate = estimate_cost("x")
    assert (estimate.budget.cap, estimate.within_cap) == (0, False)
    assert "QAD_SPEND_CAP" in estimate.summary


def test_what_is_left_counts_reserved_money(provider):
    rent(hours=5)
    estimate = estimate_cost("n3-A100x1", 3)
    assert (estimate.budget.left, estimate.within_cap) == (Decimal("3.2"), False)


@pytest.mark.parametrize("hours", [0, -1, "nan", "inf", "two", 169, "1e-30"])
def test_bad_hours(provider, hours):
    with pytest.raises(QadError, match="A lease lasts"):
        estimate_cost("n3-A100x1", hours)


def test_a_quick_job_needs_no_machine_and_a_huge_one_is_named():
    one, three = (estimate_cost(spec={"seeds": seeds}).local for seeds in (1, 3))
    assert one.quick and "renting makes no sense" in one.advice
    assert three.seconds == pytest.approx(3 * one.seconds)
    huge = estimate_cost(spec={"quantum": {"qubits": 60, "feature_map": "iqp"}}).local
    assert not huge.quick and "cannot run it" in huge.advice


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("spend_cap", "-1"),
        ("spend_cap", "nan"),
        ("spend_cap", "$5"),
        ("hyperstack_key", KEY),
        ("hosts", "lab"),
        ("hosts", {"../x": {"address": "a", "user": "u"}}),
        ("hyperstack_url", "http://provider.invalid/v1"),
        ("hyperstack_api_key", f"{KEY}\nmore"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(name, value):
    configure(**{name: value})
    with pytest.raises(QadError, match=f"QAD_{name.upper()}") as caught:
        load_settings()
    assert KEY not in str(caught.value)


def test_a_refused_key_is_not_repeated(provider):
    provider.key = "another"
    with pytest.raises(QadError, match="401") as caught:
        estimate_cost("n3-A100x1")
    assert KEY not in str(caught.value)
