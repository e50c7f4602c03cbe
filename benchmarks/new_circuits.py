"""Time circuits that the process has never seen, from their description to both Grams.

    uv run --group bench python benchmarks/new_circuits.py [QUBITS,GATES,TRAIN,OTHER ...]

Each circuit is a random list of gates, a quarter of them on two qubits. Every library builds it
from that list, and then computes the training Gram and the other rows' block, once.
"""

import argparse
from functools import partial
from statistics import fmean
from time import perf_counter

import numpy as np
import pennylane as qml
from peers import qulacs
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from timing import show_header, show_row, shown

from qad_core import gram
from qad_core.quantum.circuit import GATES, CircuitBuilder

SHAPES = ["8,32,100,200", "4,16,100,200", "12,48,100,200", "8,128,100,200", "8,32,500,1000"]
ROUNDS, SECONDS = 5, 0.2  # The libraries take turns, so that a busy moment hits them all.


def random_gates(rng: np.random.Generator, n_qubits: int, n_gates: int) -> list[tuple]:
    """Return lines of (name, wires, feature, weight). Each feature is rotated in first."""
    gates = [("ry", (wire,), wire, float(rng.uniform(0.2, 2))) for wire in range(n_qubits)]
    while len(gates) < n_gates:
        paired = rng.random() < n_gates / 4 / (n_gates - n_qubits)
        name = str(rng.choice(["cx", "rzz"] if paired else ["rx", "ry", "rz"]))
        wires = tuple(rng.choice(n_qubits, 1 + paired, replace=False).tolist())
        feature = None if name == "cx" else int(rng.integers(n_qubits))
        gates.append((name, wires, feature, float(rng.uniform(0.2, 2))))
    return gates


def as_record(gates: list[tuple], n_qubits: int):
    block = CircuitBuilder(n_qubits)
    for name, wires, feature, weight in gates:
        block.add(name, *wires, angle=None if feature is None else weight * block.x[feature])
    return block.build(n_qubits)


def as_pennylane(gates: list[tuple], n_qubits: int):
    def circuit(x):
        for name, wires, feature, weight in gates:
            angles = () if feature is None else (weight * x[feature],)
            getattr(qml, GATES[name].pennylane)(*angles, wires=wires)

    return circuit


def as_qiskit(gates: list[tuple], n_qubits: int):
    circuit, x = QuantumCircuit(n_qubits), ParameterVector("x", n_qubits)
    for name, wires, feature, weight in gates:
        getattr(circuit, name)(*(() if feature is None else (weight * x[feature],)), *wires)
    return circuit


def in_one_call(build, gates, train, other):
    both = gram(np.vstack([train, other]), train, feature_map=build(gates, train.shape[1]))
    return both[: len(train)], both[len(train) :]


def in_two_calls(build, gates, train, other):
    circuit = build(gates, train.shape[1])
    return gram(train, feature_map=circuit), gram(other, train, feature_map=circuit)


def with_qulacs(gates, train, other):
    return qulacs(as_record(gates, train.shape[1]))(train, other)


WAYS = {"Qulacs": with_qulacs} | {
    f"{name}, {calls}": partial(compute, build)
    for name, build in (
        ("`Circuit`", as_record),
        ("PennyLane", as_pennylane),
        ("Qiskit", as_qiskit),
    )
    for calls, compute in (("one call", in_one_call), ("two calls", in_two_calls))
}


def compare(n_qubits: int, n_gates: int, n_train: int, n_other: int) -> list[str]:
    rng = np.random.default_rng([n_qubits, n_gates, n_train])
    rows = [rng.uniform(-1, 1, (n, n_qubits)) for n in (n_train, n_other)]
    first = random_gates(rng, n_qubits, n_gates)
    for compute in WAYS.values():
        for got, wanted in zip(compute(first, *rows), with_qulacs(first, *rows), strict=True):
            np.testing.assert_allclose(got, wanted, 0, 1e-10)
    times = {way: [] for way in WAYS}
    for _ in range(ROUNDS):
        for way, compute in WAYS.items():
            end = perf_counter() + SECONDS
            while perf_counter() < end:
                gates, start = random_gates(rng, n_qubits, n_gates), perf_counter()
                compute(gates, *rows)
                times[way].append(perf_counter() - start)
    peer, *own = map(fmean, times.values())
    return [shown(peer), *(f"{shown(seconds)} ({peer / seconds:.1f}x)" for seconds in own)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    show_header("Qubits, gates, train × other", *WAYS)
    for shape in parser.parse_args().shapes:
        sizes = list(map(int, shape.split(",")))
        show_row("{}, {}, {:,} × {:,}".format(*sizes), *compare(*sizes))


if __name__ == "__main__":
    main()
