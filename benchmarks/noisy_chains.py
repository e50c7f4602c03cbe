"""Noisy kernels on 100 qubits and more: their speed beside Aer, and a detector against width.

    python benchmarks/noisy_chains.py speed
    python benchmarks/noisy_chains.py widths 24_mnist.npz [--pairs brick] [--qubits 8 16]

Aer samples trajectories for one pair at a time, so a few shots are timed and scaled to all.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from timing import show_header, show_row, shown

from qad_core import run
from qad_core.base.text import duration
from qad_core.noise.mitigation import DiagonalLostError
from qad_core.noise.settings import NoiseSpec
from qad_core.noise.simulators import NoiseModel
from qad_core.noise.source import OverlapRequest, n_pairs
from qad_core.pipeline.spec import GRAM_SCORERS
from qad_core.quantum.maps import feature_circuit

N_TRAIN, N_QUERY, SHOTS, AER_SHOTS = 100, 200, 4096, 200
RATES = NoiseSpec(error=0.0005)
SIZES = {"n_train": 50, "n_val": 50, "n_test": 150, "anomaly_rate": 0.3}
CASES = (  # qubits, pairs, reps, bit flips, device
    (100, "linear", 2, 0, None),
    (156, "linear", 2, 0, None),
    (100, "linear", 2, 8, None),
    (100, "linear", 2, 0, "fake_fez"),
    (100, "brick", 2, 0, "fake_fez"),
    (100, "linear", 3, 0, None),
    (100, "ring", 2, 0, None),
)


def request_for(qubits, pairs, reps, flips=0):
    rows = np.random.default_rng(0).normal(size=(N_TRAIN + N_QUERY, qubits)) / qubits**0.5
    circuit = feature_circuit("dense", qubits, reps, pairs)
    return OverlapRequest(circuit, rows[:N_TRAIN], rows[N_TRAIN:], (1,), SHOTS, 0, flips)


def time_case(qubits, pairs, reps, flips, device):
    """Return the seconds of the first call, which plans and compiles, of the next, and the peak."""
    source, request = NoiseModel(RATES), request_for(qubits, pairs, reps, flips)
    if device:
        from qad_core.devices.calibration import Calibration

        source = Calibration(device)
    seconds = []
    for _ in range(2):
        start = perf_counter()
        source.measure(request)
        seconds.append(perf_counter() - start)
    return *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def aer_seconds():
    """Matrix product states are Aer's only method for 100 qubits with these gates on a CPU."""
    from qiskit_aer import AerSimulator, noise

    from qad_core.quantum.qiskit_io import bound_qiskit

    model, request = noise.NoiseModel(), request_for(*CASES[0][:3])
    model.add_all_qubit_quantum_error(noise.depolarizing_error(RATES.error, 1), "ry")
    model.add_all_qubit_quantum_error(noise.depolarizing_error(RATES.two_qubit_error, 2), "cx")
    first, second = (bound_qiskit(request.circuit, row) for row in request.train[:2])
    circuit = first.compose(second.inverse()).measure_all(inplace=False)
    aer = AerSimulator(method="matrix_product_state", noise_model=model)
    aer.run(circuit, shots=2).result()
    seconds = aer.run(circuit, shots=AER_SHOTS).result().results[0].time_taken
    return seconds * SHOTS / AER_SHOTS * n_pairs(N_TRAIN, N_QUERY)


def speed(_):
    show_header("Qubits", "Pairs", "Reps", "Bit flips", "Noise", "First", "Next", "Peak memory")
    firsts = []
    for case in CASES:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            first, again, peak = fresh.submit(time_case, *case).result()
        firsts.append(first)
        noise = case[4] or "rates"
        show_row(*map(str, case[:4]), noise, shown(first), shown(again), f"{peak:.2f} GB")
    theirs = aer_seconds()
    print(f"\nAer on the first: {duration(theirs)}, {theirs / firsts[0]:,.0f}x qad's first call.")


def widths(arguments):
    """A qubit for each of the file's first columns, on fake_fez. Validation rows choose scorers."""
    data, recipes = np.load(arguments.file), ("none", "default", "bit_flips")
    show_header("Qubits", "Exact", *recipes, "Bits tolerated", "k(x, x)", "Classical")
    for qubits in arguments.qubits:
        with TemporaryDirectory() as folder:
            path = Path(folder, "rows.csv")
            pd.DataFrame(data["X"][:, :qubits]).add_prefix("x").assign(y=data["y"]).to_csv(
                path, index=False
            )
            spec = {
                "data": {"path": path, "label": "y", **SIZES},
                "seeds": arguments.seeds,
                "encoder.kind": "none",
                "quantum": {"entanglement": arguments.pairs, "scorers": GRAM_SCORERS},
            }
            found = {"exact": run(spec, out=None)}
            for recipe in recipes:
                noisy = {"device": "fake_fez", "shots": SHOTS, "mitigation": recipe}
                try:
                    found[recipe] = run(spec | {"quantum": spec["quantum"] | noisy}, out=None)
                except DiagonalLostError:
                    found[recipe] = None
        show_row(
            str(found["exact"].simulation.qubits),
            *(f"{one.verdict.quantum.roc_auc:.3f}" if one else "refused" for one in found.values()),
            f"{found['bit_flips'].kernels['quantum:dense'].bit_flips:g}",
            f"{found['none'].kernels['quantum:dense'].diagonal:.2g}",
            f"{found['exact'].verdict.classical.roc_auc:.3f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "widths"])
    parser.add_argument("file", nargs="?", help="ADBench's MNIST set, which has 100 columns")
    parser.add_argument("--qubits", type=int, nargs="+", default=[8, 16, 32, 64, 100])
    parser.add_argument("--pairs", default="linear")
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    {"speed": speed, "widths": widths}[given.part](given)
