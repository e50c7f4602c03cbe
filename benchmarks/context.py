"""The detector with a context, beside its RBF twin, on series and on a shop's invoice lines.

    python benchmarks/context.py nab FOLDER NAB_SCORE.py
    python benchmarks/context.py skab FOLDER
    python benchmarks/context.py retail FOLDER

`nab` takes series as `NAME.csv.gz`, and a module with `read_series`, `unscored_rows` and
`standard_score`. `skab` takes runs as `NAME.csv.gz`, and `retail` the months `2011-03.csv.gz` and
`2011-04.csv.gz`. Every third series or run, in order of name, was set aside while tuning.
"""

import argparse
import runpy
from collections.abc import Iterator
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

from qad_core.data.reading import ContextOptions
from qad_core.detector.choice import MethodChoice
from qad_core.detector.context_folds import detect_in_context
from qad_core.detector.detection import Detection
from qad_core.detector.in_context import fit_detector
from qad_core.detector.settings import DetectorSettings

METHODS = "quantum:dense:detector", "twin:rbf:detector"
SKAB_TRAINING_ROWS = 400
FEWEST_LINES, PLANTED, TOP = 5, 60, 0.01


def detect(
    method: str, train: pd.DataFrame | None, rows: pd.DataFrame, options: ContextOptions
) -> Detection:
    choice = MethodChoice.from_keys({}, method)
    if train is None:
        return detect_in_context(rows, options, DetectorSettings(), choice)
    return fit_detector(train, None, choice, options).detect(rows)


def parts(names: list[str]) -> Iterator[tuple[str, list[str]]]:
    aside = sorted(names)[1::3]
    yield "tuned on", [name for name in names if name not in aside]
    yield "set aside", aside
    yield "all", names


def nab(folder: Path, scorer: Path) -> None:
    tool = runpy.run_path(str(scorer))
    series = tool["read_series"](folder)
    options = ContextOptions(time="timestamp", window="auto", adapt=True)
    for method in METHODS:
        scores, start = {}, process_time()
        for name, frame in series.items():
            rows, n = frame[["timestamp", "value"]], tool["unscored_rows"](frame)
            scores[name] = np.r_[np.zeros(n), detect(method, rows[:n], rows[n:], options).scores]
        rate = sum(map(len, series.values())) / (process_time() - start)
        for part, names in parts(list(series)):
            score = tool["standard_score"]({name: series[name] for name in names}, scores)
            print(f"{method}, {part} ({len(names)}): {score:.1f}")
        print(f"{method}: {rate:,.0f} rows a second of CPU time")


def skab(folder: Path) -> None:
    runs = {path.name: pd.read_csv(path, sep=";") for path in sorted(folder.glob("*.csv.gz"))}
    options, n = ContextOptions(time="datetime", window="auto"), SKAB_TRAINING_ROWS
    for method in METHODS:
        counts = {}
        for name, frame in runs.items():
            rows = frame.drop(columns=["anomaly", "changepoint"])
            flags = detect(method, rows[:n], rows[n:], options).flags
            counts[name] = np.bincount(2 * frame.anomaly[n:].astype(int) + flags, minlength=4)
        for part, names in parts(list(runs)):
            quiet, false, missed, caught = np.sum([counts[name] for name in names], axis=0)
            f1, alarms = 2 * caught / (2 * caught + false + missed), false / (false + quiet)
            print(f"{method}, {part} ({len(names)}): F1 {f1:.3f} at {alarms:.1%} false alarms")


def planted(history: pd.DataFrame, rows: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.Index]:
    """Give one line each of some customers ten times their largest quantity in `history`.

    That quantity must be ordinary overall: at most the 99.5th percentile.
    """
    own = history.Quantity.abs().groupby(history.CustomerID).agg(["max", "size"])
    own = own[(own["size"] >= FEWEST_LINES) & (10 * own["max"] <= history.Quantity.quantile(0.995))]
    lines = rows[rows.CustomerID.isin(own.index) & (rows.Quantity > 0)]
    lines = lines.sample(frac=1, random_state=seed).drop_duplicates("CustomerID")[:PLANTED]
    rows = rows.copy()
    rows.loc[lines.index, "Quantity"] = 10 * own["max"][lines.CustomerID].to_numpy()
    return rows, lines.index


def retail(folder: Path) -> None:
    march, april = (pd.read_csv(folder / f"2011-{month}.csv.gz") for month in ("03", "04"))
    by = ContextOptions(by="CustomerID")
    timed = ContextOptions(by="CustomerID", time="InvoiceDate")
    for case, train, rows, options in (
        ("April after March, no context", march, april, ContextOptions()),
        ("April after March, by", march, april, by),
        ("April after March, by and time", march, april, timed),
        ("March alone, by", None, march, by),
        ("March alone, by and time", None, march, timed),
    ):
        changed, which = planted(march, rows, seed=1)
        for method in METHODS:
            scores = detect(method, train, changed, options).scores
            recall = (scores[which] > np.quantile(scores, 1 - TOP)).mean()
            print(f"{case}, {method}: {recall:.0%} of {len(which)} in the top 1%", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["nab", "skab", "retail"])
    parser.add_argument("paths", nargs="+", type=Path)
    given = parser.parse_args()
    if given.data == "nab":
        nab(*given.paths)
    else:
        (skab if given.data == "skab" else retail)(*given.paths)


if __name__ == "__main__":
    main()
