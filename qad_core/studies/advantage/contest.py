"""Train a support vector classifier on every engineered set, with every kernel."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from pandas import DataFrame

from qad_core.base.arrays import Floats
from qad_core.base.text import count
from qad_core.diagnostics.geometry import closest_classical
from qad_core.evaluation.interval import paired_difference
from qad_core.evaluation.metrics import curve
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.evaluation.verdict import outcome_of
from qad_core.runs.execution import Execution
from qad_core.studies import four_maps
from qad_core.studies.advantage import sets
from qad_core.studies.advantage.sets import RBF, AdvantageSpec, Points
from qad_core.studies.study import Findings

CLASSICAL = "classical"
PENALTIES = (1.0, 10.0, 100.0)  # the SVC's C; untuned, the first

SetName = tuple[str, str]  # built for, and the recipe


class ClassifierFit(NamedTuple):
    kernel: str
    val_roc_auc: float
    scores: Floats  # of every point


class AdvantageSeed(NamedTuple):
    trials: dict[SetName, Trial]
    fits: list[dict[str, Any]]
    differences: dict[str, float]


def compute(spec: AdvantageSpec, context: Execution) -> Findings:
    source = (four_maps.table_of(spec.data, context), spec.data) if spec.data else None

    def work(seed: int) -> AdvantageSeed:
        return _one_seed(spec, sets.points_of(spec, source, seed), seed)

    n_train = source[1].n_train if source else (spec.points or sets.POINTS) // 2
    measured = four_maps.each_seed(spec.seed_list, context, "classifiers", n_train, work)
    by_seed = DataFrame(line for one in measured for line in one.fits)
    keys = ["built_for", "labels", "learner"]
    learners = by_seed.groupby(keys, sort=False)[["accuracy", "roc_auc"]].mean().reset_index()
    gaps = DataFrame(_gap(name, measured) for name in measured[0].trials if name[0] != RBF)
    heading, answer, results = _conclusion(gaps, learners, len(measured))
    first, origin = next(iter(measured[0].trials.values())), "Uniform angles"
    if source:
        origin = f"Rows of {source[1].title} with engineered labels"
    return Findings(
        heading=heading,
        answer=answer,
        scope=f"{origin}, on {count(spec.quantum.qubits, 'qubit')}: {count(len(measured), 'seed')} "
        f"of {n_train:,} training, {len(first.val.index):,} validation and "
        f"{len(first.test.index):,} test points. Every set is built for the kernel that it names."
        + "".join(f" {note}" for note in (source[1].notes(source[0]) if source else ())),
        tables={
            "sets": gaps[["built_for", "labels", "own_roc_auc", "classical_roc_auc", "outcome"]],
            "gaps": gaps,
            "learners": learners,
            "learners by seed": by_seed,
        },
        headline=["sets"],
        results=results | {"n_train": n_train, "controls": spec.controls},
        data_hash=source[0].digest if source else None,
    )


def _one_seed(spec: AdvantageSpec, points: Points, seed: int) -> AdvantageSeed:
    train, val, test = points.parts
    penalties = PENALTIES if spec.controls else PENALTIES[:1]
    learners = {name: {name: gram} for name, gram in points.quantum.items()}
    learners[CLASSICAL] = points.classical
    trials, lines = {}, []
    for built_for, recipe, labels in sets.engineered_sets(spec, points, seed):
        fits = {n: _best(grams, labels, points, penalties) for n, grams in learners.items()}
        scored = [
            ScoredRows(points.index[p], labels[p], {n: fit.scores[p] for n, fit in fits.items()})
            for p in (val, test)
        ]
        trials[built_for, recipe] = Trial(points.index[train], scored[0], scored[1])
        lines += [
            {
                "seed": seed,
                "built_for": built_for,
                "labels": recipe,
                "learner": name,
                "kernel": fit.kernel,
                "accuracy": np.mean((fit.scores[test] > 0) == labels[test]),
                "roc_auc": curve(labels[test], fit.scores[test]).roc_auc(),
            }
            for name, fit in fits.items()
        ]
    differences = {
        name: closest_classical(gram[train, train], points.angles[name][train]).difference
        for name, gram in points.quantum.items()
    }
    return AdvantageSeed(trials, lines, differences)


def _best(
    grams: Mapping[str, Floats], labels: np.ndarray, points: Points, penalties: Sequence[float]
) -> ClassifierFit:
    """Choose the kernel and the penalty on validation points."""
    from sklearn import config_context
    from sklearn.svm import SVC

    train, val, _ = points.parts

    def fit(name: str, penalty: float) -> ClassifierFit:
        svc = SVC(kernel="precomputed", C=penalty).fit(grams[name][train, train], labels[train])
        scores = svc.dual_coef_[0] @ grams[name][svc.support_] + svc.intercept_[0]
        return ClassifierFit(name, curve(labels[val], scores[val]).roc_auc(), scores)

    with config_context(assume_finite=True, skip_parameter_validation=True):
        fits = [fit(name, penalty) for name in grams for penalty in penalties]
    return max(fits, key=lambda one: one.val_roc_auc)


def _gap(name: SetName, measured: Sequence[AdvantageSeed]) -> dict[str, Any]:
    n, (built_for, recipe) = len(measured), name
    gap = paired_difference(
        [one.trials[name] for one in measured], [built_for] * n, [CLASSICAL] * n
    )
    low, high = gap.interval or (None, None)
    return {
        "built_for": built_for,
        "labels": recipe,
        "own_roc_auc": gap.first_roc_auc,
        "classical_roc_auc": gap.second_roc_auc,
        "gap": gap.mean,
        "low": low,
        "high": high,
        "outcome": outcome_of(gap.interval),
        "geometric_difference": fmean(one.differences[built_for] for one in measured),
    }


def _conclusion(
    gaps: DataFrame, learners: DataFrame, n_seeds: int
) -> tuple[str, str, dict[str, Any]]:
    quantum = learners[learners.learner != CLASSICAL]
    others = quantum[(quantum.learner != quantum.built_for) & (quantum.built_for != RBF)]
    own, classical = gaps.own_roc_auc.mean(), gaps.classical_roc_auc.mean()
    wins = int((gaps.outcome == "quantum").sum())
    sentences = [
        f"On labels that were built from it, a quantum kernel reaches a test ROC-AUC of {own:.3f} "
        f"against {classical:.3f} for the classical side, averaged over {count(len(gaps), 'set')}.",
        f"It clearly wins on {wins} of them."
        if n_seeds > 1
        else "One seed gives no interval, so no winner is named.",
    ]
    if len(others):
        sentences.append(f"The other maps reach {others.roc_auc.mean():.3f} on the same labels.")
    control = learners[learners.built_for == RBF].set_index("learner").roc_auc
    if len(control):
        sentences.append(
            f"Labels built from the RBF kernel give the classical side {control[CLASSICAL]:.3f} "
            f"and the maps {control.drop(CLASSICAL).mean():.3f}."
        )
    sentences.append(
        "Each set favours its own kernel by construction, and says nothing of real labels. "
        "A classical computer worked out every kernel here, so none is a computational advantage."
    )
    heading = f"Quantum wins on {wins} of {count(len(gaps), 'set')} built for it"
    results = {"sets": len(gaps), "wins": wins, "own_roc_auc": own, "classical_roc_auc": classical}
    if n_seeds == 1:
        heading = f"{own:.2f} against {classical:.2f}, on labels built for the quantum kernel"
    return heading, " ".join(sentences), results
