"""A candidate of either side, as a short list of terms that a search can change one at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import mul
from typing import Any, NamedTuple, Self

from qad_core.base.errors import QadError
from qad_core.pipeline.mixed_kernel import MixedKernel
from qad_core.quantum.circuit import GATES, ROTATIONS, Circuit, CircuitBuilder
from qad_core.quantum.expressions import Symbol
from qad_core.scorers.settings import ScoringSpec

CIRCUIT = "circuit"
LIMIT = 4.0  # standard deviations
MOST_FORMULA_NODES = 40

Formula = tuple[Any, ...]
"""A tree of a circuit's nodes, in which ("x", j) is a term's column number j."""


class DesignTerm(NamedTuple):
    """A gate whose angle is `weight` times the product of `columns`, or times their `formula`.

    In a classical kernel it has no name, and is added to the sum that its wire numbers.
    """

    name: str
    wires: tuple[int, ...]
    weight: float = 1.0
    columns: tuple[int, ...] = ()
    formula: Formula | None = None


class Design(NamedTuple):
    shape: str
    """CIRCUIT, or one of `KERNEL_SHAPES`."""
    terms: tuple[DesignTerm, ...]
    scorer: str
    limit: float = LIMIT
    """Standardised values are squeezed into ±this."""
    noise: float = 1.0
    """Multiplies `scoring.noise`."""

    @classmethod
    def from_json(cls, listed: Sequence[Any]) -> Self:
        shape, terms, *settings = _as_tuples(listed)
        return cls(shape, tuple(DesignTerm(*term) for term in terms), *settings)

    @classmethod
    def of_circuit(cls, circuit: Circuit, scorer: str) -> Self:
        """Trainable weights start at 1."""
        nodes = circuit.with_weights([1.0] * circuit.n_weights).nodes
        terms = (
            DesignTerm(name, wires)
            if angle is None
            else DesignTerm(name, wires, *_angle(nodes, angle))
            for name, wires, angle in circuit.gates
        )
        return cls(CIRCUIT, tuple(terms), scorer)

    @property
    def columns(self) -> list[int]:
        return sorted({column for term in self.terms for column in term.columns})

    @property
    def wires(self) -> list[int]:
        return sorted({wire for term in self.terms for wire in term.wires})

    @property
    def two_qubit_gates(self) -> int:
        return sum(len(term.wires) == 2 for term in self.terms)

    def without_idle_gates(self) -> Self:
        """Drop what cannot change a kernel: phases and controls on |0⟩, and fixed last gates."""
        if self.shape != CIRCUIT:
            return self
        turned: set[int] = set()
        acting = []
        for term in self.terms:
            axes = zip(term.wires, GATES[term.name].axes, strict=True)
            on_zero = [wire not in turned and axis == "Z" for wire, axis in axes]
            if not (all if term.name in ROTATIONS else any)(on_zero):
                turned.update(w for w, stays in zip(term.wires, on_zero, strict=True) if not stays)
                acting.append(term)
        later: set[int] = set()
        kept = []
        for term in reversed(acting):
            if term.columns or later.intersection(term.wires):
                later.update(term.wires)
                kept.append(term)
        return self._replace(terms=tuple(reversed(kept)))

    def scoring(self, settings: ScoringSpec) -> ScoringSpec:
        return settings.model_copy(update={"noise": float(f"{settings.noise * self.noise:.6g}")})

    def circuit(self, features: Sequence[int], wires: Sequence[int]) -> Circuit:
        """Return the circuit that takes these columns, and has a qubit for each of these wires."""
        block = CircuitBuilder(len(features))
        values = dict(zip(features, block.x, strict=True))
        for term in self.terms:
            angle = _symbol(term, values) if term.name in ROTATIONS else None
            block.add(term.name, *map(wires.index, term.wires), angle=angle)
        return block.build(len(wires))

    def classical_kernel(self) -> MixedKernel:
        terms = tuple((term.wires[0], term.weight, term.columns) for term in self.terms)
        return MixedKernel(self.shape, terms, self.limit)


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value


def _angle(nodes: Sequence[Any], index: int) -> tuple[float, tuple[int, ...], Formula | None]:
    """Return a term's weight, columns and formula."""
    columns: dict[int, int] = {}
    size = 0

    def tree(position: int) -> Formula:
        nonlocal size
        if (size := size + 1) > MOST_FORMULA_NODES:
            raise QadError(f"One of its angles has more than {MOST_FORMULA_NODES} parts.")
        name, *operands = nodes[position]
        if name == "x":
            return name, columns.setdefault(operands[0], len(columns))
        return (name, *(operands if name == "const" else map(tree, operands)))

    formula, weight = tree(index), 1.0
    if formula[0] == "const":
        return formula[1], (), None
    if formula[0] == "multiply" and formula[1][0] == "const":
        weight, formula = formula[1][1], formula[2]
    plain = formula in (("x", 0), ("multiply", ("x", 0), ("x", 1)))
    return weight, tuple(columns), None if plain else formula


def _symbol(term: DesignTerm, values: Mapping[int, Symbol]) -> Any:
    inputs: list[Any] = [values[column] for column in term.columns]
    add: Callable[[Formula], Symbol] = next(iter(values.values())).table.add

    def built(formula: Formula) -> Any:
        name, *operands = formula
        if name == "x":
            return inputs[operands[0]]
        return add(formula if name == "const" else (name, *(built(o).index for o in operands)))

    if term.formula:
        return term.weight * built(term.formula)
    return term.weight * reduce(mul, inputs) if inputs else term.weight
