"""The designs that a side may try: drawing one at random, and changing one a little."""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, pi, prod, sqrt
from random import Random

from qad_core.discovery.designs import CIRCUIT, LIMIT, Design, DesignTerm
from qad_core.pipeline.mixed_kernel import KERNEL_SHAPES
from qad_core.quantum.circuit import GATES, ROTATIONS

_SINGLE, _FIXED_PAIRS, _TURNED_PAIRS = ("rx", "ry", "rz"), ("cx", "cz"), ("rzz", "rxx", "ryy")
_FIXED = frozenset(GATES) - frozenset(ROTATIONS)
_SHAPES = tuple(KERNEL_SHAPES)
_LIMITS = (1.0, 2.0, LIMIT, 8.0, 30.0)
_NOISES = (0.03, 0.2, 1.0, 5.0, 25.0)
_MOST_DRAWN_COLUMNS = 6  # More would dilute the few that matter.


@dataclass(frozen=True)
class DesignSpace:
    quantum: bool
    n_columns: int
    n_wires: int
    pairs: tuple[tuple[int, int], ...]
    most_two_qubit: int
    most_terms: int
    scorers: tuple[str, ...]

    def allows(self, design: Design) -> bool:
        return (
            len(design.terms) <= self.most_terms
            and design.two_qubit_gates <= self.most_two_qubit
            and any(term.columns for term in design.terms)
        )

    def size(self, design: Design) -> int:
        """Return the class in which a design competes. Both sides have as many classes."""
        if self.quantum:
            return design.two_qubit_gates
        return min(len(design.terms) - 1, self.most_two_qubit)


