"""When each gate runs, and so how long each qubit waits."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from qad_core.noise.channels import Inverse
from qad_core.quantum.circuit import Gate

Timed = TypeVar("Timed", bound=Gate | Inverse)

_ROUNDING = 1e-9  # of a time


class IdleTime(NamedTuple):
    wire: int
    duration: float


def scheduled(
    gates: Sequence[Timed], duration: Callable[[Timed], float], n_wires: int
) -> list[Timed | IdleTime]:
    """Run each gate as late as possible, which keeps qubits in |0⟩ longest, and add the waits.

    All wires start together and end together.
    """
    until_end = [0.0] * n_wires  # from the start of the wire's next gate
    steps: list[Timed | IdleTime] = []

    def align(wires: Sequence[int]) -> float:
        time = max(until_end[wire] for wire in wires)
        waits = (IdleTime(wire, time - until_end[wire]) for wire in wires)
        steps.extend(wait for wait in waits if wait.duration > _ROUNDING * time)
        return time

    for gate in reversed(gates):
        start = align(gate.wires) + duration(gate)
        for wire in gate.wires:
            until_end[wire] = start
        steps.append(gate)
    align(range(n_wires))
    return steps[::-1]
