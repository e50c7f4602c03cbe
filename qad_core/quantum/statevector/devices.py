"""The statevector method with states from a PennyLane device."""

import numpy as np

from qad_core.base.errors import QadError, install_hint
from qad_core.numerics.threads import N_THREADS
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Block, Cost, Engine, Rows
from qad_core.quantum.statevector.layers import state_size
from qad_core.quantum.statevector.overlaps import States, fill_overlaps, overlap_seconds

_BATCH_AMPLITUDES = 2**20


class DeviceStatevector(Engine):
    method = "statevector"

    def __init__(self, circuit: Circuit, name: str, dtype: np.dtype) -> None:
        import pennylane as qml

        try:
            qml.execute([qml.tape.QuantumScript([], [qml.state()])], qml.device(name, wires=1))
        except Exception as error:
            needs = " It needs an NVIDIA card and an extra. " + install_hint("lightning-gpu")
            raise QadError(
                f"The back end {name} does not start here ({error})."
                + needs * (name == "lightning.gpu")
            ) from error
        self._circuit, self._name, self._dtype = circuit, name, dtype
        size = state_size(circuit.n_qubits)
        self.cost = Cost(
            row_seconds=len(circuit.gates) * (2e-5 + 1e-9 * size),
            pair_seconds=overlap_seconds(2, size) / N_THREADS,
            call_seconds=1e-3,
            row_bytes=2 * size * dtype.itemsize,
            scratch_bytes=4 * 16 * max(size, _BATCH_AMPLITUDES),
        )

    def embed(self, rows: Rows) -> States:
        import pennylane as qml

        from qad_core.quantum.pennylane_io import to_pennylane

        size = 1 << self._circuit.n_qubits
        device = qml.device(self._name, wires=self._circuit.n_qubits)
        states = np.empty((len(rows), 2, size), dtype=self._dtype)
        batch = max(1, min(256, _BATCH_AMPLITUDES // size))
        for start in range(0, len(rows), batch):
            operations = to_pennylane(self._circuit, rows[start : start + batch])
            (result,) = qml.execute([qml.tape.QuantumScript(operations, [qml.state()])], device)
            states[start : start + batch, 0] = np.real(result)
            states[start : start + batch, 1] = np.imag(result)
        return states

    def fill(self, bras: States, kets: States, out: Block) -> None:
        fill_overlaps(bras, kets, out)
