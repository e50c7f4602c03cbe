"""Recall of anomalies planted in real tables, by the default detector and by PyOD.

    python benchmarks/planted.py FOLDER [--seeds 2] [--tables taxis,retail,kdd] [--without-pyod]

FOLDER holds `taxis/taxis.csv.gz`, `retail/2011-03.csv.gz` and `kdd99/kddcup.data_10_percent.gz`.
Each table is cut to at most 12,000 rows. With known-good rows, a method trains on half of them and
ranks the other half; without, it ranks them all. 0.3% of the ranked rows are anomalies of one
kind, and recall is the share of those among the top 1%.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from qad_core import QuantumDetector
from qad_core.detector.folds import detect_out_of_fold

MOST_ROWS, PLANTED, TOP = 12_000, 0.003, 0.01
PYOD = {"KNN": {}, "ECOD": {}, "IForest": {"random_state": 0}}


@dataclass(frozen=True)
class RealTable:
    rows: pd.DataFrame
    amounts: list[str]
    agreeing: list[str]
    """Columns whose values follow from other columns."""
    few_levels: list[str]
    fitting: list[str]
    """Categories whose levels follow from other columns."""


def taxis(folder: Path) -> RealTable:
    rows = pd.read_csv(folder / "taxis/taxis.csv.gz", parse_dates=["pickup", "dropoff"])
    amounts, boroughs = ["distance", "fare", "total"], ["pickup_borough", "dropoff_borough"]
    return RealTable(rows, [*amounts, "tip"], amounts, ["color", "payment"], boroughs)


def retail(folder: Path) -> RealTable:
    rows = pd.read_csv(folder / "retail/2011-03.csv.gz", parse_dates=["InvoiceDate"])[:MOST_ROWS]
    return RealTable(rows, ["Quantity", "UnitPrice"], ["UnitPrice"], ["Country"], ["Description"])


def kdd(folder: Path) -> RealTable:
    rows = pd.read_csv(folder / "kdd99/kddcup.data_10_percent.gz", header=None, nrows=100_000)
    rows = rows[rows.pop(41) == "normal."].add_prefix("x").sample(6000, random_state=0)
    return RealTable(rows, ["x4", "x5", "x22"], ["x22", "x23"], ["x1", "x3"], ["x1"])


def too_large(column: pd.Series, old: float, rng: np.random.Generator) -> float:
    """Ten times a large value of the column: one near its 99th percentile."""
    return round(10 * column.quantile(0.99) * rng.uniform(1, 1.2))


def tenfold(column: pd.Series, old: float, rng: np.random.Generator) -> float:
    """Ten times the row's own value, which is often still an ordinary value."""
    return 10 * (old or column[column > 0].median())


def disagreeing(column: pd.Series, old: float, rng: np.random.Generator) -> float:
    """Another row's value, which is ordinary by itself, but a third or three times this row's."""
    ordinary = column[column.between(*column.quantile([0.01, 0.99]))]
    return rng.choice(ordinary[(ordinary > 3 * old) | (ordinary < old / 3)])


def new_level(column: pd.Series, old: str, rng: np.random.Generator) -> str:
    return f"new {rng.integers(1000)}"


def misfitting(column: pd.Series, old: str, rng: np.random.Generator) -> str:
    """Another row's level."""
    return rng.choice(column[column != old].dropna())


KINDS: dict[str, tuple[str, Callable]] = {
    "too large": ("amounts", too_large),
    "tenfold": ("amounts", tenfold),
    "disagree": ("agreeing", disagreeing),
    "new level": ("few_levels", new_level),
    "misfit": ("fitting", misfitting),
}


def plant(
    rows: pd.DataFrame, table: RealTable, kind: str, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    field, value = KINDS[kind]
    rows, chosen = rows.copy(), rng.choice(len(rows), round(PLANTED * len(rows)), replace=False)
    for row in rows.index[chosen]:
        name = rng.choice(getattr(table, field))
        rows.loc[row, name] = value(table.rows[name], rows.loc[row, name], rng)
    return rows, chosen


def pyod_scores(train: pd.DataFrame | None, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """Numbers are standardised, and each category's 30 commonest levels get an indicator."""
    learned, scores = rows if train is None else train, {}
    numbers = [name for name in learned.select_dtypes("number") if name != "CustomerID"]
    texts = list(learned.select_dtypes(["object", "str"]))
    levels = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=31)
    for label, categories in ("numbers", []), ("all", texts):
        encoder = make_column_transformer(
            (StandardScaler(), numbers), (levels, categories), sparse_threshold=0
        ).fit(learned)
        for name, options in PYOD.items():
            detector = getattr(import_module(f"pyod.models.{name.lower()}"), name)(**options)
            detector.fit(encoder.transform(learned))
            scores[f"{name}, {label}"] = (
                detector.decision_scores_
                if train is None
                else detector.decision_function(encoder.transform(rows))
            )
    return scores


def recalls(table: RealTable, known_good: bool, seed: int, pyod: bool) -> pd.DataFrame:
    rng, found = np.random.default_rng(seed), {}
    trains = (rng.random(len(table.rows)) < 0.5) & known_good
    train = table.rows[trains] if known_good else None
    detector = QuantumDetector().fit(train) if known_good else None
    for kind in KINDS:
        rows, planted = plant(table.rows[~trains], table, kind, rng)
        own = detector.anomaly_scores(rows) if detector else detect_out_of_fold(rows).scores
        scores = {"qad": own} | (pyod_scores(train, rows) if pyod else {})
        shares = {name: pd.Series(-each).rank(pct=True)[planted] for name, each in scores.items()}
        found[kind] = {name: (each <= TOP).mean() for name, each in shares.items()}
    return pd.DataFrame(found).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--tables", default="taxis,retail,kdd")
    parser.add_argument("--without-pyod", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    results = {}
    for name in options.tables.split(","):
        table = {"taxis": taxis, "retail": retail, "kdd": kdd}[name](options.folder)
        for known_good in True, False:
            runs = [
                recalls(table, known_good, s, not options.without_pyod)
                for s in range(options.seeds)
            ]
            results[name, "known-good" if known_good else "alone"] = sum(runs) / len(runs)
    every = pd.concat(results)
    by_kind = every.groupby(level=2, sort=False).mean()
    for part in every, by_kind, by_kind.mean().to_frame("All kinds").T:
        print(part.to_string(float_format="{:.2f}".format), end="\n\n")


if __name__ == "__main__":
    main()
