"""How well and how fast `discover` searches.

    uv run python benchmarks/discovery.py speed
    uv run python benchmarks/discovery.py planted [SET ...] [--candidates N] [--reach 2] [--random]
    uv run python benchmarks/discovery.py null [--searches 100]
    uv run python benchmarks/discovery.py real kdd[=FILE] fraud[=FILE] lhc-latent[=FOLDER]

Searches resume from `--out`, so an interrupted command loses little.
"""

import argparse
from collections import Counter
from itertools import cycle
from pathlib import Path
from statistics import fmean
from time import perf_counter

import numpy as np
import pandas as pd
from new_circuits import random_gates
from timing import show_header, show_row

from qad_core import discover, gram
from qad_core.data.datasets import load_table
from qad_core.discovery.spec import discovery_keys, load_discovery
from qad_core.evaluation.metrics import curve
from qad_core.quantum.circuit import CircuitBuilder
from qad_core.quantum.maps import feature_circuit
from qad_core.runs.pools import split_pools
from qad_core.scorers.kernel import fit_scorer

NORMAL, ANOMALIES = 6000, 1500
RELATIONS = ("product", "modulo")
HIDDEN = ("iqp", "dense", "covariant", "random-1", "random-2", "random-3")


def relation(name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One of 20 columns follows from two others. Under `modulo`, every pair is independent."""
    rows = rng.uniform(-1, 1, (NORMAL, 20))
    a, b, c = rng.choice(20, 3, replace=False)
    exact = rows[:, a] * rows[:, b] if name == "product" else (rows[:, a] + rows[:, b] + 1) % 2 - 1
    rows[:, c] = exact + rng.normal(0, 0.02, NORMAL)
    # Each column is shuffled by itself, so that none alone tells anomalies from normal rows.
    return rows, rng.permuted(rows, axis=0)[:ANOMALIES]


def hidden_circuit(name: str, rng: np.random.Generator):
    """A named map on three qubits, or five columns in twelve random gates on three."""
    if not name.startswith("random"):
        return feature_circuit(name, 3)
    block, features = CircuitBuilder(5), cycle(range(5))
    for gate, wires, feature, weight in random_gates(rng, 3, 12):
        block.add(gate, *wires, angle=None if feature is None else weight * block.x[next(features)])
    return block.build(3)


def planted(name: str, rng: np.random.Generator, reach: float):
    """Of uniform rows, the 10% whose hidden state is nearest one of two states are normal.

    Anomalies are drawn from outside the nearest 15%. The other columns of the twelve are noise.
    """
    circuit = hidden_circuit(name, rng)
    columns = rng.choice(12, circuit.n_features, False)
    rows = rng.uniform(-reach, reach, (10 * NORMAL, 12))
    nearness = gram(rows[:, columns], rows[:2, columns], feature_map=circuit).max(axis=1)
    far, near = np.quantile(nearness, [0.85, 0.9])
    return rows[nearness > near], rows[nearness < far][:ANOMALIES], circuit, columns


def saved(normal: np.ndarray, anomalies: np.ndarray, path: Path) -> dict:
    frame = pd.DataFrame(np.vstack([normal, anomalies]))
    frame.columns = [f"c{number:02}" for number in frame.columns]
    frame.assign(label=np.repeat([0, 1], [len(normal), len(anomalies)])).to_parquet(path)
    return {"data.path": str(path), "data.label": "label"}


def hidden_roc_auc(keys: dict, circuit, columns: np.ndarray) -> float:
    """Return the better of its two scorers, on the very rows of the confirmation."""
    spec = load_discovery(discovery_keys(keys))
    table, figures = load_table(*spec.data.source), {"gp": [], "knn": []}
    for seed in spec.seed_list:
        rows = split_pools(table, spec.data, seed, "confirmation")
        train, test = rows.train.values[:, columns], rows.test.values[:, columns]
        own, other = gram(train, feature_map=circuit), gram(test, train, feature_map=circuit)
        for scorer, found in figures.items():
            scores = fit_scorer(scorer, own).anomaly_scores(other)
            found.append(curve(rows.test.labels, scores).roc_auc())
    return max(map(fmean, figures.values()))


def planted_set(name: str, seed: int, out: Path, reach: float) -> tuple[dict, float | None]:
    rng = np.random.default_rng([seed, (*RELATIONS, *HIDDEN).index(name)])
    normal, anomalies, *hidden = (
        relation(name, rng) if name in RELATIONS else planted(name, rng, reach)
    )
    keys = saved(normal, anomalies, out / f"{name}-{seed}-{reach}.parquet")
    return keys, hidden_roc_auc(keys, *hidden) if hidden else None


def circuit_figure(summary) -> str:
    return f"{summary.verdict.quantum.roc_auc:.3f}"


def show_planted(given: argparse.Namespace) -> None:
    show_header(
        *("Set", "Hidden circuit", "Discovered", "Two-qubit gates", "Random search"),
        *("Searched classical", "Verdict"),
    )
    for name in given.names or (*RELATIONS, *HIDDEN):
        keys, hidden = planted_set(name, given.seed, given.out, given.reach)
        keys |= {"search.candidates": given.candidates, "baselines": ["knn"]}
        found = discover(keys, out=given.out)
        random = given.random and discover(keys, {"search.strategy": "random"}, out=given.out)
        show_row(
            *(name, f"{hidden:.3f}" if hidden else "–", circuit_figure(found)),
            *(str(found.quantum.two_qubit_gates), circuit_figure(random) if random else "–"),
            f"{found.confirmation.results[found.classical.method].roc_auc:.3f}",
            found.verdict.outcome,
        )


def show_null(given: argparse.Namespace) -> None:
    outcomes = Counter()
    for seed in range(given.seed, given.seed + given.searches):
        rows = np.random.default_rng([seed, 99]).normal(size=(1200, 8))
        keys = saved(rows[:1000], rows[1000:], given.out / "null.parquet")
        keys |= {"data.n_train": 60, "data.n_val": 200, "data.n_test": 200, "seeds": 5}
        keys |= {"search.candidates": given.candidates or 200, "search.n_val": 200}
        outcomes[discover(keys, {"baselines": ["knn"]}, out=None).verdict.outcome] += 1
    print(dict(outcomes))


def show_real(given: argparse.Namespace) -> None:
    show_header(
        *("Data", "Discovered", "Qubits, two-qubit gates, columns", "No entanglers", "RBF twin"),
        *("Searched classical", "Best baseline", "Gap", "Verdict"),
    )
    for name, _, path in (each.partition("=") for each in given.names):
        keys = {"search.candidates": given.candidates, "data.path": path or None}
        found = discover(name, keys, out=given.out)
        figures = {method: each.roc_auc for method, each in found.confirmation.results.items()}
        searched, own, verdict = figures.pop(found.classical.method), found.quantum, found.verdict
        product, rbf = (
            max(figure for method, figure in figures.items() if method.startswith(start))
            for start in ("twin:product", "twin:rbf")
        )
        best = max((m for m in figures if not m.startswith(("quantum:", "twin:"))), key=figures.get)
        show_row(
            *(name, circuit_figure(found)),
            f"{own.qubits}, {own.two_qubit_gates}, {len(own.columns)}",
            *(f"{figure:.3f}" for figure in (product, rbf, searched)),
            f"{figures[best]:.3f} `{best}`",
            "{:+.3f} ({:+.3f} to {:+.3f})".format(verdict.difference, *verdict.interval),
            verdict.outcome,
        )


def show_speed(given: argparse.Namespace) -> None:
    keys, start = planted_set("random-1", given.seed, given.out, given.reach)[0], perf_counter()
    found = discover(keys, out=None)
    print(
        f"{found.candidates:,} circuits and as many classical kernels in {found.seconds:.1f} s: "
        f"{found.candidates / found.seconds:.0f} of each a second. With the confirmation it took "
        f"{perf_counter() - start:.1f} s."
    )


def main() -> None:
    parts = {"speed": show_speed, "planted": show_planted, "null": show_null, "real": show_real}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--candidates", type=int, help="in place of a minute")
    parser.add_argument("--reach", type=float, default=3, help="of the planted sets' angles")
    parser.add_argument("--random", action="store_true", help="also search at random")
    parser.add_argument("--searches", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    parts[given.part](given)


if __name__ == "__main__":
    main()
