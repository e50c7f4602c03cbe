"""Circuit records to Qiskit."""

from typing import Any

import numpy as np

from qad_core.base.errors import require
from qad_core.quantum.circuit import Circuit


def to_qiskit(circuit: Circuit) -> Any:
    """Return a `QuantumCircuit` whose parameter `x[i]` is feature i; wire q is qubit q."""
    qiskit = require("qiskit", extra="qiskit", purpose="Converting a circuit to Qiskit")
    row = np.array([list(qiskit.circuit.ParameterVector("x", circuit.n_features))], dtype=object)
    converted = qiskit.QuantumCircuit(circuit.n_qubits)
    for gate, angles in circuit.bind(row):
        getattr(converted, gate.name)(*(angle[0] for angle in angles), *gate.wires)
    return converted