class Mover:
    """Each move returns the changed design, which may be the same or outside the space."""

    def __init__(self, space: DesignSpace, seed: str) -> None:
        self.space, self.rng = space, Random(seed)
        shares: dict[Callable[[Design], Design], float] = {
            self._scale_all: 1.5,
            self._scale_column: 2,
            self._scale_term: 3,
            self._swap_column: 2,
            self._change_input: 1,
            self._drop_column: 1,
            self._drop_term: 2.5,
            self._add_column: 2.5,
            self._add_term: 3,
            self._change_setting: 1.5,
            self._rewire: 1,
            self._rename: 1,
        }
        if space.quantum:
            shares |= {self._entangle: 2.5, self._add_constant: 1, self._reorder: 1}
        self._moves, self._shares = list(shares), list(shares.values())

    def drawn(self) -> Design:
        """Return a few columns with a wire each, and in half of the draws some further terms."""
        rng, space = self.rng, self.space
        most = min(space.n_columns, space.n_wires, space.most_terms, _MOST_DRAWN_COLUMNS)
        columns = rng.sample(range(space.n_columns), rng.randint((most + 1) // 2, most))
        weight = exp(rng.gauss(0.7, 0.3)) / sqrt(len(columns))
        name, shape = ("ry", CIRCUIT) if space.quantum else ("", rng.choice(_SHAPES))
        terms = tuple(DesignTerm(name, (wire,), weight, (c,)) for wire, c in enumerate(columns))
        design = Design(shape, terms, rng.choice(space.scorers), rng.choice((LIMIT, _LIMITS[-1])))
        for _ in range(rng.randint(1, 2 * len(columns)) * (rng.random() < 0.5)):
            grow = self._entangle if space.quantum and rng.random() < 0.5 else self._add_term
            design = self._tried(grow, design)
        return _rounded(design)

    def moved(self, design: Design) -> Design:
        while True:
            changed = design
            for move in self.rng.choices(self._moves, self._shares, k=self.rng.choice((1, 1, 2))):
                changed = self._tried(move, changed)
            if (changed := _rounded(changed)) != design:
                return changed

    def _tried(self, move: Callable[[Design], Design], design: Design) -> Design:
        moved = move(design).without_idle_gates()
        return moved if self.space.allows(moved) else design

    def _factor(self) -> float:
        return exp(self.rng.gauss(0, self.rng.choice((0.12, 0.3, 0.8))))

    def _weight(self, design: Design) -> float:
        """Return one like the design's own, or a smaller one, which disturbs it less."""
        like = self.rng.choice([term.weight for term in design.terms if term.columns])
        return self.rng.choice((-1, 1)) * like * exp(self.rng.gauss(-0.4, 0.6))

    def _inputs(self, design: Design) -> tuple[int, ...]:
        """Return one column or two, mostly among those in use."""
        own, rng = design.columns, self.rng
        return tuple(
            rng.choice(own) if rng.random() < 0.85 else rng.randrange(self.space.n_columns)
            for _ in range(rng.choice((1, 1, 2)))
        )

    def _wire(self, design: Design, new: float) -> int:
        """Return a wire in use or, with the chance `new`, a free one if there is any."""
        used = design.wires
        free = [wire for wire in range(self.space.n_wires) if wire not in used]
        return self.rng.choice(free if free and self.rng.random() < new else used)

    def _pair(self, design: Design) -> tuple[int, ...]:
        used, pairs = set(design.wires), self.space.pairs
        inside = (
            [pair for pair in pairs if used.issuperset(pair)] if self.rng.random() < 0.9 else []
        )
        return tuple(self.rng.sample(self.rng.choice(inside or pairs), 2))

    def _rotation(self, wire: int, weight: float, columns: tuple[int, ...]) -> DesignTerm:
        return DesignTerm(self.rng.choice(_SINGLE) * self.space.quantum, (wire,), weight, columns)

    def _inserted(self, design: Design, *terms: DesignTerm) -> Design:
        at = self.rng.choice((len(design.terms), self.rng.randint(0, len(design.terms))))
        return design._replace(terms=(*design.terms[:at], *terms, *design.terms[at:]))

    def _with_one(self, design: Design, change: Callable[[DesignTerm], DesignTerm]) -> Design:
        terms, at = list(design.terms), self.rng.randrange(len(design.terms))
        terms[at] = change(terms[at])
        return design._replace(terms=tuple(terms))

    def _scale_all(self, design: Design) -> Design:
        return _scaled(design, dict.fromkeys(design.columns, self._factor()))

    def _scale_column(self, design: Design) -> Design:
        return _scaled(design, {self.rng.choice(design.columns): self._factor()})

    def _scale_term(self, design: Design) -> Design:
        factor = self._factor() if self.rng.random() < 0.9 else -1
        return self._with_one(
            design, lambda t: t._replace(weight=t.weight * factor) if t.name not in _FIXED else t
        )

    def _swap_column(self, design: Design) -> Design:
        old, new = self.rng.choice(design.columns), self.rng.randrange(self.space.n_columns)
        swapped = {old: new, new: old}
        terms = (
            term._replace(columns=tuple(swapped.get(c, c) for c in term.columns))
            for term in design.terms
        )
        return design._replace(terms=tuple(terms))

    def _change_input(self, design: Design) -> Design:
        columns = self._inputs(design)
        return self._with_one(
            design, lambda t: t._replace(columns=columns, formula=None) if t.columns else t
        )

    def _drop_column(self, design: Design) -> Design:
        column = self.rng.choice(design.columns)
        return design._replace(terms=tuple(t for t in design.terms if column not in t.columns))

    def _drop_term(self, design: Design) -> Design:
        at = self.rng.randrange(len(design.terms))
        return design._replace(terms=design.terms[:at] + design.terms[at + 1 :])

    def _add_column(self, design: Design) -> Design:
        wire, column = self._wire(design, new=0.9), self.rng.randrange(self.space.n_columns)
        term = self._rotation(wire, self._weight(design), (column,))
        if self.space.quantum and wire not in design.wires:  # RZ would leave |0⟩ as it is.
            term = term._replace(name="ry")
        return self._inserted(design, term)

    def _add_term(self, design: Design) -> Design:
        wire = self._wire(design, new=0.25)
        term = self._rotation(wire, self._weight(design), self._inputs(design))
        return self._inserted(design, term)

    def _change_setting(self, design: Design) -> Design:
        options = {"limit": _LIMITS, "scorer": self.space.scorers}
        options |= {"noise": _NOISES} if design.scorer == "gp" else {}
        key = self.rng.choice(list(options))
        return design._replace(**{key: self.rng.choice(options[key])})  # type: ignore[arg-type]

    def _rewire(self, design: Design) -> Design:
        def rewired(term: DesignTerm) -> DesignTerm:
            paired = len(term.wires) == 2
            return term._replace(wires=self._pair(design) if paired else (self._wire(design, 0.3),))

        return self._with_one(design, rewired)

    def _rename(self, design: Design) -> Design:
        if not self.space.quantum:
            return design._replace(shape=self.rng.choice(_SHAPES))

        def renamed(term: DesignTerm) -> DesignTerm:
            kinds = (
                names for names in (_SINGLE, _FIXED_PAIRS, _TURNED_PAIRS) if term.name in names
            )
            return term._replace(name=self.rng.choice(next(kinds, (term.name,))))

        return self._with_one(design, renamed)

    def _entangle(self, design: Design) -> Design:
        rng = self.rng
        if not self.space.pairs:
            return design
        pair, weight, columns = self._pair(design), self._weight(design), self._inputs(design)
        if rng.random() < 0.5:
            return self._inserted(
                design, DesignTerm(rng.choice(_TURNED_PAIRS), pair, weight, columns)
            )
        fixed = DesignTerm(rng.choice(_FIXED_PAIRS), pair)
        if rng.random() < 0.3:
            fixed = DesignTerm(rng.choice(_TURNED_PAIRS), pair, rng.uniform(-pi / 2, pi / 2))
        # A fixed gate changes the kernel only if data enters after it.
        return self._inserted(design, fixed, self._rotation(rng.choice(pair), weight, columns))

    def _add_constant(self, design: Design) -> Design:
        wire = self._wire(design, new=0)
        turn = self._rotation(wire, self.rng.uniform(-pi / 2, pi / 2), ())
        at = self.rng.choice([i for i, term in enumerate(design.terms) if wire in term.wires])
        term = turn if self.rng.random() < 0.8 else DesignTerm("h", (wire,))
        return design._replace(terms=(*design.terms[:at], term, *design.terms[at:]))

    def _reorder(self, design: Design) -> Design:
        terms = list(design.terms)
        terms.insert(self.rng.randrange(len(terms)), terms.pop(self.rng.randrange(len(terms))))
        return design._replace(terms=tuple(terms))


def _scaled(design: Design, factors: dict[int, float]) -> Design:
    def scaled(term: DesignTerm) -> DesignTerm:
        return term._replace(weight=term.weight * prod(factors.get(c, 1) for c in term.columns))

    return design._replace(terms=tuple(map(scaled, design.terms)))


def _rounded(design: Design) -> Design:
    """Keep weights short enough to read."""
    terms = (term._replace(weight=float(f"{term.weight:.4g}")) for term in design.terms)
    return design._replace(terms=tuple(terms))
