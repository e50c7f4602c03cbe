"""Each entity's own history: how far a row is from what its customer or host did before."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple, Self

import numpy as np

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.data.typed import category_key
from qad_core.numerics.compiling import njit

BEYOND = "beyond its history"
COUNT, MEAN, SQUARES, LOW, HIGH = range(5)
NOBODY = 0  # The entity of a row whose cell is empty. It never gets a history.

_HEAVY = 3  # times as far from the median to the 99th percentile as from the 1st to the median
_SPREAD_ROWS = 10  # An entity's own spread counts as much as everyone's after this many rows.
_RARELY_NEW = 0.05


class Placed(NamedTuple):
    """(n, columns) arrays, in the units of `Histories.scaled`."""

    place: Floats
    """From the entity's mean, in its standard deviations."""
    beyond: Floats
    """Outside the entity's range, likewise, and 0 inside it."""
    centre: Floats
    spread: Floats
    rows: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Histories:
    """What holds for everyone, and stands in for an entity's history while that is short."""

    units: Floats
    """Amounts that span orders of magnitude are compared as ln(|x| + unit). 0 for the others."""
    everyone: Floats
    """(columns, 5): mean, variance, variance within an entity, and the ends of the usual range."""

    def __post_init__(self) -> None:
        check_floats(self, units=(len(self.units),), everyone=(len(self.units), 5))

    @classmethod
    def fit(cls, numbers: Floats, entities: Integers) -> Self:
        units = np.array([_unit(column[~np.isnan(column)]) for column in numbers.T], np.float64)
        scaled = _scaled(numbers, units)
        return cls(units, np.array([_summary(c, entities) for c in scaled.T]).reshape(-1, 5))

    def unscaled(self, value: float, column: int) -> float:
        unit = self.units[column]
        return float(np.exp(value) - unit if unit else value)

    def place(self, numbers: Floats, entities: Integers, totals: Floats, learn: bool) -> Placed:
        """`totals` is (entities, columns, 5). With `learn`, each row joins it once it is placed."""
        out = np.empty((len(Placed._fields), *numbers.shape))
        _place(_scaled(numbers, self.units), entities, totals, self.everyone, learn, out)
        placed = Placed(*out)
        # Small amounts are common and harmless, however large a customer's usual order is.
        placed.beyond[(placed.beyond < 0) & (self.units > 0)] /= 3
        return placed


def level_pairs(
    codes: Floats, texts: tuple[str, ...], entity_hashes: Integers, salt: int
) -> Integers:
    """Return a number for each row that stands for its entity together with its level."""
    return hashed(texts, salt + 1)[codes.astype(np.intp)] ^ entity_hashes


def hashed(texts: tuple[str, ...], salt: int = 0) -> Integers:
    keys = (f"{salt} {category_key(text)}".encode(errors="replace") for text in texts)
    return np.frombuffer(b"".join(blake2b(key, digest_size=8).digest() for key in keys), "<i8")


def first_sightings(pairs: Integers) -> np.ndarray:
    first = np.zeros(len(pairs), bool)
    first[np.unique(pairs, return_index=True)[1]] = True
    return first


def is_habit(codes: Floats, entities: Integers) -> bool:
    """Tell whether entities keep to their own levels, as a customer does to a country.

    Invoice numbers also change seldom, but no one ever returns to an earlier one.
    """
    order = np.argsort(entities, kind="stable")
    codes, entities = codes[order], entities[order]
    later = ~first_sightings(entities) & (entities != NOBODY)
    if not later.any() or not np.ptp(codes):
        return False
    new = first_sightings(entities * (int(codes.max()) + 1) + codes.astype(np.int64))[later].mean()
    switched = (np.diff(codes, prepend=0) != 0)[later].mean()
    return bool(new < (_RARELY_NEW if new < 0.8 * switched else _RARELY_NEW / 10))


def _unit(values: Floats) -> float:
    sizes = np.abs(values[values != 0])
    if not len(sizes) or (values < 0).mean() > 0.25:
        return 0.0
    low, median, high = np.quantile(np.abs(values), [0.01, 0.5, 0.99])
    heavy = high - median > _HEAVY * (median - low) and high > 5 * median
    return float(np.quantile(sizes, 0.1) / 4) if heavy else 0.0


def _scaled(numbers: Floats, units: Floats) -> Floats:
    scaled, heavy = np.clip(numbers, -1e100, 1e100), units > 0  # Their squares stay finite.
    scaled[:, heavy] = np.log(np.abs(scaled[:, heavy]) + units[heavy])
    return np.ascontiguousarray(scaled)


def _summary(values: Floats, entities: Integers) -> tuple[float, ...]:
    values, entities = values[filled := ~np.isnan(values)], entities[filled]
    if not len(values):
        return 0.0, 1.0, 1.0, 0.0, 0.0
    if np.ptp(ends := np.quantile(values, [0.001, 0.999], method="nearest")):
        values = np.clip(values, *ends)
    variance = values.var() if np.ptp(values) else 1.0
    own, entities = values[entities != NOBODY], entities[entities != NOBODY]
    counts = np.bincount(entities)
    gaps = own - (np.bincount(entities, own) / np.maximum(counts, 1))[entities]
    within = (gaps @ gaps + 1e-3 * variance) / (len(own) - np.count_nonzero(counts) + 1e-3)
    mean = values.mean() if np.ptp(values) else values[0]
    return mean, variance, min(within, variance), *np.quantile(values, [0.005, 0.995])


@njit(nogil=True, error_model="numpy")
def _place(
    values: Floats, entities: Integers, totals: Floats, everyone: Floats, learn: bool, out: Floats
) -> None:
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value, own, prior = values[row, column], totals[entities[row], column], everyone[column]
            n, between, within = own[COUNT], prior[1] - prior[2], prior[2]
            trust = n * between / (n * between + within)
            centre = prior[0] + trust * (own[MEAN] - prior[0])
            variance = (own[SQUARES] + _SPREAD_ROWS * within) / (max(n - 1, 0.0) + _SPREAD_ROWS)
            spread = np.sqrt(variance + (1 - trust) * between)
            # A short history has not shown its range yet, so that reaches towards everyone's.
            doubt = 1 / (1 + n * n / 4)
            low = (
                prior[3]
                if n == 0
                else own[LOW] - doubt * min(max(own[LOW] - prior[3], 0.0), 4 * spread)
            )
            high = (
                prior[4]
                if n == 0
                else own[HIGH] + doubt * min(max(prior[4] - own[HIGH], 0.0), 4 * spread)
            )
            cell = out[:, row, column]
            cell[0] = (value - centre) / spread
            cell[1] = (value - high if value > high else value - low if value < low else 0) / spread
            cell[2], cell[3], cell[4], cell[5], cell[6] = centre, spread, n, own[LOW], own[HIGH]
            if learn and entities[row] != NOBODY and not np.isnan(value):
                step = value - own[MEAN]
                own[COUNT], own[MEAN] = n + 1, own[MEAN] + step / (n + 1)
                own[SQUARES] += step * (value - own[MEAN])
                own[LOW] = min(own[LOW], value) if n else value
                own[HIGH] = max(own[HIGH], value) if n else value
