"""Time two published large simulations, passed in as a user's own PennyLane functions.

uv run python benchmarks/records.py [--backend cuda]
"""

import argparse

import numpy as np
from published_circuits import ising, ladder
from timing import best_seconds, shown

from qad_core import gram
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.planner import plan

# source, circuit, qubits, rows, range of the features, and two rows with a known fidelity
RECORDS = [
    ("arXiv:2405.02630", ladder, 784, 1000, (-1, 1), [[-1, -0.5, 0.5, 1], [0.5, 0, -0.5, 0.25]]),
    ("arXiv:2411.09336", ising, 165, 5120, (0, 2), [[0, 0.5, 1.5, 2], [2, 1, 0.5, 0]]),
]


def measure(source, function, n_qubits, n_rows, span, check, backend: str) -> list[str]:
    settings = {"feature_map": function, "reps": 1}
    rows = np.random.default_rng(0).uniform(*span, (n_rows, n_qubits))
    first = best_seconds(lambda: gram(rows, backend=backend, **settings), 0, least=1)
    again = best_seconds(lambda: gram(rows, backend=backend, **settings), 0, least=1)
    bond = plan(feature_circuit(function, n_qubits, reps=1), n_rows, 0, backend).bond
    value = gram(check, backend="mps", **settings)[0, 1]
    return [source, n_qubits, f"{n_rows:,}", bond, f"{value:.10f}", shown(first), shown(again)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="mps")
    backend = parser.parse_args().backend
    print(
        "| Circuit | Qubits | Rows | Bond | Check value | First call | Again |\n" + "|---" * 7 + "|"
    )
    for record in RECORDS:
        print("|", " | ".join(map(str, measure(*record, backend))), "|", flush=True)


if __name__ == "__main__":
    main()
