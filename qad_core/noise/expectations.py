"""Pauli expectations as a device reads them. Letter i of a word acts on wire i."""

from qad_core.base.arrays import Floats
from qad_core.noise.source import sample


def bloch_words(n_qubits: int) -> list[str]:
    """Return X, Y and Z on wire 0, then on wire 1, and so on."""
    return [("I" * wire + axis).ljust(n_qubits, "I") for wire in range(n_qubits) for axis in "XYZ"]


def sample_expectations(values: Floats, shots: int | None, seed: int) -> Floats:
    """Return the mean of `shots` outcomes of ±1, for each expectation."""
    return 2 * sample((1 + values) / 2, shots, seed) - 1
