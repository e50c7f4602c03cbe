"""From the grid to the answer. Validation rows choose the setting, and test rows check it."""

from collections.abc import Sequence
from typing import Any

from pandas import DataFrame

from qad_core.base.text import duration, percent
from qad_core.devices.cost import DeviceTime, device_time, gram_circuits
from qad_core.evaluation.interval import paired_difference
from qad_core.evaluation.trials import Trial
from qad_core.noise.simulators import check_fits
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.execution import Execution
from qad_core.studies import four_maps
from qad_core.studies.noise.grid import (
    PUBLISHED,
    NoiseSeed,
    NoiseSetting,
    NoiseStudySpec,
    measure_seed,
)
from qad_core.studies.study import Findings

_MEASURES = ["val_roc_auc", "val_loss", "roc_auc", "kernel_error", "correlation"]
_LIMITS = ["map", "error", "mitigation", "shots", "roc_auc", "device_seconds"]


def compute(spec: NoiseStudySpec, context: Execution) -> Findings:
    n_query = spec.data.n_val + spec.data.n_test
    for circuit in spec.quantum.circuits().values():
        check_fits(circuit, spec.data.n_train, n_query)
    table, data = four_maps.table_of(spec.data, context), spec.data

    def work(seed: int) -> NoiseSeed:
        return measure_seed(spec, four_maps.Draw(table, data, spec.quantum, seed))

    measured = four_maps.each_seed(spec.seed_list, context, "noisy kernels", data.n_train, work)
    trials = [one.trial for one in measured]
    by_seed = DataFrame(line for one in measured for line in one.cells)
    by_seed = by_seed.reindex(columns=["seed", *NoiseSetting._fields, *_MEASURES])
    maps = DataFrame(line for one in measured for line in one.maps).drop(columns="seed")
    maps = maps.groupby("map", sort=False).mean()
    # A cell that one seed could not mitigate has no mean.
    seeds = by_seed.groupby(list(NoiseSetting._fields), sort=False)
    cells = seeds[_MEASURES].mean(skipna=False)
    cells = cells.assign(val_loss_error=seeds.val_loss.sem().fillna(0)).reset_index()
    cells["keeps_quality"] = keeps_quality(cells, spec.tolerance)
    limits = cheapest_settings(cells, data)
    best = str(maps.val_roc_auc.idxmax())
    own = limits[limits["map"] == best].drop(columns="map")
    results = _results(spec, data, best, own, trials)
    heading, answer = _words(spec, data, results)
    return Findings(
        heading=heading,
        answer=answer,
        scope=four_maps.scope(table, data, spec.quantum.qubits, trials),
        tables={
            "settings": own,
            "settings by map": limits,
            "maps": maps.reset_index(),
            "grid": cells,
            "grid by seed": by_seed,
        },
        headline=["settings"] if len(own) else [],
        results=results,
        data_hash=table.digest,
    )


def keeps_quality(cells: DataFrame, tolerance: float) -> list[bool]:
    """A cell must hold by a standard error, as must every easier one: luck cannot set the limit."""
    # Rounded, since a loss of exactly the tolerance is common among few rows.
    holds = (cells.val_loss + cells.val_loss_error).round(12) <= tolerance
    failed = list(_cells(cells[~holds]))
    return [
        not any(
            f[:2] == cell[:2] and f.error <= cell.error and f.shots >= cell.shots for f in failed
        )
        for cell in _cells(cells)
    ]


def cheapest_settings(cells: DataFrame, data: DataSpec) -> DataFrame:
    """Return, per map and error rate, the setting that keeps the quality in the least time."""
    usable = cells[cells.keeps_quality & (cells.mitigation != PUBLISHED)]
    usable = usable.assign(device_seconds=[_cost(cell, data).seconds for cell in _cells(usable)])
    ranked = usable.sort_values(["shots", "val_roc_auc"], ascending=[True, False])
    return ranked.drop_duplicates(["map", "error"]).sort_values(["map", "error"])[_LIMITS]


