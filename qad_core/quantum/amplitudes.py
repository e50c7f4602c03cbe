"""Amplitude encoding as gates (Möttönen et al., quant-ph/0407010), for rows of real numbers."""

from typing import Any

import numpy as np

from qad_core.quantum.circuit import CircuitBuilder


def amplitude_qubits(n_features: int) -> int:
    return max((n_features - 1).bit_length(), 1)


def load_amplitudes(block: CircuitBuilder) -> None:
    """Prepare x / ‖x‖, padded with zeros, with wire 0 as the highest bit. Zeros give |0…0⟩."""
    n_qubits = amplitude_qubits(len(block.x))
    zero = block.x[0] * 0.0 + 0.0  # A symbol, and never −0, which would turn the arctangent.
    parts = np.array([*(block.x + 0.0), *[zero] * (2**n_qubits - len(block.x))], dtype=object)
    half_angles = []
    for _ in range(n_qubits):  # From the last wire, whose angles carry the signs, to the first.
        low, high = parts[::2], parts[1::2]
        half_angles.append(np.arctan2(high, low))
        parts = np.sqrt(low * low + high * high)
    for wire, angles in enumerate(reversed(half_angles)):
        _controlled_turns(block, wire, 2 * angles)


def _controlled_turns(block: CircuitBuilder, wire: int, angles: Any) -> None:
    """Turn `wire` by the angle that the wires before it select, with a CNOT per Gray-code step."""
    for bit in range(wire):  # A Walsh–Hadamard transform.
        pairs = angles.reshape(-1, 2, 2**bit)
        angles = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1).ravel()
    codes = [step ^ step >> 1 for step in range(2**wire)]
    for code, following in zip(codes, [*codes[1:], 0], strict=True):
        block.add("ry", wire, angle=angles[code] / 2**wire)
        if wire:
            block.add("cx", wire - (code ^ following).bit_length(), wire)
