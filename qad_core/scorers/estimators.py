"""Detectors of PyOD and scikit-learn as baselines, by a name such as `pyod:KNN(n_neighbors=9)`.

A name can only pick a class from the tables here and give it plain values, so it runs no code.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError, lookup, require

_PYOD = "ABOD CBLOF COPOD DIF ECOD GMM HBOS IForest INNE KDE KNN KPCA LODA LOF LUNAR MCD OCSVM PCA"
# By library, each class's module.
CLASSES = {
    "pyod": {name: f"pyod.models.{name.lower()}" for name in _PYOD.split()}
    | {"AutoEncoder": "pyod.models.auto_encoder", "VAE": "pyod.models.vae"},
    "sklearn": {
        "EllipticEnvelope": "sklearn.covariance",
        "GaussianMixture": "sklearn.mixture",
        "IsolationForest": "sklearn.ensemble",
        "KernelDensity": "sklearn.neighbors",
        "LocalOutlierFactor": "sklearn.neighbors",
        "OneClassSVM": "sklearn.svm",
        "SGDOneClassSVM": "sklearn.linear_model",
    },
}
# These rank each value among the training rows and the scored rows together.
_BY_BATCH = ("pyod:COPOD", "pyod:ECOD")


@dataclass(frozen=True, eq=False)
class OwnEstimator:
    """A detector that no name can describe, so that only this process can fit it."""

    estimator: Any

    def __str__(self) -> str:
        return f"{type(self.estimator).__name__}()"


def is_estimator_name(name: str) -> bool:
    return ":" in name


def depends_on_batch(name: str) -> bool:
    return name.partition("(")[0] in _BY_BATCH


def parse(name: str) -> tuple[str, str, dict[str, Any]]:
    """Return the library, the class and its parameters, without importing anything."""
    library, _, rest = name.partition(":")
    classes = lookup(CLASSES, library, "library of baselines")
    given, arguments = re.fullmatch(r"([^(]*)(.*)", rest, re.DOTALL).groups()  # type: ignore[union-attr]
    spelt = {known.lower(): known for known in classes}.get(given.strip().lower(), given)
    lookup(classes, spelt, f"detector of {library}")
    try:
        match ast.parse(f"f{arguments or '()'}", mode="eval").body:
            case ast.Call(ast.Name(), [], keywords) if all(each.arg for each in keywords):
                return library, spelt, {str(k.arg): ast.literal_eval(k.value) for k in keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise QadError(f"Expected plain parameters, as in pyod:KNN(n_neighbors=9), got {name[:200]!r}.")


def tidy_name(name: str) -> str:
    return _name(*parse(name))


def describe(estimator: Any) -> str | OwnEstimator:
    """Name an estimator where a name can, so that a run's folder can repeat and keep it."""
    scores = hasattr(estimator, "decision_function") or hasattr(estimator, "score_samples")
    novelty = hasattr(estimator, "novelty")  # Without it, LocalOutlierFactor hides both.
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and (scores or novelty)):
        raise QadError(
            "A baseline is a name, or a detector of scikit-learn or PyOD with `fit` and "
            f"`decision_function` or `score_samples`. Got {estimator!r:.80}."
        )
    kind = type(estimator)
    library = kind.__module__.partition(".")[0]
    if kind.__name__ in CLASSES.get(library, ()):
        defaults = kind().get_params(deep=False)
        given = estimator.get_params(deep=False).items()
        changed = {key: value for key, value in given if repr(value) != repr(defaults[key])}
        if all(type(value) in (bool, int, float, str, type(None)) for value in changed.values()):
            return _name(library, kind.__name__, changed)
    return OwnEstimator(estimator)


def fit_estimator(
    source: str | OwnEstimator, train: Floats, seed: int
) -> Callable[[Floats], Floats]:
    """Fit a copy, and return the function that scores rows; higher is more anomalous."""
    from sklearn.base import clone

    estimator = _built(source) if isinstance(source, str) else clone(source.estimator, safe=False)
    if getattr(estimator, "random_state", 0) is None:
        estimator.random_state = seed
    if hasattr(estimator, "novelty"):
        estimator.novelty = True
    estimator.fit(train)
    if hasattr(estimator, "decision_scores_"):  # PyOD's mark, and its scores have qad's sign.
        return estimator.decision_function
    return partial(
        _negated, getattr(estimator, "decision_function", None) or estimator.score_samples
    )


def _built(name: str) -> Any:
    library, kind, parameters = parse(name)
    if library == "pyod":
        require("pyod", extra="pyod", purpose=f"The baseline {name}")
    return getattr(import_module(CLASSES[library][kind]), kind)(**parameters)


def _name(library: str, kind: str, parameters: dict[str, Any]) -> str:
    listed = ",".join(f"{key}={value!r}" for key, value in sorted(parameters.items()))
    return f"{library}:{kind}" + f"({listed})" * bool(listed)


def _negated(score: Callable[[Floats], Floats], rows: Floats) -> Floats:
    return -np.asarray(score(rows), dtype=np.float64)
