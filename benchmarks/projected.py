"""Time the projected kernel beside PennyLane's lightning.qubit, and a run's diagnostics.

    python benchmarks/projected.py

A job is the training Gram and the test block of 1,000 + 1,000 rows. PennyLane's time is that of
its 3n expectations alone, measured on a few rows and scaled up.
"""

from functools import partial

import numpy as np
import pennylane as qml
from timing import best_seconds, shown

from qad_core import run
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.pennylane_io import to_pennylane
from qad_core.quantum.planner import plan
from qad_core.quantum.projected import projected_grams
from qad_core.runs.diagnosis import diagnose
from qad_core.runs.pipeline import prepare, run_seed
from qad_core.runs.presets import load_spec
from qad_core.runs.stages import Stages

ROWS, PEER_ROWS, PEER_QUBITS = 1000, 4, 16
CASES = [("dense", 8), ("dense", 16), ("dense", 64), ("dense", 256), ("zz", 12)]


def lightning(circuit: Circuit, rows: np.ndarray) -> np.ndarray:
    wires = range(circuit.n_qubits)
    paulis = [qml.expval(pauli(q)) for q in wires for pauli in (qml.X, qml.Y, qml.Z)]
    tapes = [qml.tape.QuantumScript(to_pennylane(circuit, row), paulis) for row in rows]
    return np.array(qml.execute(tapes, qml.device("lightning.qubit", wires=wires)))


def main() -> None:
    for name, qubits in CASES:
        circuit = feature_circuit(name, qubits)
        train, test = np.random.default_rng(0).normal(0, qubits**-0.5, (2, ROWS, qubits))
        chosen = plan(circuit, ROWS, ROWS, kernel="projected")
        ours, peer = best_seconds(partial(projected_grams, chosen, train, test)), "–"
        if qubits <= PEER_QUBITS:
            few = train[:PEER_ROWS]
            np.testing.assert_allclose(
                chosen.engine.embed(few), lightning(circuit, few), atol=1e-10
            )
            peer = shown(best_seconds(partial(lightning, circuit, few)) * 2 * ROWS / PEER_ROWS)
        print(f"| `{name}` | {qubits} | {chosen.method} | {shown(ours)} | {peer} |", flush=True)
    job = prepare(load_spec("demo"), Stages())
    first = run_seed(job, 0, Stages())
    own = best_seconds(partial(diagnose, first.probe))
    print(
        f"Diagnostics: {shown(own)} of the {shown(best_seconds(partial(run, out=None)))} of `demo`"
    )


if __name__ == "__main__":
    main()
