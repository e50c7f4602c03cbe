"""Fidelities from exact matrix product states, at a cost linear in the qubits."""
