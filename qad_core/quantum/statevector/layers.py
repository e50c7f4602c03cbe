"""Group a program's operations into layers that each take one sweep of a state."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from qad_core.quantum.simplify import Kind, Operation, Program


class Layer(NamedTuple):
    kind: Kind
    operations: list[Operation]


@lru_cache(maxsize=64)
def layers_of(program: Program) -> list[Layer]:
    """Put each operation into the earliest layer of its kind that it can reach.

    The first layer always holds matrices, and so makes a product state. A layer of matrices has at
    most one per wire, since neighbours on a wire were fused.
    """
    layers = [Layer(Kind.MATRIX, [])]
    positions: dict[Kind, list[int]] = {Kind.MATRIX: [0], Kind.PHASE: [], Kind.CNOT: []}
    latest = [0] * program.n_qubits
    for operation in program.operations:
        first, second = operation.wires
        candidates = positions[operation.kind]
        found = bisect_left(candidates, max(latest[first], latest[second]))
        if found == len(candidates):
            candidates.append(len(layers))
            layers.append(Layer(operation.kind, []))
        latest[first] = latest[second] = candidates[found]
        layers[candidates[found]].operations.append(operation)
    return layers


def source_masks(cnots: Sequence[Operation], n_qubits: int) -> list[int]:
    """Describe a run of CNOTs as a gather, with wire q as bit q of an amplitude's index.

    The new amplitude i is the old one at the XOR of mask q over the set bits q of i.
    """
    masks = [1 << wire for wire in range(n_qubits)]
    for _, (control, target), _ in cnots:
        masks[control] ^= masks[target]
    return masks


def state_size(n_qubits: int) -> float:
    """Return 2ⁿ for estimates, capped so that arithmetic on it cannot overflow."""
    return 2.0 ** min(n_qubits, 300)
