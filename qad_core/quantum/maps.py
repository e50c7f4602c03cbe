"""The named feature maps. Each is one block of gates, repeated `reps` times."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import combinations, islice, pairwise
from math import pi
from numbers import Integral
from typing import Any, NamedTuple

from qad_core.base.errors import QadError, lookup
from qad_core.quantum.circuit import Circuit, CircuitBuilder

Pairs = list[tuple[int, int]]
FeatureMap = str | Callable[[Any], object]

MAX_GATES = 200_000

ENTANGLEMENTS: dict[str, Callable[[int], Iterable[tuple[int, int]]]] = {
    "none": lambda n: (),
    "linear": lambda n: pairwise(range(n)),
    "ring": lambda n: pairwise([*range(n), 0]) if n > 1 else (),
    "full": lambda n: combinations(range(n), 2),
}


def _rotations(block: CircuitBuilder, name: str, factor: float = 1) -> None:
    for wire, x in enumerate(block.x):
        block.add(name, wire, angle=x if factor == 1 else factor * x)


def _layer(block: CircuitBuilder, name: str) -> None:
    for wire in range(len(block.x)):
        block.add(name, wire)


def _cnots(block: CircuitBuilder, pairs: Pairs) -> None:
    for pair in pairs:
        block.add("cx", *pair)


def _unordered(pairs: Pairs) -> Iterable[tuple[int, ...]]:
    """RZZ is symmetric, so a ring of two qubits has one pair, as in Qiskit."""
    return dict.fromkeys(tuple(sorted(pair)) for pair in pairs)


def _dense(block: CircuitBuilder, pairs: Pairs) -> None:
    _rotations(block, "ry")
    _cnots(block, pairs)


def _iqp(block: CircuitBuilder, pairs: Pairs) -> None:
    _layer(block, "h")
    _rotations(block, "rz")
    for i, j in _unordered(pairs):
        block.add("rzz", i, j, angle=block.x[i] * block.x[j])


def _zz(block: CircuitBuilder, pairs: Pairs) -> None:
    _layer(block, "h")
    _rotations(block, "p", factor=2)
    for i, j in _unordered(pairs):
        block.add("rzz", i, j, angle=2 * (pi - block.x[i]) * (pi - block.x[j]))


def _covariant(block: CircuitBuilder, pairs: Pairs) -> None:
    _dense(block, pairs)
    _rotations(block, "rz")


def _hardware_efficient(block: CircuitBuilder, pairs: Pairs) -> None:
    _rotations(block, "rz")
    _layer(block, "sx")
    _rotations(block, "rz")
    _cnots(block, pairs)


class NamedMap(NamedTuple):
    block: Callable[[CircuitBuilder, Pairs], None]
    entanglement: str  # the default


MAPS = {
    "dense": NamedMap(_dense, "ring"),
    "dense_all": NamedMap(_dense, "full"),
    "angle": NamedMap(_dense, "none"),
    "dense_no_ent": NamedMap(_dense, "none"),
    "iqp": NamedMap(_iqp, "full"),
    "zz": NamedMap(_zz, "full"),
    "covariant": NamedMap(_covariant, "ring"),
    "hardware_efficient": NamedMap(_hardware_efficient, "linear"),
}


def feature_circuit(
    feature_map: FeatureMap, n_features: int, reps: int = 2, entanglement: str | None = None
) -> Circuit:
    """Build the circuit of a named map, or of a PennyLane function `fn(x)`."""
    if not isinstance(reps, Integral) or reps < 1:
        raise QadError(f"reps must be a whole number of at least 1, got {reps!r}.")
    if not callable(feature_map):
        return _named_circuit(str(feature_map), n_features, reps, entanglement)
    if entanglement is not None:
        raise QadError(
            f"entanglement={entanglement!r} applies to named maps only; a function places its "
            "own gates. Leave it unset."
        )
    from qad_core.quantum.pennylane_io import from_pennylane

    # Traced on every call, because the function may read values that have changed since.
    return _repeated(*from_pennylane(feature_map, n_features), reps)


@lru_cache(maxsize=128)
def _named_circuit(name: str, n_qubits: int, reps: int, entanglement: str | None) -> Circuit:
    named = lookup(MAPS, name, "feature map")
    pattern = named.entanglement if entanglement is None else entanglement
    pairs = list(islice(lookup(ENTANGLEMENTS, pattern, "entanglement")(n_qubits), MAX_GATES))
    _check_size((n_qubits + len(pairs)) * reps, n_qubits)
    block = CircuitBuilder(n_qubits)
    named.block(block, pairs)
    return _repeated(block, n_qubits, reps)


def _repeated(block: CircuitBuilder, n_qubits: int, reps: int) -> Circuit:
    _check_size(len(block.gates) * reps, n_qubits)
    return block.build(n_qubits, reps)


def _check_size(n_gates: int, n_qubits: int) -> None:
    if n_gates > MAX_GATES:
        raise QadError(
            f"This {n_qubits}-qubit circuit has more than the limit of {MAX_GATES:,} gates. Use "
            "fewer qubits or reps, or `linear` or `ring` entanglement."
        )
