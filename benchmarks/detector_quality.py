"""ROC-AUC and false-alarm rates of the default detector on ADBench, beside its twins and PyOD.

    python benchmarks/detector_quality.py FOLDER [--seeds N] [--unlabelled|--half] [--without-pyod]

FOLDER holds ADBench's `.npz` files. Each seed trains on half of a set's distinct normal rows, at
most 1,000, and tests on every anomaly and at most 5,000 other normal rows. With `--unlabelled`,
every method instead gets at most 3,000 rows of both classes, and has to rank those same rows.
With `--half`, repeated rows stay and half of all normal rows train, as in published tables.
"""

import argparse
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from qad_core import QuantumDetector
from qad_core.detector.choice import MethodChoice
from qad_core.detector.folds import detect_out_of_fold
from qad_core.detector.rivals import Rivals
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.reading import typed_rows

# Every third set by ADBench's number. The method was chosen without them.
SET_ASIDE = ("celeba", "letter", "optdigits", "shuttle", "vertebral", "wine")

PYOD = {
    "KNN, mean": ("KNN", {"method": "mean"}),
    "KNN": ("KNN", {}),
    "KDE": ("KDE", {}),
    "LOF": ("LOF", {}),
    "INNE": ("INNE", {"random_state": 0}),
    "GMM": ("GMM", {"random_state": 0}),
    "IForest": ("IForest", {"random_state": 0}),
    "OCSVM": ("OCSVM", {}),
    "HBOS": ("HBOS", {}),
    "ECOD": ("ECOD", {}),
}
HINDSIGHT = ["KNN, mean", "LOF", "IForest", "OCSVM"]
RATES = (0.01, 0.05)


def data_sets(folder: Path, distinct: bool = True) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for path in sorted(folder.glob("*.npz"), key=lambda path: int(path.stem.split("_")[0])):
        with np.load(path) as file:
            rows, first = np.unique(file["X"].astype(np.float64), axis=0, return_index=True)
            kept = (rows, file["y"][first]) if distinct else (file["X"].astype(float), file["y"])
            yield path.stem.split("_", 1)[1], *kept


def pyod_scores(train: np.ndarray, test: np.ndarray | None) -> dict[str, np.ndarray]:
    """Score the test rows or, without them, the training rows."""
    scaler, scores = StandardScaler().fit(train), {}
    for label, (name, options) in PYOD.items():
        detector = getattr(import_module(f"pyod.models.{name.lower()}"), name)(**options)
        detector.fit(scaler.transform(train))
        scores[label] = (
            detector.decision_scores_
            if test is None
            else detector.decision_function(scaler.transform(test))
        )
    return scores


def with_normal_rows(rows: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, float]:
    normal = np.random.default_rng(seed).permutation(np.flatnonzero(labels == 0))
    n_train = min(len(normal) // 2, 1000)
    tested = np.concatenate([normal[n_train : n_train + 5000], np.flatnonzero(labels)])
    train, test, truth = rows[normal[:n_train]], rows[tested], labels[tested]
    model = QuantumDetector().fit(train).model_
    found, typed = model.detect(test), typed_rows(train)
    rivals = Rivals(*MethodChoice.of(model.settings).settled(typed, known_normal=True))
    others = rivals.scores(typed, test, seed=0)
    scores = {
        "Detector": found.scores,
        "Kernel only": others["quantum:dense:kernel-only"],
        "RBF twin": others["twin:rbf:detector"],
        "RBF kernel only": others["twin:rbf:kernel-only"],
        "Product twin": others["twin:product:detector"],
    } | pyod_scores(train, test)
    alarms = {f"p ≤ {rate}": np.mean(found.p_values[truth == 0] <= rate) for rate in RATES}
    return {name: roc_auc_score(truth, values) for name, values in scores.items()} | alarms


def with_half(rows: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, float]:
    """At most 10,000 of the other normal rows are tested."""
    normal = np.random.default_rng(seed).permutation(np.flatnonzero(labels == 0))
    half = len(normal) // 2
    tested = np.concatenate([normal[half : half + 10_000], np.flatnonzero(labels)])
    scores = QuantumDetector().fit(rows[normal[:half]]).anomaly_scores(rows[tested])
    return {"Detector": roc_auc_score(labels[tested], scores)}


def unlabelled(rows: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, float]:
    rng, share = np.random.default_rng(seed), min(1, 3000 / len(rows))
    classes = (rng.permutation(np.flatnonzero(labels == label)) for label in (0, 1))
    drawn = np.concatenate([c[: max(round(share * len(c)), 10)] for c in classes])
    found = detect_out_of_fold(rows[drawn], DetectorSettings(random_state=seed))
    scores = {"Detector": found.scores} | pyod_scores(rows[drawn], None)
    return {name: roc_auc_score(labels[drawn], values) for name, values in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--unlabelled", action="store_true")
    parser.add_argument("--half", action="store_true")
    parser.add_argument("--without-pyod", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measure = unlabelled if options.unlabelled else with_half if options.half else with_normal_rows
    if options.without_pyod:
        PYOD.clear()
    table = pd.DataFrame(
        {
            name: pd.DataFrame([measure(rows, labels, s) for s in range(options.seeds)]).mean()
            for name, rows, labels in data_sets(options.folder, distinct=not options.half)
        }
    ).T
    if HINDSIGHT[0] in table:
        table["Best of four"] = table[HINDSIGHT].max(axis=1)
    aside = table.index.isin(SET_ASIDE)
    groups = {"Tuning sets": table[~aside], "Set aside": table[aside], "All": table}
    means = pd.DataFrame({name: group.mean() for name, group in groups.items()}).T
    print(pd.concat([table, means]).to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
