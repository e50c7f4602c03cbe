"""From each dataset's comparison to tables, tests and one verdict."""

import hashlib
from collections.abc import Mapping
from typing import Any

from pandas import DataFrame

from qad_core.base.errors import QadError
from qad_core.base.text import count
from qad_core.evaluation.ranks import (
    ALPHA,
    mean_ranks,
    pairwise_tests,
    tally,
    typical_gap,
    wilcoxon_p,
)
from qad_core.evaluation.verdict import HEADINGS, TIE_MARGIN, outcome_of
from qad_core.runs.execution import Execution
from qad_core.runs.summary import Summary
from qad_core.studies.benchmark.measuring import DatasetResults
from qad_core.studies.benchmark.spec import BenchmarkSpec
from qad_core.studies.study import Findings


def compute(spec: BenchmarkSpec, context: Execution) -> Findings:
    found = DatasetResults(spec, context)
    found.measure()
    if len(found.summaries) < 2:
        name, cause = next(iter(found.failures.items()))
        raise QadError(
            f"Only {len(found.summaries)} of {len(found.files)} files could be compared. "
            f"{name}: {cause}"
        )
    own = {name: summary.results for name, summary in found.summaries.items()}
    roc_aucs = DataFrame({name: {m: r.roc_auc for m, r in own[name].items()} for name in own}).T
    datasets = DataFrame(_dataset(*each) for each in found.summaries.items())
    pairs = pairwise_tests(roc_aucs)
    ranks = _ranks(roc_aucs, pairs)
    results: dict[str, Any] = _overall(datasets) | {
        "mean_ranks": dict(zip(ranks.method, ranks.mean_rank, strict=True)),
        "left_out": found.failures,
        "reused": found.reused,
    }
    digest = hashlib.sha256("".join(sorted(found.digests.values())).encode()).hexdigest()
    scope = (
        f"{len(own):,} datasets, {len(ranks):,} methods and {count(len(spec.seed_list), 'seed')}."
    )
    scope += f" {found.reused:,} were finished earlier." * bool(found.reused)
    scope += f" {count(len(found.failures), 'file')} had to be left out." * bool(found.failures)
    if spec.data.digest not in (None, digest):
        scope += " The data differs from that of the benchmark that this repeats."
    tables = {
        "datasets": datasets[["dataset", "quantum", "classical", "gap", "verdict"]],
        "ranks": ranks,
        "left out": DataFrame(found.failures.items(), columns=["file", "cause"]),
        "ROC-AUC": roc_aucs.rename_axis("dataset").reset_index(),
        "pairs": pairs,
        "dataset details": datasets,
    }
    return Findings(
        heading=f"{HEADINGS[results['outcome']]} over {len(own):,} datasets",
        answer=_words(results, ranks),
        scope=scope,
        tables=tables,
        headline=["datasets", "ranks", *["left out"] * bool(found.failures)],
        results=results,
        data_hash=digest,
    )


def _dataset(name: str, summary: Summary) -> dict[str, Any]:
    verdict, data = summary.verdict, summary.data
    low, high = verdict.interval or (None, None)
    return {
        "dataset": name,
        "quantum": verdict.quantum.roc_auc,
        "classical": verdict.classical.roc_auc,
        "gap": verdict.difference,
        "low": low,
        "high": high,
        "verdict": verdict.outcome,
        "quantum_method": verdict.quantum.method,
        "classical_method": verdict.classical.method,
        **data.model_dump(include={"distinct_rows", "columns", "n_train", "n_test"}),
        "test_anomalies": data.test_anomalies,
        "notes": " ".join(data.notes),
    }


def _ranks(roc_aucs: DataFrame, pairs: DataFrame) -> DataFrame:
    """Each method's wins, ties and losses are those against the method of the best mean rank."""
    ranks = mean_ranks(roc_aucs).rename_axis("method").reset_index(name="mean_rank")
    ranks["roc_auc"] = ranks.method.map(roc_aucs.mean())
    best = pairs[pairs.method == ranks.method[0]].set_index("against")
    record = best.losses.astype(str) + "/" + best.ties.astype(str) + "/" + best.wins.astype(str)
    return ranks.assign(win_tie_loss=ranks.method.map(record), holm_p=ranks.method.map(best.holm_p))


def _overall(datasets: DataFrame) -> dict[str, Any]:
    """One test, of the methods that validation rows chose, so nothing is picked on test rows."""
    gaps = datasets.gap.to_numpy()
    gap, interval = typical_gap(gaps)
    figures = {"gap": gap, "interval": interval, "p": wilcoxon_p(gaps), **tally(gaps)}
    means = {f"{side}_roc_auc": datasets[side].mean() for side in ("quantum", "classical")}
    return {"outcome": outcome_of(interval)} | figures | means


def _words(results: Mapping[str, Any], ranks: DataFrame) -> str:
    if interval := results["interval"]:
        certainty = f"95% interval {interval[0]:+z.3f} to {interval[1]:+z.3f}"
        advice = " More datasets would narrow it." * (results["outcome"] == "inconclusive")
    else:
        certainty, advice = "no interval", " It takes at least 6 datasets to name a winner."
    best, beaten = ranks.iloc[0], int((ranks.holm_p <= ALPHA).sum())
    return (
        "With each side's method chosen on validation rows, the mean test ROC-AUC is "
        f"{results['quantum_roc_auc']:.3f} for the quantum side and "
        f"{results['classical_roc_auc']:.3f} for the classical. The quantum side has "
        f"{count(results['wins'], 'win')}, {count(results['ties'], 'tie')} within {TIE_MARGIN:g} "
        f"and {results['losses']:,} {'loss' if results['losses'] == 1 else 'losses'}. The typical "
        f"gap is {results['gap']:+z.3f} ({certainty}; Wilcoxon p = {results['p']:.2g}).{advice} "
        f"{best.method} has the best mean rank, {best.mean_rank:.1f}. It differs significantly "
        f"from {beaten:,} of the other {len(ranks) - 1:,} methods, after Holm's correction."
    )
