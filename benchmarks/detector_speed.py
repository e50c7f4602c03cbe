"""Time the detector on KDD Cup 1999, beside scikit-learn's nearest neighbours and isolation forest.

    python benchmarks/detector_speed.py kddcup.data_10_percent.gz [PART ...]

Each part runs in a process of its own, so that its peak memory, data frame included, is its own.
Every method is fitted on the 97,278 normal rows and scores all 494,021.
"""

import resource
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from statistics import fmean, median
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from timing import shown

from qad_core import QuantumDetector


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = perf_counter()
    return call(*arguments), perf_counter() - start


def report(name: str, fit: float, score: float, labels: np.ndarray, scores: np.ndarray) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{name}: fit {shown(fit)}, score {shown(score)}, peak {peak:.2f} GB, "
        f"ROC-AUC {roc_auc_score(labels, scores):.4f}"
    )


def detector(frame: pd.DataFrame, labels: np.ndarray) -> None:
    fitted, fit = timed(QuantumDetector().fit, frame[labels == 0])
    found, score = timed(fitted.detect, frame)
    report(f"Detector, {fitted.n_qubits_} qubits", fit, score, labels, found.scores)
    row = frame.iloc[[5]]
    for name, one in ("frame", row), ("dict", row.to_dict("records")):
        seconds = median(timed(fitted.detect, one)[1] for _ in range(500))
        print(f"One row as a {name}: {shown(seconds)}")


def growth(frame: pd.DataFrame, labels: np.ndarray) -> None:
    """Score distinct rows at once, and a tenth at a time: a block's repeats are scored once."""
    fitted, rows = QuantumDetector().fit(frame[labels == 0]), frame.sample(200_000, random_state=0)
    rows["x4"] += np.arange(len(rows)) / len(rows)
    for size in (20_000, 200_000):
        parts = [rows[top : top + size] for top in range(0, len(rows), size)]
        tracemalloc.start()
        seconds = fmean(timed(fitted.detect, part)[1] for part in parts)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{size:,} distinct rows: {shown(seconds)}, peak {peak / 1e6:.0f} MB with the result")


def out_of_fold(frame: pd.DataFrame, labels: np.ndarray) -> None:
    from qad_core.detector.folds import detect_out_of_fold

    print(f"Out of fold: {shown(timed(detect_out_of_fold, frame)[1])}")


def standardised(frame: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    from sklearn.preprocessing import StandardScaler

    rows = pd.get_dummies(frame).to_numpy(np.float64)
    return StandardScaler(copy=False).fit(rows[labels == 0]).transform(rows)


def forest(frame: pd.DataFrame, labels: np.ndarray) -> None:
    from sklearn.ensemble import IsolationForest

    rows = standardised(frame, labels)
    fitted, fit = timed(IsolationForest(random_state=0, n_jobs=-1).fit, rows[labels == 0])
    scores, score = timed(fitted.score_samples, rows)
    report("Isolation forest", fit, score, labels, -scores)


def neighbours(frame: pd.DataFrame, labels: np.ndarray) -> None:
    """A brute-force search costs the same for every row, so a tenth of them is timed."""
    from sklearn.neighbors import NearestNeighbors

    rows = standardised(frame, labels)
    fitted, fit = timed(NearestNeighbors(n_jobs=-1).fit, rows[labels == 0])
    (distances, _), score = timed(fitted.kneighbors, rows[::10])
    report(
        "Nearest neighbours, 10 × a tenth", fit, 10 * score, labels[::10], distances.mean(axis=1)
    )


PARTS = {part.__name__: part for part in (detector, forest, neighbours, growth, out_of_fold)}

if __name__ == "__main__":
    path, *parts = sys.argv[1:]
    if len(parts) == 1:
        table = pd.read_csv(path, header=None).add_prefix("x")
        PARTS[parts[0]](table, (table.pop("x41") != "normal.").to_numpy(int))
    else:
        for name in parts or PARTS:
            subprocess.run([sys.executable, "-u", __file__, path, name], check=True)
