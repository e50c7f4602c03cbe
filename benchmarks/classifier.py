"""Held-out accuracy of `QuantumClassifier` beside classical models, all at their defaults.

    python benchmarks/classifier.py

Each figure is the mean over ten stratified 70/30 splits, with the worst split in brackets.
"""

from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import shown

from qad_core import QuantumClassifier

TABLES = {
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "moons": datasets.make_moons(400, noise=0.2, random_state=1),
    "digits": datasets.load_digits(return_X_y=True),
}
MODELS = {
    "Adam": QuantumClassifier(),
    "natural gradient": QuantumClassifier(optimiser="natural"),
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    "RBF SVM": make_pipeline(StandardScaler(), SVC()),
}

if __name__ == "__main__":
    splits = StratifiedShuffleSplit(10, test_size=0.3, random_state=1)
    for table, (rows, labels) in TABLES.items():
        print(f"{table}, {rows.shape[0]:,} × {rows.shape[1]}")
        for name, model in MODELS.items():
            found = cross_validate(model, rows, labels, cv=splits)
            scores, seconds = found["test_score"], shown(found["fit_time"].mean())
            print(f"  {name}: {scores.mean():.3f} ({scores.min():.3f}), {seconds} a fit")
