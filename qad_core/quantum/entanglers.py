"""Which gates of a circuit entangle, however they are spelt.

CNOT, RZ, CNOT is one two-qubit rotation, so its RZ must go with the CNOTs. In general, two equal
CNOTs (or CZs) cancel across the gates between them, and make an entangler of each rotation there
that they do not commute with.
"""

from collections import defaultdict
from collections.abc import Sequence

from qad_core.quantum.circuit import GATES, ROTATIONS, Gate

Axes = dict[int, str]  # per wire, as in `GateType`


def one_qubit_gates(gates: Sequence[Gate]) -> tuple[Gate, ...]:
    axes = [dict(zip(gate.wires, GATES[gate.name].axes, strict=True)) for gate in gates]
    on_wire: dict[int, list[int]] = defaultdict(list)
    # For each CNOT that no equal one has cancelled: its position, and its place on either wire.
    unpaired: dict[Gate, tuple[int, list[int]]] = {}
    for position, gate in enumerate(gates):
        if gate.name in ("cx", "cz"):
            first, places = unpaired.get(gate, (None, []))
            if first is not None:
                between = [on_wire[w][at + 1 :] for w, at in zip(gate.wires, places, strict=True)]
                if _cancel(gates, axes, first, between):
                    axes[position] = {}
                    del unpaired[gate]
                    continue
            unpaired[gate] = position, [len(on_wire[wire]) for wire in gate.wires]
        for wire in gate.wires:
            on_wire[wire].append(position)
    return tuple(gate for gate, own in zip(gates, axes, strict=True) if len(own) == 1)


def _cancel(gates: Sequence[Gate], axes: list[Axes], first: int, between: list[list[int]]) -> bool:
    """Fold a pair of CNOTs into the rotations between them, if those are about one axis of a wire.

    Anything more is a layer of its own between two layers of entanglers, and stays.
    """
    pair, wrapped, turns = axes[first], [], set()
    for wire, positions in zip(pair, between, strict=True):
        for position in positions:
            if axes[position].get(wire, pair[wire]) != pair[wire]:
                turns.add((wire, axes[position][wire]))
                if gates[position].name not in ROTATIONS or len(turns) > 1:
                    return False
                wrapped.append(position)
    for position in wrapped:
        axes[position] = pair | axes[position]
    axes[first] = {}
    return True
