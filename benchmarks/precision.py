"""Measure what float32 costs in accuracy and gains in time.

uv run python benchmarks/precision.py [--backend cuda]
"""

import argparse
from functools import partial

import numpy as np
from timing import best_seconds

from qad_core import gram

CIRCUITS = [("dense", 8), ("dense", 64), ("dense", 784), ("zz", 12)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="auto")
    backend = parser.parse_args().backend
    print("| Map, qubits | Largest error | Gain in speed |\n|---|---|---|")
    for name, n_qubits in CIRCUITS:
        # Rows this close have fidelities near 1, where the absolute error is largest.
        rows = np.random.default_rng(0).normal(1, 0.02 / n_qubits**0.5, (500, n_qubits))
        double, single = (
            partial(gram, rows, feature_map=name, backend=backend, precision=precision)
            for precision in ("float64", "float32")
        )
        error, gain = np.abs(single() - double()).max(), best_seconds(double) / best_seconds(single)
        print(f"| `{name}`, {n_qubits} | {error:.0e} | {gain:.1f}x |")


if __name__ == "__main__":
    main()
