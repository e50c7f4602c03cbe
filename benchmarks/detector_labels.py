"""The detector with ten labelled anomalies on ADBench, beside supervised models with the same rows.

    python benchmarks/detector_labels.py FOLDER [--seeds 5] [--kdd FILE]

The rows are drawn as in `detector_quality.py`. Ten of a set's distinct anomalies are labelled, or
half if it has fewer than twenty, and the others are tested. With `--kdd`, ten `neptune` attacks are
labelled instead, and the table shows how many attacks of other kinds are flagged.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from detector_quality import data_sets
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qad_core import QuantumDetector

LABELLED = 10
RIVALS = {
    "Logistic": make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced")),
    "Extra trees": ExtraTreesClassifier(random_state=0),
    "Extra trees, balanced": ExtraTreesClassifier(class_weight="balanced", random_state=0),
    "Boosting": GradientBoostingClassifier(max_features="sqrt", random_state=0),
}


def measure(rows, labels, seed):
    rng = np.random.default_rng(seed)
    normal, anomalies = (rng.permutation(np.flatnonzero(labels == label)) for label in (0, 1))
    n_train, n_known = min(len(normal) // 2, 1000), min(len(anomalies) // 2, LABELLED)
    train, known = normal[:n_train], anomalies[:n_known]
    tested = np.concatenate([normal[n_train : n_train + 5000], anomalies[n_known:]])
    both, test, truth = np.append(train, known), rows[tested], labels[tested]
    detector = QuantumDetector().fit(rows[train], anomalies=rows[known])
    scores = {"Detector": detector.anomaly_scores(test)}
    for name, model in RIVALS.items():
        scores[name] = model.fit(rows[both], labels[both]).predict_proba(test)[:, 1]
    alarms = {"False alarms at 1%": np.mean(-scores["Detector"][truth == 0] < detector.offset_)}
    return {name: roc_auc_score(truth, values) for name, values in scores.items()} | alarms


def unlabelled_kinds(path):
    """Return the share of each kind that is flagged, at a false-alarm rate of 1%."""
    frame = pd.read_csv(path, header=None).drop_duplicates().sample(frac=1, random_state=0)
    kinds = frame.pop(frame.columns[-1]).str.rstrip(".")
    frame, place = frame.add_prefix("column "), kinds.groupby(kinds).cumcount()
    train = (kinds == "normal") & (place < 2000)
    known = (kinds == "neptune") & (place < LABELLED)
    tested = ~train & ~known & (place < 7000)
    flags = {
        name: QuantumDetector().fit(frame[train], anomalies=rows).predict(frame[tested]) < 0
        for name, rows in (("No labels", None), ("Ten neptune", frame[known]))
    }
    numbers = frame.select_dtypes("number")
    trees = RIVALS["Extra trees"].fit(numbers[train | known], known[train | known])
    votes = trees.predict_proba(numbers[tested])[:, 1]
    flags["Extra trees"] = votes > np.quantile(votes[kinds[tested] == "normal"], 0.99)
    shares = pd.DataFrame(flags).groupby(kinds[tested].to_numpy()).mean()
    shares.loc["Mean of the other kinds"] = shares.drop(["normal", "neptune"]).mean()
    return shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--kdd", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.kdd:
        table = unlabelled_kinds(options.kdd)
    else:
        means = {
            name: pd.DataFrame([measure(rows, labels, s) for s in range(options.seeds)]).mean()
            for name, rows, labels in data_sets(options.folder)
        }
        table = pd.DataFrame(means).T
        table.loc["All"] = table.mean()
    print(table.to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
