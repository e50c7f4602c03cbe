"""Choices, paired tests and intervals, from the tables of single trials."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas import DataFrame
from scipy import stats

from qad_core.base.arrays import Floats
from qad_core.studies.compression.trials import PURE, Record

TRIAL = ["model", "task", "repeat"]
_GAP = ("gap", "low", "high")


def chosen(table: DataFrame, by: Sequence[str]) -> DataFrame:
    """Return each group's first row with the best accuracy on the rows for choices."""
    return table.loc[table.groupby(list(by), sort=False)["choice_accuracy"].idxmax()]


def lambda_sweep(frontier: DataFrame, lambdas: Sequence[float]) -> DataFrame:
    """For each trial and λ, pick the point of the frontier with the least BCE + λ · gates."""
    whole = frontier.groupby(TRIAL)["terms"].transform("max")
    priced = frontier.assign(kept=frontier["terms"] / whole).merge(
        DataFrame({"lambda": lambdas}), how="cross"
    )
    priced["cost"] = priced["choice_bce"] + priced["lambda"] * priced["gates"]
    best = priced.loc[priced.groupby([*TRIAL, "lambda"], sort=False)["cost"].idxmin()]
    return best[[*TRIAL, "lambda", "terms", "gates", "kept", "accuracy", "test_bce"]]


def paired(differences: Floats, overlap: float = 0.0, n_test: float = np.inf) -> Record:
    """Test whether differences lie above zero, and give their mean's 95% interval.

    Independent ones get Wilcoxon's test, with zeros dropped. Those from repeats that share the part
    `overlap` of their test rows get the t-test of Nadeau & Bengio (2003, Machine Learning 52).
    A few repeats can agree by luck, so the variance is at least that of counting `n_test` rows.
    """
    differences, n = np.round(differences, 9), len(differences)  # so that ties are ties
    found = {"pairs": n, "wins": int(np.sum(differences > 0)), "gap": differences.mean()}
    low, high, p = np.nan, np.nan, 1.0
    if n > 1:
        variance = max(differences.var(ddof=1), max(abs(found["gap"]), 1 / n_test) / n_test)
        error = np.sqrt(variance * (1 / n + overlap / (1 - overlap)))
        low, high = found["gap"] + error * stats.t.ppf([0.025, 0.975], n - 1)
        if overlap and error:
            p = stats.t.sf(found["gap"] / error, n - 1)
        elif differences.any():
            p = stats.wilcoxon(differences[differences != 0], alternative="greater").pvalue
    return found | {"low": low, "high": high, "p": p}


def holm(p: pd.Series) -> pd.Series:
    """Adjust p-values for the number of tests (Holm 1979)."""
    return (p.sort_values() * np.arange(len(p), 0, -1)).cummax().clip(upper=1)[p.index]


def ablation_tests(ablation: DataFrame, overlap: float, published: bool) -> DataFrame:
    """Greedy against random masks: one difference per repeat, or as published one per size too."""
    groups, rows = ["model", "task", "comparison"], []
    for key, group in ablation.groupby(groups, sort=False):
        units = ["repeat", "terms"] if published else ["repeat"]
        means = group.pivot_table("accuracy", units, "mode")
        test = paired((means["greedy"] - means["random"]).to_numpy(), overlap)
        rows.append(dict(zip(groups, key, strict=True)) | means.mean().to_dict() | test)
    tests = DataFrame(rows)
    if published:  # Its pairs are dependent, so an interval from them would mislead.
        return tests.drop(columns=["low", "high"])
    return tests.assign(holm=holm(tests["p"]))


def rivals(
    frontier: DataFrame, baselines: DataFrame, overlap: float, n_test: int, tested: bool
) -> DataFrame:
    """Set the pruned pure learner against the chosen classical method, and against each control."""
    repeats, rows = ["task", "repeat"], []
    learner = chosen(frontier[frontier["model"] == PURE], repeats)
    for name, methods in baselines.groupby("rival", sort=False):
        both = learner.merge(chosen(methods, repeats), on=repeats, suffixes=("", "_rival"))
        for task, group in both.groupby("task", sort=False):
            ours, theirs = group["accuracy"], group["accuracy_rival"]
            test = paired((ours - theirs).to_numpy(), overlap, n_test)
            rows.append(
                {"task": task, "rival": name, "method": group["method"].value_counts().idxmax()}
                | {"gates": group["gates"].mean(), "learner": ours.mean(), "theirs": theirs.mean()}
                | {key: test[key] if tested or key == "gap" else np.nan for key in _GAP}
            )
    return DataFrame(rows)


def pooled_inference(inference: DataFrame) -> DataFrame:
    """Count right rows over all repeats, with Clopper and Pearson's 95% interval."""
    groups = inference.groupby(["experiment", "backend", "terms"], sort=False, as_index=False)
    means = dict.fromkeys(["gates", "executed_gates"], "mean")
    pooled = groups.agg(means | {"rows": "sum", "correct": "sum", "largest_error": "max"})
    counts = zip(pooled["correct"], pooled["rows"], strict=True)
    ends = [stats.binomtest(*each).proportion_ci() for each in counts]
    pooled["accuracy"] = pooled["correct"] / pooled["rows"]
    return pd.concat([pooled, DataFrame(ends, columns=["low", "high"])], axis=1)
