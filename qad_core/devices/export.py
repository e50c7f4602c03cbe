"""OpenQASM 3 of a circuit as a device would get it."""

from collections.abc import Sequence

from qad_core.base.errors import QadError
from qad_core.devices.programs import DeviceProgram, halves
from qad_core.devices.snapshots import snapshot
from qad_core.devices.transpiling import compile_for
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.qiskit_io import split_row, write_qasm


def device_qasm(
    circuit: Circuit,
    device: str,
    row: Sequence[float] | None,
    *,
    overlap: bool = False,
    scale: int = 1,
) -> str:
    """Transpile for a calibration, fold, bind `row` as `to_qasm` does, and measure.

    Index i of the register `q` is the device's qubit i, and bit i holds the circuit's qubit i.
    """
    if row is None:
        raise QadError("A circuit for a device is exported with its angles, so give a row.")
    rows, backend = split_row(row, circuit.n_features, overlap), snapshot(device)
    compiled = compile_for(circuit, backend)
    stages = halves(compiled, scale)[: len(rows)]
    measured = compiled.inputs if overlap else compiled.outputs
    picks = [[stage] for stage in range(len(rows))]
    program = DeviceProgram(stages, compiled.qubits, measured, rows, lambda: picks, 1)
    placed = program.to_qiskit(backend.num_qubits)
    return write_qasm(placed.assign_parameters(program.angles(0, 1)[0]))
