"""The engine of the projected kernel, around any way of getting Bloch vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qad_core.numerics.buffers import mirror
from qad_core.numerics.distances import rbf_gram
from qad_core.numerics.threads import N_THREADS
from qad_core.quantum.engine import HOST_BYTES, Block, Cost, Engine, Rows

Bloch = NDArray[np.float64]  # (n_rows, n_qubits, 3)

_BATCH_BYTES = 2**25
_STRIP_PAIRS = 2**17  # stays in cache between the product and the exponential


@dataclass(frozen=True)
class BlochSource:
    """A function from rows to Bloch vectors, with what it costs."""

    method: str
    vectors: Callable[[Rows], Bloch]
    row_seconds: float
    row_bytes: float  # while a row is being measured
    scratch_bytes: float = 0
    call_seconds: float = 1e-4
    bond: int | None = None
    card: Engine | None = None  # the engine that knows the memory, if that is not the host's


class Projector(Engine):
    """Embeds a row as its 3n Pauli expectations. No state outlives its batch."""

    def __init__(self, source: BlochSource, n_qubits: int) -> None:
        self._source, self._width = source, 3 * n_qubits
        self.method, self.bond = source.method, source.bond
        one_each = min(N_THREADS, int(HOST_BYTES / 2 / source.row_bytes))
        self._batch = max(1, one_each, int(_BATCH_BYTES / source.row_bytes))
        self.cost = Cost(
            row_seconds=source.row_seconds + source.call_seconds / self._batch,
            pair_seconds=4e-9 + self._width / 30e9,
            call_seconds=source.call_seconds,
            row_bytes=8 * self._width,
            scratch_bytes=source.scratch_bytes + self._batch * source.row_bytes,
        )

    def working_bytes(self, wanted: float) -> float:
        return wanted

    def fits(self, working_bytes: float, result_bytes: float) -> bool:
        fits = self._source.card.fits if self._source.card else super().fits
        return fits(working_bytes, result_bytes)

    def embed(self, rows: Rows) -> Rows:
        out = np.empty((len(rows), self._width))
        for start in range(0, len(rows), self._batch):
            batch = slice(start, start + self._batch)
            out[batch] = self._source.vectors(rows[batch]).reshape(-1, self._width)
        return out

    def fill(self, bras: Rows, kets: Rows, out: Block) -> None:
        fill_projected(bras, kets, 1.0, out)


def fill_projected(bras: Rows, kets: Rows, gamma: float, out: Block) -> None:
    """Write exp(−γ‖a − b‖²); exactly symmetric, with a unit diagonal, if `bras is kets`."""
    # Vectors crowd at one pole when angles are small, and uncentred norms would cancel.
    centre, symmetric = kets.mean(axis=0), bras is kets
    columns = kets - centre
    height = max(64, _STRIP_PAIRS // len(kets))
    for top in range(0, len(bras), height):
        rows, width = slice(top, top + height), top + height if symmetric else len(kets)
        out[rows, :width] = rbf_gram(bras[rows] - centre, columns[:width], gamma)
    if symmetric:
        mirror(out)
        np.fill_diagonal(out, 1.0)
