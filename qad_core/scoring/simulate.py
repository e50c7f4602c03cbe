"""`qad simulate`: what a saved detector loses on a device, and the device time of a row."""

from dataclasses import replace
from typing import Any

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.base.progress import Progress, unheard
from qad_core.base.text import count, duration
from qad_core.data.labels import anomaly_labels
from qad_core.data.reader import TableFile
from qad_core.data.reading import Reading
from qad_core.data.table import check_labels
from qad_core.detector.in_context import ContextModel
from qad_core.detector.model import Detection, DetectorModel
from qad_core.devices.cost import SHOT_SECONDS
from qad_core.devices.names import calibration_for
from qad_core.evaluation.fitted import fitted_difference
from qad_core.evaluation.interval import FEWEST_PER_CLASS
from qad_core.evaluation.metrics import curve
from qad_core.evaluation.verdict import TIE_MARGIN
from qad_core.noise.announcing import announce
from qad_core.noise.mitigation import DiagonalLostError
from qad_core.noise.settings import MitigationSpec, mitigation_words
from qad_core.pipeline.kernels import CircuitKernel
from qad_core.pipeline.measured_kernel import MeasuredKernel
from qad_core.scoring.models import load_any
from qad_core.scoring.simulation_records import OnDevice, SimulationRequest, SimulationSummary

_NOT_REFITTED = (
    "The model stays as it was fitted, on exact values. To train under the noise too, give "
    "`qad run` a quantum.device."
)
_STEPS = 100  # of the progress bar, for each mitigation


