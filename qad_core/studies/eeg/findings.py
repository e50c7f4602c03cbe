"""Run every fit, word the answer, and bundle a model for the live service."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from qad_core.base.text import count
from qad_core.encoders.columns import ColumnEncoder
from qad_core.numerics.blas import blas_threads
from qad_core.numerics.threads import N_THREADS
from qad_core.runs.execution import Execution
from qad_core.studies.eeg.bundle import BANDS, FEATURES, EegBundle, Recording
from qad_core.studies.eeg.folds import Fold, make_folds
from qad_core.studies.eeg.methods import FoldFit, fit_method
from qad_core.studies.eeg.recordings import Recordings, read_recordings
from qad_core.studies.eeg.spec import LABELS, METHODS, SPLITS, TITLES, EegSpec
from qad_core.studies.eeg.tables import study_tables
from qad_core.studies.study import Findings, Tables
from qad_core.variational.model import ClassifierModel

_MOST_REPLAYED = 40  # recordings


def compute(spec: EegSpec, context: Execution) -> Findings:
    data = context.step("load", lambda: read_recordings(spec))
    fits = _fit_all(data, spec, context)
    tables = context.step("evaluate", lambda: study_tables(fits, data))
    first = tables["scores"][tables["scores"].split == spec.splits[0]]
    circuits = first[first.method == "circuit"]
    outcomes = sorted(set(circuits.outcome))
    heading = f"The circuit is {outcomes[0]} on {SPLITS[spec.splits[0]]}"
    heading += ", for one label of two" if len(outcomes) > 1 else ""
    answer = " ".join([*_answer(tables, spec), "This is no medical tool."])
    headline = first[["label", "method", "roc_auc", "low", "high", "accuracy"]]
    figures = circuits.set_index("label")[["roc_auc", "low", "high", "outcome"]]
    return Findings(
        heading,
        answer,
        _scope(data, spec),
        {"results": headline, **tables},
        headline=["results"],
        results={"split": spec.splits[0], "circuit": figures.to_dict("index")},
        data_hash=data.digest(),
        files={"model.qad": _bundle(fits, data, spec, tables, answer).save},
    )


def _fit_all(data: Recordings, spec: EegSpec, context: Execution) -> list[FoldFit]:
    plan = {
        method: [
            fold
            for label in spec.labels
            for split in (spec.splits if method in METHODS else spec.splits[:1])
            for fold in make_folds(data, spec, label, split, method.endswith("_all_rows"))
        ]
        for method in (*METHODS, *spec.variants)
    }
    fits: list[FoldFit] = []
    total = sum(map(len, plan.values()))

    def fit_folds(method: str, folds: list[Fold]) -> None:
        # The MLP's steps are Python's, so a second thread would only fight for the interpreter.
        threads = 1 if method.startswith("mlp") else N_THREADS
        run = Parallel(threads, backend="threading", return_as="generator")
        for fit in run(delayed(fit_method)(method, fold, data, spec) for fold in folds):
            fits.append(fit)
            context.progress(len(fits), total)

    context.progress(0, total)
    with blas_threads(0):
        for method, folds in plan.items():
            context.step(method, partial(fit_folds, method, folds))
    order = {label: i for i, label in enumerate(spec.labels)}
    return sorted(fits, key=lambda fit: (order[fit.fold.label], spec.splits.index(fit.fold.split)))


def _answer(tables: Tables, spec: EegSpec) -> list[str]:
    scores, gaps = tables["scores"], tables["gaps"]
    sentences = []
    for split in spec.splits:
        rows = scores[(scores.split == split) & (scores.method == "circuit")].itertuples()
        told = " and ".join(f"{_result(row)} for {LABELS[str(row.label)]}" for row in rows)
        sentences.append(f"On {SPLITS[split]} the circuit is {told}.")
    rivals = scores[(scores.split == spec.splits[0]) & (scores.method != "circuit")]
    for label, above in rivals[rivals.low > 0.5].groupby("label", sort=False):
        names = ", ".join(f"“{TITLES[row.method]}” {row.roc_auc:.3f}" for row in above.itertuples())
        sentences.append(f"Above chance for {LABELS[label]} on {SPLITS[spec.splits[0]]}: {names}.")
    if leaky := [SPLITS[split] for split in spec.splits if split in ("row", "published")]:
        sentences.append(
            f"Training and test rows share recordings under {' and '.join(leaky)}, which says "
            "nothing about new people."
        )
    shown = gaps[gaps.low.gt(0) | gaps.high.lt(0)]
    differences = "; ".join(
        f"“{TITLES[row['method']]}” is {row['outcome']} than “{TITLES[row['against']]}” by "
        f"{abs(row['gap']):.3f} for {LABELS[row['label']]} on {SPLITS[row['split']]}"
        for row in shown.to_dict("records")
    )
    sentences.append(
        f"Of {len(gaps)} comparisons between methods, {len(shown) or 'none'} "
        f"{'show' if len(shown) > 1 else 'shows'} a difference"
        + (f", where luck alone would give one in twenty: {differences}." if differences else ".")
    )
    return sentences


def _result(row: Any) -> str:
    return (
        f"{row.outcome} (ROC-AUC {row.roc_auc:.3f}, 95% interval {row.low:.3f} to {row.high:.3f})"
    )


def _scope(data: Recordings, spec: EegSpec) -> str:
    return (
        f"{count(len(data.features), 'row')} of {count(len(data.subjects.categories), 'subject')} "
        f"and {count(len(data.videos.categories), 'video')}, after dropping {data.n_duplicates:,} "
        f"duplicate and {data.n_unusable:,} incomplete rows; {count(spec.repeats, 'repeat')}"
    )


def _bundle(
    fits: Sequence[FoldFit], data: Recordings, spec: EegSpec, tables: Tables, answer: str
) -> EegBundle:
    """Keep the first fold's models: chosen by position, and never by their scores."""
    circuit, svm = (next(fit for fit in fits if fit.method == name) for name in ("circuit", "svm"))
    fold, scores = circuit.fold, tables["scores"]
    training = data.features[fold.train]
    # One row gives the names and the medians, and no column can then pass for a counter.
    columns = ColumnEncoder.fit(pd.DataFrame(np.median(training, axis=0)[None], columns=FEATURES))
    places = np.array([columns.outputs.index(name) for name in FEATURES])
    embedding = replace(circuit.embedding, kept=places[circuit.embedding.kept])
    model = ClassifierModel(columns, embedding, spec.layers, circuit.trained.parameters, (0, 1))

    # A split by rows tests only a few of a recording's readings, which are too few to replay.
    tested = np.flatnonzero(np.isin(data.recordings, data.recordings[fold.test]))
    unused = np.setdiff1d(tested, np.union1d(fold.train, fold.validation))
    bands, test = data.features[:, : len(BANDS)], pd.Series(np.union1d(fold.test, unused))
    held_out = [
        Recording(
            str(data.subjects[rows.iloc[0]]),
            str(data.videos[rows.iloc[0]]),
            int(data.labels[fold.label][rows.iloc[0]]),
            bands[rows],
        )
        for _, rows in test.groupby(data.recordings[test])
    ]
    return EegBundle(
        model,
        svm.trained.parameters,
        np.quantile(bands[fold.train], [0, 1], axis=0),
        tuple(held_out[:_MOST_REPLAYED]),
        LABELS[fold.label],
        _validity(scores[(scores.label == fold.label) & (scores.method == "circuit")], fold),
        {
            "answer": answer,
            "scope": _scope(data, spec),
            "scores": json.loads(scores.to_json(orient="records")),
            "losses": [epoch._asdict() for epoch in circuit.trained.history],
            "kept_epoch": circuit.trained.epoch,
            "split": fold.split,
        },
    )


def _validity(scores: pd.DataFrame, fold: Fold) -> str:
    by_split = {row.split: row for row in scores.itertuples()}
    if "subject" in by_split:
        row = by_split["subject"]
        said = (
            f"On unseen subjects, circuits trained like this one are {_result(row)}, and get "
            f"{row.accuracy:.0%} of single readings right."
        )
        if row.outcome != "above chance":
            said += " Its answers about a new person are not known to beat a coin toss."
    else:
        said = (
            "This model was never scored on unseen subjects. On "
            f"{SPLITS[fold.split]} it is {_result(by_split[fold.split])}."
        )
    if fold.split != "subject":
        said += " The replayed rows were held out, but their subjects were not."
    return said
