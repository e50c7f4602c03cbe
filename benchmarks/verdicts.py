"""Measure how often the verdict names a winner when the true gap is known.

    python benchmarks/verdicts.py [--trials 1000] [--only TEXT] [--advice]

Every trial draws a fresh pool of rows from one population, and every seed splits that pool, so
rows recur across seeds as they do in a run. A sweep's cases go through its own pools, choice and
verdict; the last one is `sweep` itself, on rows whose labels mean nothing.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from scipy.special import ndtri

from qad_core import sweep
from qad_core.data.table import make_table
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.evaluation.verdict import Verdict, decide
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.pools import fit_to_pools, split_pools
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.settings import ScoringSpec
from qad_core.sweeps.confirmation import best_trial
from qad_core.sweeps.grid import Cell, expand, make_cells

# Scores of shape (methods, query rows), given training rows and query rows.
Detectors = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Pool:
    normal: int
    anomalies: int
    n_train: int
    n_held_out: int  # validation rows, and as many test rows; a tenth are anomalies


LONE = Pool(400, 2, 60, 10)  # One anomaly a seed, of two or of eight.
FEW = Pool(400, 8, 60, 10)
TINY = Pool(200, 12, 60, 60)
SCANT = Pool(300, 24, 60, 60)  # A sweep needs more, to set a third aside.
SMALL = Pool(700, 70, 60, 300)
LARGE = Pool(45_000, 5_000, 60, 300)


@dataclass(frozen=True)
class Case:
    pool: Pool
    seeds: int
    cells: int = 1  # equally good methods on the quantum side
    gap: float = 0.0
    roc_auc: float = 0.85
    fitted: bool = False  # real detectors in place of drawn scores
    rivals: int = 1  # equally good methods on the classical side
    swept: bool = False  # chosen and confirmed as in a sweep
    whole: bool = False  # by the whole engine

    def __str__(self) -> str:
        methods = "fitted knn" if self.fitted else f"scores near {self.roc_auc}"
        rivals = f", best of {self.cells}" if self.cells > 1 else ""
        if self.swept:
            methods = "real kernels on noise" if self.whole else methods
            rivals = f", sweep of {self.cells} against {self.rivals}"
        rows = f"{self.pool.normal + self.pool.anomalies:,} rows, {self.pool.anomalies:,} anomalies"
        return f"{rows} | {self.seeds} | {methods}{rivals} | {self.gap}"


swept = partial(Case, cells=50, rivals=50, swept=True)

CASES = [
    *(Case(pool, seeds) for pool in (TINY, SMALL, LARGE) for seeds in (3, 10, 30)),
    *(Case(pool, seeds) for pool in (LONE, FEW) for seeds in (10, 200)),
    Case(SMALL, 100),
    *(Case(pool, 10, roc_auc=0.98) for pool in (TINY, SMALL, LARGE)),
    *(Case(pool, 30, fitted=True) for pool in (TINY, SMALL, LARGE)),
    *(Case(pool, 30, cells=5) for pool in (TINY, SMALL)),
    *(Case(pool, 30, cells=50) for pool in (TINY, SMALL, LARGE)),
    *(Case(LARGE, seeds, gap=0.05) for seeds in (10, 30)),
    Case(SMALL, 30, gap=0.05),
    *(swept(pool, 30) for pool in (SCANT, SMALL, LARGE)),
    swept(SMALL, 10),
    *(swept(pool, 30, rivals=1) for pool in (SMALL, LARGE)),
    swept(SMALL, 10, fitted=True),
    *(swept(pool, 30, gap=0.05) for pool in (LARGE, SMALL)),
    swept(SMALL, 5, whole=True),
]
ADVISED = [
    Case(pool, 10, gap=gap, roc_auc=0.98) for pool in (FEW, SMALL, LARGE) for gap in (0, 0.005)
]


def drawn_scores(case: Case, labels: np.ndarray, rng: np.random.Generator) -> Detectors:
    """Unit-variance scores: a part per row, a part per row and method, and a part per seed."""
    roc_aucs = np.array([case.roc_auc] * case.rivals + [case.roc_auc + case.gap] * case.cells)
    shift = np.sqrt(2) * ndtri(roc_aucs)[:, None]
    lasting = np.sqrt(0.4) * rng.standard_normal((len(labels), 1), dtype=np.float32)
    lasting = lasting + np.sqrt(0.4) * rng.standard_normal((len(labels), len(shift)), np.float32)

    def detect(train: np.ndarray, query: np.ndarray) -> np.ndarray:
        luck = 0.15 * rng.standard_normal(shift.shape)  # how well each method happened to fit
        noise = np.sqrt(0.2) * rng.standard_normal((len(shift), len(query)))
        return lasting[query].T + noise + (shift + luck) * labels[query]

    return detect


def fitted_scores(case: Case, labels: np.ndarray, rng: np.random.Generator) -> Detectors:
    """Nearest neighbours on separate columns of one distribution: equally good by symmetry."""
    views = rng.standard_t(5, (case.cells + case.rivals, len(labels), 3)) + 1.5 * labels[:, None]
    settings, knn = ScoringSpec(), BASELINES["knn"]
    return lambda train, query: np.stack([knn(v[train], v[query], settings, 0) for v in views])


def simulate(case: Case, rng: np.random.Generator) -> str:
    """Return the outcome of one whole run on a fresh pool."""
    return next(verdicts(case, rng)).outcome


def verdicts(case: Case, rng: np.random.Generator) -> Iterator[Verdict]:
    """Yield the verdict on a fresh pool, and then that with as many seeds as it advises."""
    pool, rare = case.pool, case.pool.n_held_out // 10
    labels = np.repeat([0, 1], [pool.normal, pool.anomalies])
    detect = (fitted_scores if case.fitted else drawn_scores)(case, labels, rng)
    names = [f"method {i}" for i in range(case.cells + 1)]
    trials = []

    def add_seed() -> None:
        normal = rng.choice(pool.normal, pool.n_train + 2 * (pool.n_held_out - rare), False)
        anomalies = pool.normal + rng.choice(pool.anomalies, 2 * rare, False)
        train = normal[: pool.n_train]
        parts = np.hstack([normal[pool.n_train :].reshape(2, -1), anomalies.reshape(2, -1)])
        scores = np.split(detect(train, parts.ravel()), 2, axis=1)
        val, test = (
            ScoredRows(rows, labels[rows], dict(zip(names, block, strict=True)))
            for rows, block in zip(parts, scores, strict=True)
        )
        trials.append(Trial(train, val, test))

    seeds = [case.seeds]
    while seeds:
        while len(trials) < int(seeds[0]):
            add_seed()
        yield (verdict := decide(trials, names[1:], names[:1]))
        seeds = re.findall(r"about (\d+) seeds", verdict.sentence)


def advice(trials: int) -> None:
    """Follow each piece of advice on the number of seeds, and count how often it settles."""
    print("| Pool | Seeds | Methods | True gap | Advised | Then settled |\n" + "|---" * 6 + "|")
    for case in ADVISED:
        rng = np.random.default_rng(0)
        pairs = (list(islice(verdicts(case, rng), 2)) for _ in range(trials))
        after = [pair[1].outcome != "inconclusive" for pair in pairs if len(pair) == 2]
        print(f"| {case} | {len(after)} of {trials} | {sum(after)} |", flush=True)


def simulate_sweep(case: Case, rng: np.random.Generator) -> str:
    """Return the outcome of one sweep on a fresh pool."""
    pool, size = case.pool, case.pool.n_held_out
    labels = np.repeat([0, 1], [pool.normal, pool.anomalies])
    table = make_table(rng.standard_normal((len(labels), 4)), labels, "abcd")
    spec, grid = sweep_of(case)
    if case.whole:
        with patch("qad_core.runs.stages.load_table", return_value=table):
            return sweep(spec, grid, out=None).verdict.outcome
    detect = (fitted_scores if case.fitted else drawn_scores)(case, labels, rng)
    data = fit_to_pools(table, DataSpec(n_train=pool.n_train, n_val=size, n_test=size))

    roc_aucs = np.zeros(case.rivals + case.cells)
    for seed in range(case.seeds):
        rows = split_pools(table, data, seed, "search")
        scores, anomalous = detect(rows.train.index, rows.val.index), rows.val.labels == 1
        ranked = scores[:, anomalous, None] > scores[:, None, ~anomalous]
        roc_aucs += ranked.mean(axis=(1, 2)) / case.seeds
    # Cell i holds the i-th method of each side.
    position = {
        "quantum:dense:gp": lambda i: case.rivals + i,
        "twin:rbf-tuned:gp": lambda i: i % case.rivals,
    }
    members = [
        SimpleNamespace(
            cell=i,
            results={
                m if i else m.replace("-tuned", ""): SimpleNamespace(val_roc_auc=roc_aucs[at(i)])
                for m, at in position.items()
            },
        )
        for i in range(case.cells)
    ]
    choices = [best_trial(cells_of(case), members, side) for side in (0, 1)]
    chosen = {c.method: at(c.cell) for c, at in zip(choices, position.values(), strict=True)}

    trials = []
    for seed in range(case.seeds):
        rows = split_pools(table, data, seed, "confirmation")
        scores = detect(rows.train.index, rows.test.index)
        test = ScoredRows(
            rows.test.index, rows.test.labels, {m: scores[i] for m, i in chosen.items()}
        )
        trials.append(
            Trial(rows.train.index, ScoredRows(rows.val.index, rows.val.labels, {}), test)
        )
    return decide(trials, *([method] for method in chosen)).outcome


def sweep_of(case: Case) -> tuple[dict, dict]:
    size = case.pool.n_held_out
    spec = {
        "seeds": case.seeds,
        "data": {"n_train": case.pool.n_train, "n_val": size, "n_test": size},
        "quantum": {"qubits": 3, "scorers": ["gp"]},
        "baselines": ["knn"],
    }
    return spec, {"quantum.max_angle": np.linspace(0.3, 3, case.cells)}


@cache
def cells_of(case: Case) -> dict[int, Cell]:
    return dict(enumerate(make_cells(expand(*sweep_of(case))[1])))


def outcomes(case: Case, trials: int) -> Counter[str]:
    rng = np.random.default_rng(0)
    return Counter((simulate_sweep if case.swept else simulate)(case, rng) for _ in range(trials))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", default="", help="Run the cases whose row holds this text.")
    parser.add_argument("--advice", action="store_true", help="Test the advised seeds instead.")
    args = parser.parse_args()
    if args.advice:
        return advice(args.trials)
    print("| Pool | Seeds | Methods | True gap | Quantum wins | Classical wins |")
    print("|---|---|---|---|---|---|")
    for case in CASES:
        if args.only in str(case):
            seen = outcomes(case, args.trials)
            rates = [f"{seen[side] / args.trials:.1%}" for side in ("quantum", "classical")]
            print(f"| {case} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