def simulate_model(request: SimulationRequest, progress: Progress = unheard) -> SimulationSummary:
    """Score rows exactly, and again with their kernel values measured under a calibration."""
    from qad_core.devices.calibration import Calibration

    model = load_any(path := request.model.expanduser())
    if not isinstance(model, DetectorModel):
        raise QadError(f"{path} is a classifier. Give a detector that `qad fit` wrote.")
    if isinstance(model, ContextModel):
        raise QadError(
            f"{path} has a context or confirmed rows, which this does not simulate. Use `qad run` "
            "with --by or --window, and a quantum.noise."
        )
    if not isinstance(kernel := model.method.kernel, CircuitKernel):
        raise QadError(f"{path} holds {model.name}, which runs no circuit and needs no device.")
    table = TableFile(request.file, request.reading, model.columns.reading)
    rows, labels, notes = _drawn(table, request.reading, model, request.rows, request.seed)
    source = Calibration(calibration_for(request.device.lower()))
    if request.device.lower().startswith("ibm_"):
        notes.append(f"Nothing is sent to {request.device}: {source.device} is its calibration.")

    def measured(number: int, name: str) -> MeasuredKernel:
        def advance(done: int, total: int) -> None:
            progress(_STEPS * number + _STEPS * done // total, _STEPS * len(request.mitigations))

        how = MitigationSpec.model_validate(name)
        return MeasuredKernel(kernel, source, how, request.shots, request.seed, advance)

    progress(0, 1)
    kernels = {name: measured(number, name) for number, name in enumerate(request.mitigations)}
    announce(
        f"{count(model.n_qubits, 'qubit')} for {count(len(rows), 'row')}",
        sum(own.check_fits(model.method.n_compared, len(rows)) for own in kernels.values()),
        "To shorten it, use fewer --rows, or a model with fewer landmarks and `brick` pairs.",
    )
    exact = model.detect(rows)
    results = [_on_device(name, own, model, rows, labels, exact) for name, own in kernels.items()]
    progress(1, 1)
    summary = SimulationSummary(
        model=str(path),
        method=model.name,
        file=table.title,
        device=source.device,
        calibrated=source.facts["calibrated"],
        qubits=model.n_qubits,
        landmarks=model.n_landmarks,
        shots=request.shots,
        rows=len(rows),
        anomalies=None if labels is None else int(labels.sum()),
        exact_roc_auc=None if labels is None else curve(labels, exact.scores).roc_auc(),
        exact_flagged=int(exact.flags.sum()),
        results=results,
        answer="",
        notes=[*table.notes, *notes, _NOT_REFITTED],
    )
    return summary.model_copy(update={"answer": "\n".join(_words(summary, r) for r in results)})


def _drawn(
    table: TableFile, reading: Reading, model: DetectorModel, most: int, seed: int
) -> tuple[Any, np.ndarray | None, list[str]]:
    """Draw rows at random. Anomalies are rare, so they get up to half of the places."""
    if reading.ignore or reading.categories or reading.context:
        raise QadError(
            "The model says which columns are read. Give only the label and the file's format."
        )
    label = [table.find_one(reading.label)] if reading.label else []
    frame = table.read_as(model.columns.kinds | dict.fromkeys(label, "category"))
    if len(frame) < 10:
        raise QadError(f"{table.title} has {count(len(frame), 'row')}. Give at least 10.")
    order, labels = np.random.default_rng(seed).permutation(len(frame)), None
    if label:
        check_labels(labels := anomaly_labels(frame.pop(label[0]), reading.normal))
        anomalies, normal = (order[labels[order] == side] for side in (1, 0))
        order = np.hstack([anomalies[: max(most // 2, most - len(normal))], normal])
    chosen = np.sort(order[:most])
    note = f"It drew {most:,} of the {len(frame):,} rows; --rows changes that."
    return (
        frame.iloc[chosen],
        None if labels is None else labels[chosen],
        [note] * (most < len(frame)),
    )


def _on_device(
    name: str,
    kernel: MeasuredKernel,
    model: DetectorModel,
    rows: Any,
    labels: np.ndarray | None,
    exact: Detection,
) -> OnDevice:
    circuits = kernel.row_circuits(model.method.n_compared)
    seconds = circuits * kernel.circuit_shots * SHOT_SECONDS
    found: dict[str, Any] = {"circuits_per_row": circuits, "seconds_per_row": seconds}
    try:
        noisy = replace(model, method=replace(model.method, kernel=kernel)).detect(rows)
    except DiagonalLostError:
        return OnDevice(mitigation=name, outcome="cannot be mitigated", **found)
    found |= _agreement(exact.scores, noisy.scores)
    if labels is not None:
        found |= _loss(labels, exact.scores, noisy.scores)
    flagged = int(noisy.flags.sum())
    return OnDevice(mitigation=name, flagged=flagged, bit_flips=kernel.bit_flips, **found)


def _agreement(exact: Floats, noisy: Floats) -> dict[str, float | None]:
    from scipy.stats import spearmanr

    if not np.ptp(exact):
        return {}
    n_top = len(exact) // 10
    top = exact >= np.sort(exact)[-n_top]
    top = exact > exact.min() if top.all() else top
    return {
        "top_kept": curve(top, noisy).caught_in_top(int(top.sum())) / top.sum(),
        "rank_correlation": float(spearmanr(exact, noisy).statistic) if np.ptp(noisy) else None,
    }


def _loss(labels: np.ndarray, exact: Floats, noisy: Floats) -> dict[str, Any]:
    roc_aucs = [curve(labels, scores).roc_auc() for scores in (noisy, exact)]
    found = {"roc_auc": roc_aucs[0], "change": roc_aucs[0] - roc_aucs[1], "outcome": "inconclusive"}
    if np.bincount(labels).min() < FEWEST_PER_CLASS:
        return found
    low, high = interval = fitted_difference(labels, noisy, exact).interval or (-1, 1)
    outcome = "survives" if low >= -TIE_MARGIN else "loses" if high < 0 else "inconclusive"
    return found | {"interval": interval, "outcome": outcome}


def _words(summary: SimulationSummary, result: OnDevice) -> str:
    opening = f"With {mitigation_words(result.mitigation)}"
    if result.flagged is None:
        return (
            f"{opening}, too few shots match for k(x, x) to be corrected; try --mitigation "
            "bit_flips, more --shots, or a model with fewer qubits."
        )
    parts = []
    if result.roc_auc is not None:
        verdict = {
            "survives": f"it survives {summary.device}, losing at most {TIE_MARGIN:g}",
            "loses": f"it loses quality on {summary.device}",
        }.get(str(result.outcome), "these rows leave open what it loses")
        low, high = result.interval or (None, None)
        spread = "" if low is None else f" (95% interval of the change {low:+z.3f} to {high:+z.3f})"
        parts.append(
            f"{verdict}: ROC-AUC goes from {summary.exact_roc_auc:.3f} to "
            f"{result.roc_auc:.3f}{spread}"
        )
    elif result.top_kept is not None:
        parts.append(
            f"{result.top_kept:.0%} of the top tenth of rows stay there on {summary.device}"
        )
    else:
        parts.append("the exact model gives all rows one score, so there is no ranking to lose")
    if abs(result.flagged - summary.exact_flagged) > max(2, 0.05 * summary.rows):
        parts.append(
            f"The saved threshold does not carry over: it flags {result.flagged:,} of "
            f"{summary.rows:,} rows, and {summary.exact_flagged:,} without noise"
        )
    parts.append(
        f"A row takes {count(result.circuits_per_row, 'circuit')}, about "
        f"{duration(result.seconds_per_row)} of device time"
    )
    return f"{opening}, {'. '.join(parts)}."
