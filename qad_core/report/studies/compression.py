"""The compression study's page, from its stored tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from pandas import DataFrame

from qad_core.report import charts
from qad_core.report.blocks import Column, Figure, PageSection, PageTable
from qad_core.report.studies.plots import bars, lines
from qad_core.report.study_page import frame_table
from qad_core.studies.study import Tables

_FEW_GATES = 6
_COLUMNS = {
    "model": Column("Model"),
    "task": Column("Task"),
    "comparison": Column("Comparison"),
    "method": Column("Method"),
    "backend": Column("Back end"),
    "experiment": Column("Experiment"),
    "repeat": Column("Repeat", "d"),
    "mask": Column("Mask"),
    "job_ids": Column("Jobs"),
    "terms": Column("Terms", ".3g"),
    "gates": Column("Gates", ".1f"),
    "fewest_gates": Column("At level 3", ".1f"),
    "executed_gates": Column("Gates run", ".1f"),
    "lambda": Column("Lambda", "g"),
    "kept": Column("Terms kept", ".0%"),
    "accuracy": Column("Accuracy", ".3f"),
    "accuracy_sd": Column("SD", ".3f"),
    "test_bce": Column("Test BCE", ".3f"),
    "test_bce_sd": Column("SD of BCE", ".3f"),
    "acceptance": Column("Acceptance", ".3g"),
    "learner": Column("Learner", ".3f"),
    "theirs": Column("Rival", ".3f"),
    "greedy": Column("Greedy", ".3f"),
    "random": Column("Random", ".3f"),
    "gap": Column("Gap", "+z.3f"),
    "low": Column("95% from", "z.3f"),
    "high": Column("95% to", "z.3f"),
    "wins": Column("Wins", "d"),
    "pairs": Column("Pairs", "d"),
    "p": Column("p", ".2g"),
    "holm": Column("Holm's p", ".2g"),
    "rows": Column("Rows", ",d"),
    "largest_error": Column("Largest error", ".2g"),
}


def sections(tables: Tables, results: Mapping[str, Any]) -> list[PageSection]:
    published, metric = results["protocol"] == "published", f"Test {results['metric']}"
    chosen_on = "training" if published else "validation"
    return [
        _frontier(tables, results, metric, chosen_on),
        _rivals(tables, chosen_on),
        _ablation(tables, metric, published),
        _back_ends(tables, results["task"], published),
    ]


def _frontier(
    tables: Tables, results: Mapping[str, Any], metric: str, chosen_on: str
) -> PageSection:
    measures = ["gates", "fewest_gates", "accuracy", "test_bce", "acceptance"]
    means = _means(tables["frontier"], ["model", "task", "terms"], measures)
    models = dict(list(means.groupby("model", sort=False)))
    spread = "Means over repeats, with one standard deviation."
    accuracy = {name: lines(rows, "task", "accuracy", metric) for name, rows in models.items()}
    for chart in accuracy.values():
        band = {"type": "rect", "x0": 0, "x1": _FEW_GATES, "yref": "paper", "y0": 0, "y1": 1}
        chart.layout["shapes"] = [
            band | {"layer": "below", "fillcolor": "#f3f1fb", "line": {"width": 0}}
        ]
    losses = {name: lines(rows, "task", "test_bce", "Test BCE") for name, rows in models.items()}
    compiled = means[means["task"] == results["task"]].dropna(subset="fewest_gates")
    blocks: list[Figure | PageTable] = [
        Figure(
            "Accuracy against gates", f"{spread} The band is 0 to {_FEW_GATES} gates.", accuracy
        ),
        Figure("Cross-entropy against gates", f"{spread} Lower is better.", losses),
        Figure(
            "What the transpiler saves",
            "Level 3 merges the gates of a circuit with one row's features in it. Any circuit on "
            "two qubits needs three CNOTs at most, pruned or not.",
            {"": lines(compiled, "model", "fewest_gates", "Gates at level 3")},
        ),
    ]
    filtered = {name: rows for name, rows in models.items() if rows["acceptance"].min() < 1}
    if filtered:
        caption = (
            "The mean chance that a test row passes every filter. A device needs its inverse "
            "times as many shots, and extra qubits and gates that no count here includes."
        )
        views = {
            name: lines(rows, "task", "acceptance", "Acceptance") for name, rows in filtered.items()
        }
        for name, chart in views.items():
            chances = filtered[name]["acceptance"]
            chart.layout["yaxis"] |= charts.log_axis("Acceptance", chances, tickformat=".3~g")
        blocks.append(Figure("Acceptance probability", caption, views))
    sweep = _means(
        tables["lambda_sweep"], ["model", "task", "lambda"], ["gates", "kept", *measures[2:4]]
    )
    chosen = _means(tables["chosen"], ["model", "task"], ["terms", *measures])
    sizes = "model task terms gates fewest_gates accuracy accuracy_sd test_bce"
    masks = tables["chosen"].query("task == @results['task']")
    blocks += [
        _table(
            "Chosen sizes",
            f"Each repeat keeps its smallest learner with the best accuracy on {chosen_on} rows.",
            chosen,
            f"{sizes} acceptance",
        ),
        _table(
            "Frontier",
            spread,
            means,
            f"{sizes} test_bce_sd acceptance",
        ),
        _table(
            "Lambda sweep",
            f"Each repeat keeps the learner with the least {chosen_on} BCE + λ × gates.",
            sweep,
            "model task lambda gates kept accuracy accuracy_sd test_bce",
        ),
        _table(
            "Chosen masks",
            "Which of XX, YY and ZZ are kept, by layer and then by pair of qubits.",
            masks,
            "model task repeat mask gates accuracy",
        ),
    ]
    intro = (
        "Each step removes the entangler that matters least to the training loss, and retrains the "
        "rest, until none is left. BCE is binary cross-entropy. Gates are counted after "
        f"transpiling for {results['calibration']} at level {results['level']}."
    )
    return PageSection("Frontier", blocks, intro)


def _rivals(tables: Tables, chosen_on: str) -> PageSection:
    gaps = (
        f"The pure learner's size and its rival are both chosen on {chosen_on} rows, in each "
        "repeat. Method is the commonest choice. Each interval stands alone."
    )
    methods = tables["baselines"].pivot_table("accuracy", "method", "task", sort=False)
    columns = [Column("Method"), *(Column(str(task), ".3f") for task in methods.columns)]
    rows = methods.reset_index().to_numpy().tolist()
    blocks = [
        _table(
            "Learner against rivals",
            gaps,
            tables["rivals"],
            "task method learner theirs gap low high",
        ),
        PageTable("Baselines", "Mean test accuracy of each method.", columns, rows),
    ]
    intro = (
        "The Fourier SVM is classical, and has the frequencies that the circuit's encoding gives. "
        "The unentangled circuit reads products of qubits, which the learner's readout lacks. "
        "It and the unpruned circuit get as many training steps as a whole frontier."
    )
    return PageSection("Rivals", blocks, intro if chosen_on == "validation" else "")


def _ablation(tables: Tables, metric: str, published: bool) -> PageSection:
    keys = ["model", "task", "comparison", "mode", "terms"]
    means = _means(tables["mask_ablation"], keys, ["gates", "accuracy"])
    means["series"] = means["mode"] if published else means["mode"] + ", " + means["comparison"]
    blocks: list[Figure | PageTable] = []
    for model, rows in means.groupby("model", sort=False):
        tasks = reversed(list(rows.groupby("task", sort=False)))
        views = {str(task): lines(part, "series", "accuracy", metric) for task, part in tasks}
        for chart in () if published else views.values():
            for trace in chart.data[:-1]:
                colour = charts.QUANTUM if "greedy" in trace["name"] else charts.CLASSICAL
                dash = "dot" if "scratch" in trace["name"] else "solid"
                trace["line"] |= {"color": colour, "dash": dash}
        caption = "Mean and standard deviation, at the gate count of the greedy mask of that size."
        blocks.append(Figure(f"Greedy against random: {model}", caption, views))
    sizes = means.pivot_table(["accuracy", "gates"], [*keys[:3], "terms"], "mode", sort=False)
    sizes = sizes["accuracy"].assign(gates=sizes["gates", "greedy"]).reset_index()
    sizes["gap"] = sizes["greedy"] - sizes["random"]
    tests = (
        "Wilcoxon's one-sided test over repeats and sizes. Pairs share rows, so p is too small."
        if published
        else "One difference per repeat, averaged over sizes; one-sided, corrected over this table."
    )
    shown = "model task comparison greedy random gap low high wins pairs p holm"
    blocks += [
        _table("Ablation tests", tests, tables["ablation_tests"], shown),
        _table(
            "Ablation by size",
            "Mean test accuracy.",
            sizes,
            "model task comparison terms gates greedy random gap",
        ),
    ]
    intro = (
        "Random masks start afresh and train briefly, while greedy ones keep all their training."
        if published
        else "Pruned: both orders start from one trained learner and retrain equally. From "
        "scratch: both masks start again from the same new weights."
    )
    return PageSection("Random masks", blocks, intro)


def _back_ends(tables: Tables, task: str, published: bool) -> PageSection:
    pooled, blocks = tables["pooled_inference"], list[Figure | PageTable]()
    caption = "The share of rows that are right, over all repeats, with a 95% binomial interval."
    for experiment, rows in pooled.groupby("experiment", sort=False):
        title = "Exact against noisy" if experiment == "noisy" else "Exact against the device"
        blocks.append(Figure(title, caption, {"": lines(rows, "backend", "accuracy", "Accuracy")}))
        ends = rows[rows["terms"].isin([rows["terms"].min(), rows["terms"].max()])]
        blocks.append(Figure(f"{title}: the two ends", caption, {"": bars(ends)}))
    about = f"{caption} The error is that of an expectation, against qad's own simulator."
    shown = "experiment backend terms gates executed_gates rows accuracy low high largest_error"
    blocks.append(_table("Inference", about, pooled, shown))
    jobs = tables["inference"].query("job_ids != ''")
    if len(jobs):
        about = "The device's own records are under these numbers."
        blocks.append(_table("Device jobs", about, jobs, "backend repeat terms rows job_ids"))
    weights = "is trained again on other rows" if published else "keeps its weights from pruning"
    intro = f"The pure learner on the task “{task}”. At each size it {weights}."
    return PageSection("Back ends", blocks, intro)


def _means(table: DataFrame, keys: list[str], measures: Sequence[str]) -> DataFrame:
    groups = table.astype(dict.fromkeys(measures, float)).groupby(keys, sort=False)[list(measures)]
    return groups.mean().join(groups.std().add_suffix("_sd")).reset_index()


def _table(title: str, caption: str, frame: DataFrame, names: str) -> PageTable:
    present = (name for name in names.split() if name in frame and frame[name].notna().any())
    return frame_table(title, caption, frame, {name: _COLUMNS[name] for name in present})
