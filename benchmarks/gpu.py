"""Time a training Gram plus a test Gram on a CUDA card, host to host, beside plain batched torch.

    uv run --extra torch python benchmarks/gpu.py [MAP,QUBITS,TRAIN,TEST[,REPS] ...]

With the `lightning-gpu` extra, PennyLane's `lightning.gpu` is timed too.
"""

import argparse
from importlib.util import find_spec

import numpy as np
import torch
from timing import best_seconds, shown

from qad_core.quantum.kernel import grams
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.planner import plan

SHAPES = [
    "dense,8,60,300",
    "dense,16,2000,2000",
    "dense,64,10000,10000",
    "dense,64,2000,2000,3",
    "hardware_efficient,64,5000,5000",
    "zz,12,5000,5000",
    "zz,20,1000,1000",
]
WIDEST_FOR_PEERS = 20
LONGEST_FOR_LIGHTNING = 200_000  # gates in all rows


def plain_states(circuit, rows) -> torch.Tensor:
    """Apply one gate at a time to a batch of complex states."""
    n, rows_at_once = circuit.n_qubits, max(1, 2**26 >> circuit.n_qubits)
    states = torch.zeros((len(rows), 2**n), dtype=torch.complex128, device="cuda")
    states[:, 0] = 1
    for start in range(0, len(rows), rows_at_once):
        batch = states[start : start + rows_at_once].view(-1, *[2] * n)
        for (name, wires, _), angles in circuit.bind(rows[start : start + rows_at_once]):
            moved = batch.movedim([1 + wire for wire in wires], [*range(len(wires))])
            theta = torch.tensor(angles[0] if angles else [0.0], device="cuda")
            theta = theta.double().view(-1, *[1] * (n - len(wires)))
            if name == "cx":
                moved[1] = moved[1].flip(0)
            elif name in ("rz", "p"):
                moved[1] *= torch.exp(1j * theta)
            elif name == "rzz":
                moved[0, 1] *= torch.exp(1j * theta)
                moved[1, 0] *= torch.exp(1j * theta)
            else:
                c, s, r = (theta / 2).cos(), (theta / 2).sin(), 0.5**0.5
                m = {"ry": (c, -s, s, c), "h": (r, r, r, -r), "sx": (r, -1j * r, -1j * r, r)}[name]
                zero, one = moved
                moved[0], moved[1] = m[0] * zero + m[1] * one, m[2] * zero + m[3] * one
    return states


def plain_torch(circuit, train, test):
    kets = plain_states(circuit, train)
    blocks = (bras @ kets.mH for bras in (kets, plain_states(circuit, test)))
    return [block.abs().square().cpu().numpy() for block in blocks]


def complex_product_rate() -> float:
    """Measure the card's complex128 matrix product, in operations per second."""
    a = torch.randn(4096, 8192, dtype=torch.complex128, device="cuda")
    return 8 * 4096**2 * 8192 / best_seconds(lambda: (a @ a.mH, torch.cuda.synchronize()), 0.2)


def compare(rate: float, name: str, n_qubits: int, n_train: int, n_test: int, reps: int = 2):
    rng = np.random.default_rng(0)
    train, test = (rng.uniform(0.99, 1.01, (n, n_qubits)) for n in (n_train, n_test))
    circuit = feature_circuit(name, n_qubits, reps)

    def ours(backend: str, precision: str = "float64"):
        return grams(plan(circuit, n_train, n_test, backend, precision), train, test)

    expected = ours("cuda")

    def timed(call, tolerance: float = 1e-10, least: int = 2) -> tuple[str, float]:
        error = max(
            np.abs(got - wanted).max() for got, wanted in zip(call(), expected, strict=True)
        )
        if not error <= tolerance:
            raise AssertionError(f"The results differ by {error}.")
        torch.cuda.empty_cache()
        return shown(best_seconds(call, 0.3, least)), error

    seconds = best_seconds(lambda: ours("cuda"), 1, least=3)
    single, single_error = timed(lambda: ours("cuda", "float32"), tolerance=1e-2)
    chosen = plan(circuit, n_train, n_test, "cuda")
    # Half of a training Gram is needed, so half is counted.
    operations = 8 * 2**n_qubits * n_train * (n_test + n_train / 2)
    fits = n_qubits <= WIDEST_FOR_PEERS
    lightning = (
        fits
        and find_spec("pennylane_lightning")
        and find_spec("pennylane_lightning.lightning_gpu_ops")
        and len(circuit.gates) * (n_train + n_test) <= LONGEST_FOR_LIGHTNING
    )
    return [
        f"`{name}`, {n_qubits}, {n_train:,} × {n_test:,}" + (f", {reps} reps" * (reps != 2)),
        f"MPS, bond {chosen.bond}" if chosen.bond else "statevector",
        shown(seconds),
        f"{operations / seconds / rate:.0%}" if name == "zz" else "–",
        f"{single}, {single_error:.0e}",
        timed(lambda: plain_torch(circuit, train, test), least=1)[0] if fits else "–",
        timed(lambda: ours("lightning.gpu"), least=1)[0] if lightning else "–",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    shapes = [shape.split(",") for shape in parser.parse_args().shapes]
    rate = complex_product_rate()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}: {rate / 1e12:.1f} TFLOP/s\n")
    header = ["Map, qubits, train × test", "Method", "float64", "Share of the rate"]
    header += ["float32, its error", "Plain torch", "`lightning.gpu`"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for name, *sizes in shapes:
        print("|", " | ".join(compare(rate, name, *map(int, sizes))), "|", flush=True)


if __name__ == "__main__":
    main()
