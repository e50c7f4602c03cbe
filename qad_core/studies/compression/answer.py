"""The study's answer in words and headline tables."""

from typing import Any

import numpy as np
from pandas import DataFrame

from qad_core.base.text import count
from qad_core.evaluation.verdict import outcome_of
from qad_core.studies.compression.hardware import budgets
from qad_core.studies.compression.samples import Sample, Source
from qad_core.studies.compression.spec import CompressionSpec
from qad_core.studies.compression.trials import PURE
from qad_core.studies.study import Findings, Tables

_SIGNIFICANT = 0.05
_RIVALS = {
    "classical": "The chosen classical method (mostly {})",
    "unentangled": "An unentangled circuit that reads ⟨ZZ⟩",
    "unpruned": "The unpruned circuit, trained as long,",
}
_VERDICTS = {
    "quantum": "the learner wins",
    "classical": "the learner loses",
    "tie": "a tie",
    "inconclusive": "no clear difference",
}


def findings(
    spec: CompressionSpec, source: Source, first: Sample, tables: Tables, device: Any
) -> Findings:
    task, frontier = source.tasks[-1], tables["frontier"]
    pure = frontier[frontier["model"] == PURE]
    whole = pure[(pure["task"] == task) & (pure["terms"] == pure["terms"].max())]
    picked = tables["chosen"].query("model == @PURE and task == @task")
    rivals = {row.rival: row for row in tables["rivals"].query("task == @task").itertuples()}
    results = {
        "protocol": spec.protocol,
        "metric": source.metric,
        "task": task,
        "calibration": spec.calibration,
        "level": spec.level,
        "gates": picked["gates"].mean(),
        "accuracy": picked["accuracy"].mean(),
        "whole_gates": whole["gates"].mean(),
        "whole_accuracy": whole["accuracy"].mean(),
        "whole_fewest_gates": whole["fewest_gates"].mean(),
        "outcomes": {name: _outcome(row) for name, row in rivals.items()},
        "device": device,
    }
    sentences = [
        _compression(results, "training" if spec.published else "validation"),
        _rivalry(tables["rivals"]),
        _ablation(tables["ablation_tests"], task),
        _noise(tables["pooled_inference"]),
    ]
    shown = pure[pure["terms"].isin([0, *budgets(int(pure["terms"].max()))])]
    wide = shown.pivot_table("accuracy", "terms", "task", sort=False)
    headline = {
        "accuracy_by_gates": shown.groupby("terms")[["gates"]].mean().join(wide).reset_index(),
        "against": tables["rivals"][["task", "method", "learner", "theirs", "low", "high"]],
    }
    if spec.published:
        headline["against"] = headline["against"].drop(columns=["low", "high"])
    heading = f"Pruned from {results['whole_gates']:.3g} two-qubit gates to {results['gates']:.3g}"
    if not np.isnan(rivals["classical"].low):
        heading += f"; against classical, {_VERDICTS[results['outcomes']['classical']]}"
    rows = f"{len(first.train.labels):,} training, "
    rows += "no" if spec.published else f"{len(first.choice.labels):,}"
    scope = (
        f"{spec.protocol.capitalize()} protocol on {source.description}: "
        f"{count(spec.pure.repeats, 'repeat')} of {rows} validation and "
        f"{len(first.test.labels):,} test rows; {spec.qubits} qubits on {spec.calibration}"
    )
    return Findings(
        heading,
        " ".join(sentences),
        " ".join([f"{scope}.", *source.notes]),
        {**tables, **headline},
        list(headline),
        results,
        source.digest,
    )


def _outcome(rival: Any) -> str:
    return outcome_of(None if np.isnan(rival.low) else (rival.low, rival.high))


def _compression(found: dict[str, Any], rows: str) -> str:
    return (
        f"On {found['task']}, the pure learner chosen on {rows} rows keeps {found['gates']:.3g} of "
        f"{found['whole_gates']:.3g} two-qubit gates on average, at a test {found['metric']} of "
        f"{found['accuracy']:.3f}. Transpiling each row at level 3, with no pruning, leaves "
        f"{found['whole_fewest_gates']:.3g}."
    )


def _rivalry(rivals: DataFrame) -> str:
    sentences: list[str] = []
    for name, rows in rivals.groupby("rival", sort=False):
        *others, own = rows.itertuples()
        sentence = f"{_RIVALS[str(name)].format(own.method)} has {own.theirs:.3f}"
        if not np.isnan(own.low):
            gap = "" if sentences else "95% interval of the gap "
            gap += f"{own.low:+z.3f} to {own.high:+z.3f}"
            sentence += f": {_VERDICTS[_outcome(own)]} ({gap})"
            for outcome, words in _VERDICTS.items():
                if tasks := [row.task for row in others if _outcome(row) == outcome]:
                    sentence += f"; on {' and '.join(tasks)}, {words}"
        sentences.append(f"{sentence}.")
    return " ".join(sentences)


def _ablation(tests: DataFrame, task: str) -> str:
    own = tests[(tests["model"] == PURE) & (tests["task"] == task)]
    if "holm" not in tests:
        [row] = own.itertuples()
        return (
            f"Greedy masks beat random ones in {row.wins} of {row.pairs} pairs (gap "
            f"{row.gap:+z.3f}, p = {row.p:.2g}), but they trained longer and the pairs share rows."
        )
    gaps = own.set_index("comparison")["gap"]
    return (
        f"Greedy order gains {gaps['pruned']:+z.3f} over random order, and its masks "
        f"{gaps['from scratch']:+z.3f} when trained afresh; after Holm's correction, "
        f"{np.sum(tests['holm'] < _SIGNIFICANT)} of {len(tests)} such gains are significant."
    )


def _noise(pooled: DataFrame) -> str:
    last = pooled[pooled["experiment"] == pooled["experiment"].iloc[-1]]
    exact, device = last[last["terms"] == last["terms"].max()].iloc[:2].itertuples()
    return (
        f"Unpruned, it gets {device.correct:,} of {device.rows:,} rows right on {device.backend}, "
        f"and {exact.correct:,} exactly."
    )
