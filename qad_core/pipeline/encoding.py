"""A method's first steps: columns → encoder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import pi
from typing import Any, Self

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import lookup
from qad_core.base.stored import stored
from qad_core.data.moving import is_sorted_by_any
from qad_core.data.typed import TypedRows, take
from qad_core.encoders import ENCODERS, Encoder
from qad_core.encoders.angles import MinMaxAngles
from qad_core.encoders.columns import ColumnEncoder, InputColumn
from qad_core.encoders.detector import without_wild_cells
from qad_core.encoders.scaling import varying_columns
from qad_core.numerics.distances import first_distinct
from qad_core.numerics.search import Index, Search
from qad_core.pipeline.spec import DETECTOR
from qad_core.scorers.inputs import Features, Searched, Training, parts_of
from qad_core.scorers.settings import CANDIDATES

_COVERED = 0.9  # of the rows, by the levels that get indicators
_FIT_CELLS, _FIT_ROWS = 1 << 24, 100_000
_SEARCHED_CELLS, _SEARCHED_ROWS = 20_000_000, 200_000  # A model then takes up to 320 MB.
_BLOCK_CELLS = 1 << 21
# From this many rows on, the steps lose little if half are set aside for calibration.
_ROWS_TO_SPLIT, MOST_SET_ASIDE = 6000, 20_000


@stored("encoding")
@dataclass(frozen=True, eq=False)
class Encoding:
    """From a user's rows to latent values."""

    columns: ColumnEncoder
    used: Integers
    """The encoded columns that the encoder reads."""
    encoder: Encoder
    kept: Integers | None = None
    """The latent values that go on, if a circuit reads only some."""
    clipping: MinMaxAngles | None = None

    def features(self, cells: Floats) -> Features:
        """Take rows from `columns.read`."""
        encoded = self.columns.encode(cells)
        standard = self.standard(encoded)
        return Features(cells, encoded, standard, self.latents(standard))

    def with_anomalies(self, training: Training, rows: Any, most: int | None = None) -> Training:
        """Add labelled rows, if there are any: the distinct ones, or `most` spread among them."""
        if rows is None:
            return training
        cells = self.columns.read(rows)
        distinct = first_distinct(cells, len(cells))[0]
        kept = np.linspace(0, len(distinct) - 1, min(most or len(distinct), len(distinct)))
        return replace(training, anomalies=self.features(cells[distinct[kept.round().astype(int)]]))

    def standard(self, encoded: Floats) -> Floats:
        return self.encoder.inputs.transform(encoded.take(self.used, axis=1))

    def latents(self, standard: Floats) -> Floats:
        latents = self.encoder.latents.transform(self.encoder.reduce(standard))
        if self.kept is not None:
            latents = latents.take(self.kept, axis=1)
        return self.clipping.transform(latents) if self.clipping else latents


