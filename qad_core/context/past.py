"""All that earlier rows leave for later ones. It is the state that can be saved."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.context.histories import COUNT, LOW
from qad_core.context.windows import Tails
from qad_core.data.typed import category_key

_MOST_CELLS = 1 << 27
_NEVER = -1e300


@dataclass(frozen=True, eq=False)
class Past:
    entities: dict[str, int]
    """Each one's place in the arrays. The first is "", which is also that of a lone series."""
    rows: Floats
    """(entities,), how many each has had."""
    totals: Floats
    """(entities, columns, 5), as `Histories` keeps them."""
    pairs: Integers
    """The sorted hashes of the levels that each entity has had."""
    tails: Tails
    end: float = _NEVER
    """The latest time so far or, without a column of times, the number of rows."""

    def __post_init__(self) -> None:
        n, width = len(self.entities), self.totals.shape[1]
        length = self.tails.values.shape[-1]
        shapes = (n,), (n, width, 5), (n, width, length), (n, width), (n,)
        arrays = self.rows, self.totals, *self.tails
        # Compiled code checks no bounds.
        if any((a.shape, a.dtype) != (s, np.float64) for a, s in zip(arrays, shapes, strict=True)):
            raise ValueError("its past does not match its entities")

    @classmethod
    def empty(cls, width: int, length: int) -> Self:
        tails = Tails(np.zeros((0, width, length)), np.zeros((0, width)), np.zeros(0))
        none = cls({}, np.zeros(0), np.zeros((0, width, 5)), np.zeros(0, np.int64), tails)
        return none.with_entities(("",))[0]

    def with_entities(self, texts: tuple[str, ...]) -> tuple[Self, Integers]:
        """Return a copy that may be changed and has room for these entities, and their places."""
        keys, entities = [category_key(text) for text in texts], self.entities
        if new := [key for key in dict.fromkeys(keys) if key not in entities]:
            entities = entities | {key: place for place, key in enumerate(new, len(entities))}
        if len(entities) * np.prod(self.tails.values.shape[1:]) > _MOST_CELLS:
            raise QadError(
                f"The windows of {len(entities):,} entities would take more than 1 GiB. Give a "
                "shorter --window, or leave columns out with --ignore."
            )
        places = np.array([entities[key] for key in keys], np.int64)
        if not 0 <= places.min(initial=0) <= places.max(initial=0) < len(entities):
            raise QadError("The model's entities are damaged. Copy it again, or fit a new one.")

        def grown(array: Floats, fill: float = 0.0) -> Floats:
            return np.concatenate([array, np.full((len(new), *array.shape[1:]), fill)])

        values, shifts, times = self.tails
        tails = Tails(grown(values, np.nan), grown(shifts), grown(times, _NEVER))
        rows, totals = grown(self.rows), grown(self.totals)
        return replace(self, entities=entities, rows=rows, totals=totals, tails=tails), places

    def widened_to(self, later: Self) -> Self:
        """Take in a later past's ranges and levels, but not its rows, which may be one-sided."""
        own, _ = self.with_entities(tuple(later.entities))
        known = own.totals[:, :, COUNT] > 0
        own.totals[known, LOW:] = later.totals[known, LOW:]
        return replace(own, pairs=later.pairs)

    def rewound(self) -> Self:
        """Return the past without its windows, for rows that come before its end."""
        tails = (
            np.full_like(a, fill) for a, fill in zip(self.tails, (np.nan, 0, _NEVER), strict=True)
        )
        return replace(self, tails=Tails(*tails), end=_NEVER)
