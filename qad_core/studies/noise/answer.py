"""From the grid to the answer. It names only a setting that holds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from pandas import DataFrame

from qad_core.base.text import duration, percent
from qad_core.devices.cost import DeviceTime, device_time, gram_circuits
from qad_core.evaluation.interval import paired_difference
from qad_core.evaluation.trials import Trial
from qad_core.noise.announcing import announce
from qad_core.noise.settings import mitigation_words
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.execution import Execution
from qad_core.studies import four_maps
from qad_core.studies.noise.grid import (
    PUBLISHED,
    NoiseSeed,
    NoiseSetting,
    NoiseStudySpec,
    check_fits,
    measure_seed,
)
from qad_core.studies.noise.judging import cells_of, judged
from qad_core.studies.noise.widths import wider_specs, width_results, width_sentence, widths_table
from qad_core.studies.study import Findings

_LIMITS = ["map", "error", "mitigation", "shots", "roc_auc", "device_seconds"]


def compute(spec: NoiseStudySpec, context: Execution) -> Findings:
    advice = "To shorten it, use fewer maps, errors or seeds, or set quantum.entanglement=brick."
    announce(f"this grid on {spec.quantum.qubits} qubits", check_fits(spec), advice)
    table, data = four_maps.table_of(spec.data, context), spec.data
    wider = wider_specs(spec, table)
    n_grids, started = 1 + max(map(len, wider.values())), count()

    def measure(own: NoiseStudySpec) -> list[NoiseSeed]:
        def work(seed: int) -> NoiseSeed:
            return measure_seed(own, four_maps.Draw(table, data, own.quantum, seed))

        def progress(done: int, total: int) -> None:
            context.progress(before * total + done, n_grids * total)

        before, part = next(started), replace(context, progress=progress)
        name = "noisy kernels" + f" on {own.quantum.qubits} qubits" * (own is not spec)
        return four_maps.each_seed(spec.seed_list, part, name, data.n_train, work)

    measured = measure(spec)
    trials = [one.trial for one in measured]
    maps = DataFrame(line for one in measured for line in one.maps).drop(columns="seed")
    maps = maps.groupby("map", sort=False).mean()
    cells, by_seed = cells_of(measured)
    cells = judged(cells, spec.tolerance)
    limits = cheapest_settings(cells, data)
    best = str(maps.val_roc_auc.idxmax())
    own = limits[limits["map"] == best].drop(columns="map")
    results = _results(spec, data, best, own, trials)
    widths = widths_table(wider[best], measure)
    results["width"] = width_results(widths, wider[best])
    heading, answer = _words(spec, data, results, cells[cells["map"] == best])
    if results["width"]:
        answer += " " + width_sentence(results["width"])
    context.progress(1, 1)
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
            "widths": widths,
        },
        headline=["settings"] * bool(len(own)) + ["widths"] * bool(len(widths)),
        results=results,
        data_hash=table.digest,
    )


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
        "circuits": cost.circuits,
        "circuit_shots": cost.shots,
        "device_seconds": cost.seconds,
    }
    return results | {"limit": limit}


def _words(
    spec: NoiseStudySpec, data: DataSpec, results: dict[str, Any], cells: DataFrame
) -> tuple[str, str]:
    limit, exact = results["limit"], results["exact_roc_auc"]
    opening = (
        f"The best detector on validation rows is {results['map']} with {spec.scorer}. Its test "
        f"ROC-AUC is {exact:.3f} without noise, and that of an RBF kernel, which needs no device, "
        f"is {results['rbf_roc_auc']:.3f}."
    )
    if limit is None:
        easiest = cells[(cells.error == spec.errors[0]) & (cells.shots == spec.shots[-1])]
        outcomes = "; ".join(
            f"with {mitigation_words(cell.mitigation)}, {cell.outcome}"
            for cell in easiest.itertuples()
            if cell.mitigation != PUBLISHED
        )
        return "No setting that was tried is shown to keep its quality", (
            f"{opening} No setting is shown to stay within {spec.tolerance:g} of that, not even a "
            f"gate error of {percent(spec.errors[0])} with {spec.shots[-1]:,} shots ({outcomes}). "
            "Try more shots, lower errors or more seeds."
        )
    error, time = limit["error"], duration(limit["device_seconds"])
    how = mitigation_words(limit["mitigation"])
    edge = ", the highest tried" * (error == spec.errors[-1])
    fewest = " (the fewest tried)" * (limit["shots"] == spec.shots[0])
    interval = limit["interval"]
    certainty = (
        f"95% interval {interval[0]:+z.3f} to {interval[1]:+z.3f}"
        if interval
        else "one seed gives no interval"
    )
    if interval and interval[0] >= -spec.tolerance:
        check = "The test rows confirm it, with"
    else:
        check = "The test rows agree, but cannot rule out a larger loss: they give"
    heading = (
        f"Up to {percent(error)} gate error, with {limit['shots']:,} shots and {time} on a device"
    )
    return heading, (
        f"{opening} On validation rows the detector stays within {spec.tolerance:g} of its exact "
        f"value up to a one-qubit gate error of {percent(error)}{edge} "
        f"({percent(10 * error)} per CNOT, "
        f"{percent(2 * error)} at readout), with {limit['shots']:,} shots per kernel value{fewest} "
        f"and {how}. {check} {limit['roc_auc']:.3f}, a change of {limit['change']:+z.3f} "
        f"({certainty}). Fitting on {data.n_train:,} rows and scoring {data.n_test:,} then takes "
        f"{limit['circuits']:,} circuits of {limit['circuit_shots']:,} shots: about {time} of "
        "device time."
    )
