"""The qubits of a device on which a line of gates makes the fewest errors."""

from bisect import bisect_left
from collections.abc import Iterator
from math import log1p
from statistics import median
from typing import Any

import numpy as np

from qad_core.devices.paths import cheapest_path
from qad_core.devices.snapshots import decay_times
from qad_core.quantum.mps.ordering import chain_order

_BROKEN = 0.5  # A calibration gives a gate that does not work the error 1.


def line_layout(circuit: Any, target: Any) -> list[int] | None:
    """Return the device's qubit for each of a Qiskit circuit's, if its gates form a line that fits.

    The path is the one with the fewest errors expected from an overlap's gates, waits and readout.
    """
    places = _places_on_line(circuit)
    if places is None:
        return None
    n, links = circuit.num_qubits, list(_working_links(target))
    n_two = circuit.num_nonlocal_gates()
    # An overlap runs the circuit twice, and a qubit is away from |0⟩ for about half of that time.
    seconds = circuit.depth() * median([each.duration for _, each in links] or [0.0])
    pulses = 2 * (circuit.size() + n_two) / n
    qubit_costs = []
    for qubit in range(target.num_qubits):
        t1, t2 = decay_times(target, qubit)
        readout, pulse = (_cost(target[name][(qubit,)]) for name in ("measure", "sx"))
        qubit_costs.append(readout + pulses * pulse + seconds * (1 / t1 + 2 / t2) / 6)
    link_costs = {link: 2 * n_two / (n - 1) * _cost(each) for link, each in links}
    path = cheapest_path(qubit_costs, link_costs, n)
    return path and [path[place] for place in places]


def longest_line(target: Any, most: int) -> int:
    """Count the qubits, up to `most`, of the longest path whose gates all work."""
    qubits, links = [0.0] * target.num_qubits, {link: 0.0 for link, _ in _working_links(target)}
    if most < 2 or cheapest_path(qubits, links, most):
        return most
    lengths = range(2, most)
    return 1 + bisect_left(lengths, True, key=lambda n: cheapest_path(qubits, links, n) is None)


def _places_on_line(circuit: Any) -> list[int] | None:
    gates = (step for step in circuit.data if len(step.qubits) == 2 and step.name != "barrier")
    pairs = [tuple(circuit.find_bit(qubit).index for qubit in step.qubits) for step in gates]
    if not pairs:
        return None
    for places in (np.arange(circuit.num_qubits), chain_order(pairs, circuit.num_qubits)):
        if places is not None and (np.abs(np.diff(places[pairs])) == 1).all():
            return places.tolist()
    return None


def _working_links(target: Any) -> Iterator[tuple[tuple[int, int], Any]]:
    for name in ("cx", "cz", "ecr"):
        for qubits, properties in target.get(name, {}).items():
            if (properties.error or 0.0) < _BROKEN:
                yield (min(qubits), max(qubits)), properties


def _cost(properties: Any) -> float:
    """Return −log of the chance of no error, which adds up along a path."""
    return -log1p(-min(properties.error or 0.0, _BROKEN))