@dataclass(frozen=True)
class EncoderStep:
    """What decides an `Encoding`, apart from the training rows and the seed."""

    kind: str
    definition: Callable[..., Encoder]
    width: int = 0
    coded: bool = False
    """As for `ColumnEncoder.fit`."""
    unseen: bool = False
    """Whether to read indicators that no training row has set."""
    rescale: bool = True
    """False leaves the latent values their own variances."""
    kept: tuple[int, ...] | None = None
    clip: bool = False
    """Whether to clip the latent values to their training range, as min-max angles do."""
    most_rows: int | None = None
    """The most distinct training rows that later steps compare a row with."""
    columns: tuple[str, ...] | None = None
    """The encoded columns to read, by name and in this order."""
    searches: bool = False
    """Whether all other training rows join those, for a search to find a row's neighbours among."""

    @classmethod
    def named(cls, kind: str, width: int = 0, coded: bool = False) -> Self:
        return cls(kind, lookup(ENCODERS, kind, "encoder"), width * (kind != "none"), coded)

    def widest(self, n_columns: int | None) -> int | None:
        """Return the most latent values that it gives, if that is known."""
        if self.kept is not None:
            return len(self.kept)
        if self.columns is not None:
            return len(self.columns)
        if self.kind not in ("none", DETECTOR):
            return self.width
        return n_columns and min(n_columns, self.width or n_columns)

    def set_aside(self, n_rows: int, seed: int) -> Integers:
        """Return the rows that calibrate a model, and so teach it nothing: none, if they are few.

        A step that `searches` takes them too, but only as landmarks.
        """
        few = n_rows < max(_ROWS_TO_SPLIT, 2 * (self.most_rows or 0))
        order = np.random.default_rng(seed).permutation(n_rows)
        return np.sort(order[: 0 if few else min(n_rows // 2, MOST_SET_ASIDE)])

    def fit(self, rows: TypedRows, seed: int) -> tuple[Encoding, Training]:
        # In a series, a row's nearest rows would be those whose windows overlap its own.
        searches = self.searches and not rows.gap
        aside = self.set_aside(len(rows) if searches else 0, seed)
        taught = np.delete(np.arange(len(rows)), aside)
        columns, order, n_read = self._columns(teachers := rows[taught], seed)
        encoding, training = self._fit(columns, columns.read(teachers[order[:n_read]]), seed)
        if not searches or not len(encoding.used):
            return encoding, training
        most = max(min(_SEARCHED_CELLS // len(encoding.used), _SEARCHED_ROWS), n_read)
        origins = np.concatenate([taught[order], aside])[: n_read + most]
        searched = _searched(encoding, training, rows, origins, most)
        return encoding, replace(training, searched=searched)

    def _fit(self, columns: ColumnEncoder, cells: Floats, seed: int) -> tuple[Encoding, Training]:
        encoded, definition = columns.encode(cells), self.definition
        landmarks, sightings = first_distinct(encoded, self.most_rows or len(encoded))
        if self.kind == DETECTOR:  # It counts repeats. To the others, a repeated row is one row.
            used = varying_columns(encoded)
        else:
            cells, encoded = cells[landmarks], encoded[landmarks]
            sightings = landmarks = np.arange(len(landmarks))
            used = np.arange(encoded.shape[1]) if self.unseen else set_columns(columns, encoded)
        if self.columns is not None:
            used = named_columns(columns, self.columns)
        if self.kind == DETECTOR:
            definition = partial(definition, own_scale=columns.has_own_scale[used])
        encoder = definition(encoded.take(used, axis=1), self.width, seed)
        if not self.rescale:
            encoder = replace(
                encoder, latents=replace(encoder.latents, scale=np.ones(encoder.width))
            )
        kept = None if self.kept is None else np.intersect1d(self.kept, np.arange(encoder.width))
        encoding = Encoding(columns, used, encoder, kept)
        if self.clip:
            clipping = MinMaxAngles.fit(encoding.features(cells).latents, 2 * pi)
            encoding = replace(encoding, clipping=clipping)
        standard = encoding.standard(encoded)
        latents = typical = encoding.latents(standard[landmarks])
        if self.kind == DETECTOR and len(used):
            calm = without_wild_cells(own := standard[landmarks])
            typical = latents if np.array_equal(calm, own) else encoding.latents(calm)
        return encoding, Training(cells, encoded, standard, landmarks, sightings, latents, typical)

    def _columns(self, rows: TypedRows, seed: int) -> tuple[ColumnEncoder, Integers, int]:
        """Fit the column encoder. Return an order of the rows, and how many to learn from."""
        columns = ColumnEncoder.fit(rows, coded=self.coded)
        if self.kind == DETECTOR and self.columns is None:
            columns = _without_long_tails(columns, rows)
        if self.most_rows and (self.kind == DETECTOR or len(rows) > self.most_rows):
            most = max(min(_FIT_CELLS // len(columns.sources), _FIT_ROWS), 2 * self.most_rows)
            return columns, np.random.default_rng(seed).permutation(len(rows)), min(most, len(rows))
        return columns, np.arange(len(rows)), len(rows)


def _searched(
    encoding: Encoding, training: Training, rows: TypedRows, origins: Integers, most: int
) -> Searched | None:
    """Gather the first `most` distinct rows, unless the landmarks are all that there are.

    Those that `training` lacks add to no count, and move no cluster. Each then scores just as it
    would as a new row, since a row that equals a landmark counts as seen once less.
    """
    columns, n_read = encoding.columns, len(training.standard)
    others = rows[origins[n_read:]]
    blocks = (encoding.standard(columns.encode(cells)) for _, cells in cell_blocks(others, columns))
    standard = np.concatenate([training.standard, *blocks])
    first, sightings = first_distinct(standard, most)
    if len(first) <= max(len(training.landmarks), CANDIDATES):
        return None
    latents = encoding.latents(standard := standard[first])
    search = Search.fit(latents[: first.searchsorted(n_read)], len(first), CANDIDATES)
    measured = [column.kind == "number" and not column.is_time for column in columns.columns]
    parts = parts_of(len(rows), is_sorted_by_any(rows.values, measured))
    index = Index(latents, search)
    return Searched(standard, latents, sightings, origins[: len(sightings)], parts, index)


def cell_blocks(rows: Any, columns: ColumnEncoder) -> Iterator[tuple[slice, Floats]]:
    step = max(16, _BLOCK_CELLS // len(columns.sources))
    for top in range(0, len(rows), step):
        block = slice(top, top + step)
        yield block, columns.read(take(rows, block), top)


def set_columns(columns: ColumnEncoder, encoded: Floats) -> Integers:
    """Return the encoded columns, less the indicators that none of these rows has set."""
    return np.flatnonzero(~columns.indicator | encoded.any(axis=0))


def named_columns(columns: ColumnEncoder, names: Sequence[str]) -> Integers:
    """Return their positions. A level with no indicator of its own is among the rare or unseen."""
    positions = {name: position for position, name in enumerate(columns.outputs)}

    def position(name: str) -> int:
        if name not in positions:
            for source, column in enumerate(columns.columns):
                if column.has_indicators and name.startswith(f"{column.name}="):
                    level = name.removeprefix(f"{column.name}=")
                    return int(columns.sources.searchsorted(source)) + int(
                        column.part(column.place(level))
                    )
        return lookup(positions, name, "encoded column")

    return np.array(list(map(position, names)))


def _without_long_tails(columns: ColumnEncoder, rows: TypedRows) -> ColumnEncoder:
    """Take the indicators from a category of many levels: most of its rows would share one.

    The detector's checks of levels still see it.
    """

    def trimmed(column: InputColumn, codes: Floats) -> InputColumn:
        if not column.has_indicators or len(column.levels) <= column.n_common:
            return column
        commonest = np.sort(np.bincount(codes.astype(np.intp)))[-column.n_common :]
        return column if commonest.sum() >= _COVERED * len(codes) else replace(column, n_common=0)

    return replace(columns, columns=tuple(map(trimmed, columns.columns, rows.values.T)))
