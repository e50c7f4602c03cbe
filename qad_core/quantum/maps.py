"""The named feature maps. Each is one block of gates, repeated `reps` times."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, islice, pairwise
from math import pi
from numbers import Integral
from typing import Any, NamedTuple

from qad_core.base.errors import QadError, lookup, unknown_name
from qad_core.quantum.amplitudes import amplitude_qubits, load_amplitudes
from qad_core.quantum.circuit import MAX_GATES, Circuit, CircuitBuilder
from qad_core.quantum.own_circuits import is_own, own_circuit

Pairs = list[tuple[int, int]]
FeatureMap = Any
"""A map's name, or anything that `own_circuit` takes."""

ENTANGLEMENTS: dict[str, Callable[[int], Iterable[tuple[int, int]]]] = {
    "none": lambda n: (),
    "linear": lambda n: pairwise(range(n)),
    "brick": lambda n: sorted(pairwise(range(n)), key=lambda pair: pair[0] % 2),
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


def _amplitude(block: CircuitBuilder, pairs: Pairs) -> None:
    load_amplitudes(block)


class NamedMap(NamedTuple):
    block: Callable[[CircuitBuilder, Pairs], None]
    entanglement: str | None  # the default; None for a map that places its own entanglers
    reps: int = 2  # the default
    qubits: Callable[[int], int] = int  # for a number of features


MAPS = {
    "dense": NamedMap(_dense, "ring"),
    "dense_all": NamedMap(_dense, "full"),
    "angle": NamedMap(_dense, "none"),
    "dense_no_ent": NamedMap(_dense, "none"),
    "iqp": NamedMap(_iqp, "full"),
    "zz": NamedMap(_zz, "full"),
    "covariant": NamedMap(_covariant, "ring"),
    "hardware_efficient": NamedMap(_hardware_efficient, "linear"),
    "amplitude": NamedMap(_amplitude, None, reps=1, qubits=amplitude_qubits),
}


def feature_circuit(
    feature_map: FeatureMap,
    n_features: int,
    reps: int | None = None,
    entanglement: str | None = None,
) -> Circuit:
    """Build the circuit of a named map, or of a user's own, which by default is applied once."""
    if reps is not None and (not isinstance(reps, Integral) or reps < 1):
        raise QadError(f"reps must be a whole number of at least 1, got {reps!r}.")
    named = None if is_own(feature_map) else named_map(feature_map)
    if entanglement is not None and (named is None or named.entanglement is None):
        raise QadError(
            f"entanglement={entanglement!r} does not apply to this circuit, which places its own "
            "gates. Leave it unset."
        )
    if named is not None:
        return _named_circuit(named, n_features, reps or named.reps, entanglement)
    circuit = own_circuit(feature_map, n_features).circuit
    if circuit.n_features != n_features:
        raise QadError(
            f"The circuit takes {circuit.n_features} features a row, and got {n_features}. Each "
            "parameter is a feature, unless it is named w or θ and others are not."
        )
    return _repeated(circuit, reps or 1)


def named_map(name: str) -> NamedMap:
    if name not in MAPS:
        advice = (
            "A circuit of your own is a file that ends in .qasm or .json, which "
            "`qad circuit FILE.py:NAME --out FILE.json` writes from Python code."
        )
        raise QadError(f"{unknown_name('feature map', name, MAPS)} {advice}")
    return MAPS[name]


@lru_cache(maxsize=128)
def _named_circuit(
    named: NamedMap, n_features: int, reps: int, entanglement: str | None
) -> Circuit:
    n_qubits, pattern = named.qubits(n_features), entanglement or named.entanglement or "none"
    pairs = list(islice(lookup(ENTANGLEMENTS, pattern, "entanglement")(n_qubits), MAX_GATES))
    _check_size((n_features + len(pairs)) * reps, n_qubits)
    block = CircuitBuilder(n_features)
    named.block(block, pairs)
    return _repeated(block.build(n_qubits), reps)


def _repeated(circuit: Circuit, reps: int) -> Circuit:
    _check_size(len(circuit.gates) * reps, circuit.n_qubits)
    return circuit if reps == 1 else replace(circuit, gates=circuit.gates * reps)


def _check_size(n_gates: int, n_qubits: int) -> None:
    if n_gates > MAX_GATES:
        raise QadError(
            f"This {n_qubits}-qubit circuit has more than the limit of {MAX_GATES:,} gates. Use "
            "fewer qubits or reps, or `linear` or `ring` entanglement."
        )
