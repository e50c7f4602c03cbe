"""All the diagnostics of one kernel, or of one circuit."""

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.diagnostics import geometry, spectrum, states
from qad_core.diagnostics.records import CircuitDiagnostics, KernelDiagnostics
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.planner import plan

_ENTANGLEMENT_ROWS = 32


def diagnose_kernel(eigenvalues: Floats, labelled: Floats, labels: np.ndarray) -> KernelDiagnostics:
    """Take the training Gram's `eigenspectrum`, and the Gram among rows that have labels."""
    return KernelDiagnostics(
        effective_dimension=spectrum.entropy_rank(eigenvalues),
        participation_ratio=spectrum.participation_ratio(eigenvalues),
        tail_dimension=spectrum.tail_dimension(eigenvalues),
        alignment=geometry.centred_alignment(labelled, labels),
    )


def diagnose_circuit(
    circuit: Circuit, angles: Floats, gram: Floats, kernel: str = "fidelity"
) -> CircuitDiagnostics:
    """Take training rows as angles, and the circuit's Gram of them."""
    closest = geometry.closest_classical(gram, angles)
    narrow = circuit.n_qubits <= states.MAX_EXPRESSIBILITY_QUBITS
    return CircuitDiagnostics(
        geometric_difference=closest.difference,
        closest_classical=closest.name,
        ridge=geometry.RIDGE,
        expressibility=states.expressibility(circuit) if narrow else None,
        entanglement=_entanglement(circuit, angles, kernel),
        bond_dimension=states.bond_dimension(circuit, kernel),
    )


def _entanglement(circuit: Circuit, angles: Floats, kernel: str) -> float | None:
    """Fixed gates at the end cancel in a fidelity but not here, and can make this far harder."""
    rows = angles[:_ENTANGLEMENT_ROWS]
    try:
        measuring = plan(circuit, len(rows), 0, kernel="projected")
    except QadError:
        return None
    if measuring.seconds > 1 + plan(circuit, len(angles), 0, kernel=kernel).seconds:
        return None
    return float(states.meyer_wallach(measuring.engine.embed(rows)).mean())
