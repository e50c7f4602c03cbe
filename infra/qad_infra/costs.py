"""What a machine would cost, and whether a job needs one."""

import re
from decimal import Decimal, InvalidOperation
from functools import cache, partial
from typing import TYPE_CHECKING

from pydantic import Field

from qad_core.base.errors import QadError, lookup
from qad_infra.hyperstack import Flavor, Hyperstack
from qad_infra.ledger import over_cap, transaction
from qad_infra.records import Budget, LedgerRecord, Quote
from qad_infra.settings import MachineSettings, Price, load_settings, settings_file

if TYPE_CHECKING:
    from qad_core.runs.presets import Source
    from qad_core.sweeps.grid import Grid

Hours = Decimal | float | str

MIN_HOURS, MAX_HOURS = Decimal("0.001"), Decimal(168)

# Booting a machine and installing on it takes minutes, so a shorter job is done sooner here.
QUICK_SECONDS = 600


class LocalEstimate(LedgerRecord):
    """The planner's figures for this computer. They cover the kernels, not the scorers."""

    seconds: float | None = Field(description="For all seeds and cells; null if it cannot run.")
    peak_bytes: int | None
    method: str | None
    quick: bool = Field(description="Whether renting makes no sense.")
    advice: str


class CostEstimate(LedgerRecord):
    quote: Quote | None = Field(description="Null if no flavour was named.")
    budget: Budget
    within_cap: bool | None
    local: LocalEstimate | None = Field(description="Null if no spec was given.")
    summary: str


def estimate_cost(
    flavor: str | None = None,
    hours: Hours = 1,
    spec: "Source | None" = None,
    grid: "Grid | None" = None,
) -> CostEstimate:
    """Price a flavour, plan a spec (or a grid over it) for this computer, or both."""
    if flavor is None and spec is None:
        raise QadError("Name a flavour to price, such as n3-A100x1, or give a spec to plan.")
    settings = load_settings()
    priced = None if flavor is None else quote(flavor, hours, settings)
    local = None if spec is None else estimate_locally(spec, grid)
    with transaction() as ledger:
        budget = ledger.budget(settings.spend_cap)
    refusal = over_cap(priced.total, budget) if priced else None
    sentences = [local and local.advice, priced and f"{priced.flavor}: {priced.formula}.", refusal]
    return CostEstimate(
        quote=priced,
        budget=budget,
        within_cap=refusal is None if priced else None,
        local=local,
        summary=" ".join(sentence for sentence in sentences if isinstance(sentence, str)),
    )


def quote(flavor: str, hours: Hours, settings: MachineSettings) -> Quote:
    """Price a lease from the provider's price book or, without a key, from QAD_PRICES."""
    return lookup(quotes(hours, settings), flavor, "flavour")


def quotes(hours: Hours, settings: MachineSettings) -> dict[str, Quote]:
    """Price every flavour that has a price. With both sources, the higher price counts."""
    length = _hours(hours)
    found = {
        name: _quote(name, price, length, settings, source="settings")
        for name, price in settings.prices.items()
    }
    if settings.hyperstack_api_key is not None:
        provider = Hyperstack.from_settings(settings)
        book = provider.pricebook()
        for name, flavor in provider.flavors(settings.vm_region).items():
            price = _price(flavor, book)
            if price and (name not in found or price.hourly >= found[name].hourly):
                stock = flavor.stock_available
                found[name] = _quote(name, price, length, settings, "price book", stock)
    elif not found:
        raise QadError(
            f"There are no prices. Set QAD_HYPERSTACK_API_KEY or QAD_PRICES in {settings_file()}."
        )
    return found


def _quote(
    name: str,
    price: Price,
    hours: Decimal,
    settings: MachineSettings,
    source: str,
    in_stock: bool | None = None,
) -> Quote:
    amounts = price.model_dump() | {"hourly": price.hourly, "total": price.hourly * hours}
    plain = {key: f"{Decimal(value).normalize():f}" for key, value in amounts.items()}
    facts = {"flavor": name, "region": settings.vm_region, "source": source, "in_stock": in_stock}
    return Quote.model_validate(plain | facts | {"hours": hours})


def _price(flavor: Flavor, book: dict[str, Decimal]) -> Price | None:
    """Return None for a flavour that the book does not price, which is then not on offer."""
    addresses = (rate for name, rate in book.items() if re.match(r"(?i)public.?ip", name))
    base = max(addresses, default=Decimal(0))
    if flavor.gpu_count:
        each = book.get(flavor.gpu or "")
        return Price(base=base, gpus=flavor.gpu_count, gpu_price=each) if each else None
    sizes = {"vCPU": flavor.cpu, "RAM": flavor.ram, "hypervisor-local-storage": flavor.disk}
    try:
        base += sum(book[f"{part} (cpu-only-flavors)"] * size for part, size in sizes.items())
    except KeyError:
        return None
    return Price(base=base, gpus=0, gpu_price=Decimal(0))


def _hours(hours: Hours) -> Decimal:
    try:
        if MIN_HOURS <= (length := Decimal(str(hours))) <= MAX_HOURS:
            return Decimal(f"{length.normalize():f}")
    except InvalidOperation:
        pass
    raise QadError(f"A lease lasts from {MIN_HOURS} to {MAX_HOURS} hours, got {hours!r}.")


def estimate_locally(spec: "Source", grid: "Grid | None" = None) -> LocalEstimate:
    from qad_core.context.tables import load_table
    from qad_core.pipeline.spec import DETECTOR_QUBITS
    from qad_core.runs.planning import plan_methods, quantum_plans
    from qad_core.runs.sizes import run_width
    from qad_core.sweeps.grid import expand

    specs, table = expand(spec, grid or {})[1], cache(load_table)
    widths = [run_width(each, partial(table, *each.data.source)) for each in specs]
    # The detector is planned at its widest, so that an estimate needs no download.
    columns = [
        len(table(*s.data.source).columns) if s.encoder.kind == "none" else DETECTOR_QUBITS
        for s in specs
    ]
    try:
        jobs = [
            (len(each.seed_list), plan)
            for each, width, n_columns in zip(specs, widths, columns, strict=True)
            for plan in quantum_plans(plan_methods(each, width), n_columns)
        ]
    except QadError as refusal:
        advice = f"This computer cannot run it. {refusal}"
        return LocalEstimate(seconds=None, peak_bytes=None, method=None, quick=False, advice=advice)
    seconds, plans = sum(seeds * plan.seconds for seeds, plan in jobs), [plan for _, plan in jobs]
    largest, quick = max(plans, key=lambda plan: plan.peak_bytes), seconds < QUICK_SECONDS
    verdict = "renting makes no sense" if quick else "a GPU machine may be worth its price"
    return LocalEstimate(
        seconds=seconds,
        peak_bytes=largest.peak_bytes,
        method=largest.method,
        quick=quick,
        advice=f"The quantum kernels take about {seconds:,.{2 if seconds < 10 else 0}f} s and "
        f"{largest.peak_bytes / 1e6:,.1f} MB on this computer, so {verdict}.",
    )
