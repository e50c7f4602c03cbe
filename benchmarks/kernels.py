"""Time a training Gram plus a test Gram beside other libraries, in one process.

    uv run --group bench python benchmarks/kernels.py [MAP,QUBITS,TRAIN,TEST[,REPS] ...]

qad is timed through two calls of the public `gram`. A peer is tried on growing shares of the rows
and shown as "slower" once a share takes longer than the fastest peer took for all of them.
"""

import argparse
from functools import cache
from math import inf

import numpy as np
from peers import PEERS
from sklearn.metrics.pairwise import rbf_kernel
from timing import best_seconds, show_header, show_row, shown

from qad_core import gram
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.planner import plan

SHAPES = [
    "dense,8,60,300",
    "dense,8,2000,2000",
    "dense,12,1000,1000",
    "dense,16,200,300",
    "dense,20,30,30",
    "hardware_efficient,16,200,300",
    "zz,5,200,100",
    "iqp,8,1000,1000",
    "zz,12,500,500",
    "dense_all,12,500,500",
    "covariant,12,500,500",
    "covariant,10,4000,4000,4",
    "covariant,12,3000,3000,4",
    "dense,64,1000,1000",
    "dense,784,1000,1000",
]
WIDEST_FOR_PEERS = 22
MANY_PAIRS = 5e6  # From here on only Qulacs is tried, since the others take minutes.


def time_peer(grams, train, test, expected, to_beat: float) -> float:
    for share in (32, 8, 3, 1):
        rows = train[: max(2, len(train) // share)], test[: max(2, len(test) // share)]
        results = []
        seconds = best_seconds(lambda r=rows, out=results: out.append(grams(*r)), 0, least=1)
        for got, wanted in zip(results[0], expected, strict=True):
            np.testing.assert_allclose(got, wanted[: len(got), : len(rows[0])], 0, 1e-10)
        if share < 32 and seconds > max(to_beat, 0.05) and share > 1:
            return inf
    return min(seconds, best_seconds(lambda: grams(train, test), least=1))


@cache
def blas_rate() -> float:
    """Return the real multiply-adds a second of a large complex matrix product."""
    square = np.full((2000, 2000), 1 + 1j)
    return 4 * len(square) ** 3 / best_seconds(lambda: square @ square, 1)


def compare(name: str, n_qubits: int, n_train: int, n_test: int, reps: int = 2) -> list[str]:
    rng = np.random.default_rng(0)
    train, test = (rng.uniform(0.8, 1.2, (n, n_qubits)) for n in (n_train, n_test))
    circuit = feature_circuit(name, n_qubits, reps)

    def ours():
        settings = {"feature_map": name, "reps": reps}
        return gram(train, **settings), gram(test, train, **settings)

    expected, seconds = ours(), best_seconds(ours, 1)
    rbf = best_seconds(lambda: (rbf_kernel(train), rbf_kernel(test, train)), 0.2)
    peers = {}
    chosen = plan(circuit, n_train, n_test)
    bound_by_blas = not chosen.bond and n_train * n_test >= MANY_PAIRS
    tried = list(PEERS.items())[: 1 if bound_by_blas else None]
    for peer, prepare in tried if n_qubits <= WIDEST_FOR_PEERS else ():
        to_beat = min(peers.values(), default=inf)
        peers[peer] = time_peer(prepare(circuit), train, test, expected, to_beat)
    gain = min(peers.values(), default=0) / seconds
    # A complex product for each pair of rows, those of the training Gram counted once.
    products = 4 * 2 ** min(n_qubits, WIDEST_FOR_PEERS) * n_train * (n_train / 2 + n_test)
    return [
        f"`{name}`, {n_qubits}, {n_train:,} × {n_test:,}" + (f", {reps} reps" * (reps != 2)),
        f"MPS, bond {chosen.bond}" if chosen.bond else "statevector",
        shown(seconds),
        *(
            "–" if p not in peers else shown(peers[p]) if peers[p] < inf else "slower"
            for p in PEERS
        ),
        f"{gain:,.{int(gain < 20)}f}x" if peers else "–",
        shown(rbf),
        f"{products / seconds / blas_rate():.0%}" if bound_by_blas else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    header = ["Map, qubits, train × test", "Method", "qad", *PEERS, "Gain", "`rbf_kernel`", "BLAS"]
    shapes = [shape.split(",") for shape in parser.parse_args().shapes]
    show_header(*header)
    for name, *sizes in shapes:
        show_row(*compare(name, *map(int, sizes)))


if __name__ == "__main__":
    main()
