"""A Gram under a device's calibration: qad against Aer, which simulates a sample of the pairs."""

import numpy as np
from qiskit_aer import AerSimulator
from timing import best_seconds, shown

from qad_core.devices.calibration import Calibration
from qad_core.devices.programs import programs
from qad_core.devices.snapshots import snapshot
from qad_core.devices.transpiling import compile_for, with_delays
from qad_core.noise.source import OverlapRequest
from qad_core.quantum.maps import feature_circuit

N_TRAIN, N_QUERY = 100, 200
CASES = ("fake_manila", 5, 200), ("fake_guadalupe", 8, 10)  # device, qubits, pairs for Aer


def compare(device: str, n_qubits: int, n_sampled: int) -> None:
    backend, circuit = snapshot(device), feature_circuit("dense", n_qubits)
    rows = np.random.default_rng(0).normal(scale=0.3, size=(N_TRAIN + N_QUERY, n_qubits))
    request = OverlapRequest(circuit, rows[:N_TRAIN], rows[N_TRAIN:], (1,), None, 0)
    source = Calibration(device)
    ours = best_seconds(lambda: source.measure(request))

    (program,) = programs(request, compile_for(circuit, backend))
    sent = program.to_qiskit(backend.num_qubits).remove_final_measurements(inplace=False)
    sent = with_delays(sent, backend.target)
    measured = [program.qubits[wire] for wire in program.measured]
    sent.save_probabilities(measured)
    binds = [dict(zip(sent.parameters, program.angles(0, n_sampled).T, strict=True))]
    aer = AerSimulator.from_backend(backend, method="density_matrix")
    result = aer.run(sent, parameter_binds=binds).result()
    theirs = best_seconds(lambda: aer.run(sent, parameter_binds=binds).result(), least=1)
    theirs *= program.size / n_sampled

    reads_zero = np.ones(1)
    for qubit in measured:
        error = backend.target["measure"][(qubit,)].error
        reads_zero = np.kron([1 - error, error], reads_zero)
    expected = [result.data(i)["probabilities"] @ reads_zero for i in range(n_sampled)]
    gap = np.abs(source.measure(request)[0, :n_sampled] - expected).max()
    print(
        f"{device}, {n_qubits} qubits, {program.size:,} pairs: qad {shown(ours)}, Aer "
        f"{shown(theirs)} (from {n_sampled} pairs), {theirs / ours:,.0f}x, largest gap {gap:.0e}"
    )


if __name__ == "__main__":
    for case in CASES:
        compare(*case)
