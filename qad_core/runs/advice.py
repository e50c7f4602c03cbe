"""A run's notes, what its encoder cost, and a remedy that has been tried on validation rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean

import numpy as np

from qad_core.base.errors import QadError
from qad_core.base.text import count
from qad_core.data.columns import list_names
from qad_core.data.split import take_rows
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.scaling import changed
from qad_core.evaluation.metrics import curve
from qad_core.evaluation.sides import sides
from qad_core.evaluation.trials import Trial
from qad_core.evaluation.verdict import Verdict
from qad_core.pipeline.comparing import Contest
from qad_core.pipeline.encoding import set_columns
from qad_core.pipeline.kernel_steps import CircuitStep
from qad_core.pipeline.spec import DETECTOR
from qad_core.quantum.own_circuits import OwnCircuit
from qad_core.runs.diagnosis import SAMPLED_ROWS, Probe
from qad_core.runs.records import Job
from qad_core.runs.sizes import most_qubits
from qad_core.runs.summary import MethodResult

_TRIED_SEEDS = 3
_QUICK_SECONDS = 60.0  # for one seed's kernel
_NARROW = 4  # latent values; beyond it, one blind diagonal is a small share of all
_FAR = 100.0  # standard deviations
_TELLING = 0.2  # the excess share of anomalies that a constant column must mark, to be named


def circuit_notes(job: Job, trial: Trial) -> list[str]:
    """Say so if a user's circuit and the encoder's values do not match one to one."""
    if not isinstance(own := job.spec.quantum.feature_map, OwnCircuit):
        return []
    width, read = job.width, len(own.circuit.features_read)
    if job.spec.encoder.columns:
        width = len(job.spec.encoder.columns)
    elif job.spec.encoder.kind == "none":
        columns = ColumnEncoder.fit(
            rows := job.table.typed(trial.train_index), coded=job.spec.encoder.coded
        )
        width = len(set_columns(columns, columns.transform(rows)))
    if read > width:
        return [f"The circuit reads {read} values and the columns give {width}, so the rest are 0."]
    same = "Its twins, and the baselines on the encoded rows, get only those too."
    return [f"The circuit reads {read} of the encoder's {width} values. {same}"] * (read < width)


def blind_spot_notes(probe: Probe) -> list[str]:
    """Say so if a narrow circuit gives many far outliers the states of ordinary rows."""
    train, kernel = probe.train[:SAMPLED_ROWS], next(iter(probe.kernels.values()))
    if (width := train.shape[1]) > _NARROW:
        return []
    corners = _FAR * np.array(list(product((-1.0, 1.0), repeat=width)))
    likeness = kernel.between(np.vstack([corners, train]), train).mean(axis=1)
    blind = int((likeness[: len(corners)] > np.median(likeness[len(corners) :])).sum())
    return [
        f"This circuit has a blind spot: in {blind} of the {len(corners)} diagonal directions, a "
        "row far outside the training rows looks more ordinary than half of them. Anomalies that "
        "lie there are missed."
    ] * (blind >= len(corners) / 4)


def learning_notes(job: Job) -> list[str]:
    """Say which labels the methods got, and how the kernels were trained."""
    n_labelled, train, notes = job.spec.data.n_labelled, job.spec.quantum.train, []
    if n_labelled:
        anomalies = "anomaly" if n_labelled == 1 else "anomalies"
        notes.append(f"Both sides also get {n_labelled:,} labelled {anomalies} to learn from.")
    if train.active:
        by_labels = n_labelled and train.loss != "contrast"
        others = "those anomalies" if by_labels else "rows with shuffled columns"
        notes.append(
            f"The quantum kernel and its twins are each trained for {count(train.steps, 'step')} "
            f"to tell normal rows from {others}."
        )
    return notes


def encoder_advice(
    job: Job, trials: Sequence[Trial], verdict: Verdict, results: Mapping[str, MethodResult]
) -> str | None:
    """Say so if the encoder, and not the kernel, lost the comparison."""
    own, spec = job.methods[verdict.quantum.method], job.spec
    if verdict.outcome != "classical" or own.encoder.kind in ("none", DETECTOR):
        return None
    encoded = [
        name
        for name in sides(list(job.methods))[1]
        if replace(job.methods[name].encoder, rescale=True) == own.encoder
    ]
    best = max(encoded, key=lambda name: results[name].roc_auc)
    lost = verdict.classical.roc_auc - results[best].roc_auc
    if lost <= -verdict.difference / 2:
        return None
    tried, n_values = trials[:_TRIED_SEEDS], own.encoder.widest(None) or job.width
    sentences = [
        "Most of that gap comes from the encoder, which turns "
        f"{count(len(job.table.columns), 'column')} into {count(n_values, 'value')}: on those, no "
        f"classical method passes {results[best].roc_auc:.3f}."
    ]
    if constant := _telling_constants(job, tried[0]):
        sentences.append(
            f"Anomalies differ in {list_names(constant)}, which the encoder cannot see, since no "
            "training row does."
        )
    if isinstance(spec.quantum.feature_map, OwnCircuit):
        return " ".join(sentences)
    if wider := _width_that_helps(job, tried, best, lost):
        sentences.append(f"On validation rows, quantum.qubits={wider} wins most of it back.")
    elif DETECTOR not in spec.quantum.scorer_names:
        sentences.append("The scorer `detector` keeps every column: add it to quantum.scorers.")
    return " ".join(sentences)


def _width_that_helps(job: Job, trials: Sequence[Trial], classical: str, lost: float) -> int | None:
    """Double the width, as PCA and the simulator allow, until `classical` regains half its loss."""
    if job.spec.encoder.kind != "pca":
        return None
    splits = {
        seed: take_rows(
            job.table,
            [trial.train_index, trial.val.index, trial.val.index[:0]],
            trial.labelled_index,
        )
        for seed, trial in zip(job.spec.seed_list, trials, strict=False)
    }
    data, method, step = job.spec.data, job.methods[classical], job.main.kernel
    assert isinstance(step, CircuitStep)
    before = fmean(curve(t.val.labels, t.val.scores[classical]).roc_auc() for t in trials)
    width, most = job.width, most_qubits(job.table, data.n_train, job.spec.encoder.coded)
    while width < most:
        width = min(2 * width, most)
        try:
            step.measurement(circuit := step.circuit(width))
            step.training_seconds(width)
            for other in job.methods.values():
                other.scorer.check_width(width)
            if step.plan(circuit, *data.gram_shape).seconds > _QUICK_SECONDS:
                return None
            wider = replace(method, encoder=replace(method.encoder, width=width))
            scores = Contest(splits).scores({classical: wider})
        except QadError:  # A run of this width would be refused, so it is no remedy.
            return None
        after = fmean(curve(splits[s].val.labels, scores[s][classical]).roc_auc() for s in splits)
        if after - before > lost / 2:
            return width
    return None


def _telling_constants(job: Job, trial: Trial) -> list[str]:
    """Name the columns that are constant in training, and differ in the anomalies above all."""
    train, val = job.table.values[trial.train_index], job.table.values[trial.val.index]
    differs, anomalous = changed(val, train[0]) | np.isnan(val), trial.val.labels == 1
    excess = differs[anomalous].mean(axis=0) - differs[~anomalous].mean(axis=0)
    telling = (train == train[0]).all(axis=0) & (excess > _TELLING)
    return [job.table.columns[i] for i in np.flatnonzero(telling)]
