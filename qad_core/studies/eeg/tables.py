"""From the fits to the study's tables."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from qad_core.studies.eeg.methods import FoldFit
from qad_core.studies.eeg.recordings import Recordings
from qad_core.studies.eeg.statistics import FoldScores, MetricEstimate, roc_auc

_PAIRS = (
    *(("circuit", rival) for rival in ("svm", "mlp")),
    ("circuit_natural", "circuit"),
    *((f"{method}_all_rows", method) for method in ("circuit", "svm", "mlp")),
)


def study_tables(fits: Sequence[FoldFit], data: Recordings) -> dict[str, pd.DataFrame]:
    cells = defaultdict(list)
    for fit in fits:
        cells[fit.fold.label, fit.fold.split, fit.method].append(fit)
    estimates, scores = {}, []
    for (label, split, method), members in cells.items():
        estimates[label, split, method], figures = judge_fits(members, data)
        scores.append({"label": label, "split": split, "method": method, **figures})
    gaps = [
        {"label": label, "split": split, "method": method, "against": against}
        | _judged("gap", estimate - estimates[label, split, against], 0.0)
        for (label, split, method), estimate in estimates.items()
        for first, against in _PAIRS
        if method == first
    ]
    return {
        "scores": pd.DataFrame(scores),
        "gaps": pd.DataFrame(gaps),
        "fits": pd.DataFrame(map(_fit_row, fits)),
        "losses": pd.DataFrame(
            _key(fit) | epoch._asdict() for fit in fits for epoch in fit.trained.history
        ),
    }


def judge_fits(
    fits: Sequence[FoldFit], data: Recordings
) -> tuple[MetricEstimate, dict[str, object]]:
    """Score one method on one label and split, over its folds and repeats."""
    fold, recordings = fits[0].fold, data.recordings
    groups = data.videos if fold.split == "video" else data.subjects
    labels, n_groups = data.labels[fold.label], len(groups.categories)
    rows = [FoldScores(labels[f.fold.test], f.test_scores, groups.codes[f.fold.test]) for f in fits]
    averaged = [part.averaged(recordings[f.fold.test]) for part, f in zip(rows, fits, strict=True)]
    # The ROC-AUC of yes-or-no answers is their balanced accuracy.
    answers = [part._replace(scores=np.heaviside(part.scores, 0)) for part in rows]
    truth, answered, _ = map(np.concatenate, zip(*answers, strict=True))
    precision, recall, f1, _ = precision_recall_fscore_support(
        truth, answered, average="binary", zero_division=np.nan
    )
    estimate, by_recording = roc_auc(rows, n_groups), roc_auc(averaged, n_groups)
    low, high = by_recording.interval()
    return estimate, {
        **_judged("roc_auc", estimate, 0.5),
        "recording_roc_auc": by_recording.value,
        "recording_low": low,
        "recording_high": high,
        "balanced_accuracy": roc_auc(answers, n_groups).value,
        "accuracy": np.mean(truth == answered),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }


def _judged(name: str, estimate: MetricEstimate, null: float) -> dict[str, object]:
    low, high = estimate.interval(least=0.0 if null else -1.0)
    side = (low > null) - (high < null)
    words = (
        ("at chance", "above chance", "below chance")
        if null
        else ("no difference shown", "better", "worse")
    )
    return {name: estimate.value, "low": low, "high": high, "outcome": words[side]}


def _key(fit: FoldFit) -> dict[str, object]:
    fold = fit.fold
    place = {"label": fold.label, "split": fold.split, "repeat": fold.repeat, "fold": fold.number}
    return place | {"method": fit.method}


def _fit_row(fit: FoldFit) -> dict[str, object]:
    return _key(fit) | {
        "train_rows": len(fit.fold.train),
        "test_rows": len(fit.fold.test),
        "setting": fit.setting,
        "kept_epoch": fit.trained.epoch or None,
        "seconds": fit.seconds,
        "device_circuits": fit.device_circuits or None,
    }