def _cells(frame: DataFrame) -> list[NoiseSetting]:
    return [NoiseSetting(*row) for row in frame[list(NoiseSetting._fields)].itertuples(index=False)]


def _cost(cell: NoiseSetting, data: DataSpec) -> DeviceTime:
    """Return the time to fit the detector and to score the test rows."""
    scales = len(cell.how.measured_scales)
    return device_time(gram_circuits(data.n_train, data.n_test, scales), cell.shots // scales)


def _results(
    spec: NoiseStudySpec, data: DataSpec, best: str, settings: DataFrame, trials: Sequence[Trial]
) -> dict[str, Any]:
    n = len(trials)
    twin = paired_difference(trials, [best] * n, ["rbf"] * n)
    results = {
        "map": best,
        "scorer": spec.scorer,
        "tolerance": spec.tolerance,
        "exact_roc_auc": twin.first_roc_auc,
        "rbf_roc_auc": twin.second_roc_auc,
    }
    if settings.empty:
        return results | {"limit": None}
    cell = _cells(settings.assign(map=best))[-1]
    gap, cost = paired_difference(trials, [str(cell)] * n, [best] * n), _cost(cell, data)
    limit = {
        "error": cell.error,
        "shots": cell.shots,
        "mitigation": cell.mitigation,
        "roc_auc": gap.first_roc_auc,
        "change": gap.mean,
        "interval": gap.interval,
        "held_on_test_rows": round(-gap.mean, 12) <= spec.tolerance,
        "circuits": cost.circuits,
        "circuit_shots": cost.shots,
        "device_seconds": cost.seconds,
    }
    return results | {"limit": limit}


def _words(spec: NoiseStudySpec, data: DataSpec, results: dict[str, Any]) -> tuple[str, str]:
    limit, exact = results["limit"], results["exact_roc_auc"]
    opening = (
        f"The best detector on validation rows is {results['map']} with {spec.scorer}. Its test "
        f"ROC-AUC is {exact:.3f} without noise, and that of an RBF kernel, which needs no device, "
        f"is {results['rbf_roc_auc']:.3f}."
    )
    if limit is None:
        return "It keeps its quality at no setting that was tried", (
            f"{opening} It loses more than {spec.tolerance:g} even at a gate error of "
            f"{percent(spec.errors[0])} with {spec.shots[-1]:,} shots. Try more shots or lower "
            "errors."
        )
    error, time = limit["error"], duration(limit["device_seconds"])
    how = "no mitigation" if limit["mitigation"] == "none" else f"{limit['mitigation']} mitigation"
    edge = ", the highest tried" * (error == spec.errors[-1])
    fewest = " (the fewest tried)" * (limit["shots"] == spec.shots[0])
    interval = limit["interval"]
    certainty = (
        f"95% interval {interval[0]:+z.3f} to {interval[1]:+z.3f}"
        if interval
        else "one seed gives no interval"
    )
    if not limit["held_on_test_rows"]:
        check = "The test rows do not bear this out, so take a lower error or more shots: they give"
    elif interval and interval[0] >= -spec.tolerance:
        check = "The test rows confirm it, with"
    else:
        check = "The test rows agree, but cannot rule out a larger loss: they give"
    heading = (
        f"Up to {percent(error)} gate error, with {limit['shots']:,} shots and {time} on a device"
    )
    return heading + ", but not on test rows" * (not limit["held_on_test_rows"]), (
        f"{opening} On validation rows the detector stays within {spec.tolerance:g} of its exact "
        f"value up to a one-qubit gate error of {percent(error)}{edge} "
        f"({percent(10 * error)} per CNOT, "
        f"{percent(2 * error)} at readout), with {limit['shots']:,} shots per kernel value{fewest} "
        f"and {how}. {check} {limit['roc_auc']:.3f}, a change of {limit['change']:+z.3f} "
        f"({certainty}). Fitting on {data.n_train:,} rows and scoring {data.n_test:,} then takes "
        f"{limit['circuits']:,} circuits of {limit['circuit_shots']:,} shots: about {time} of "
        "device time."
    )
