"""Noisy overlaps from two chains, by the contractions that serve exact kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.noise.chains.pauli_chain import PauliChain
from qad_core.noise.channels import (
    ZERO,
    Channel,
    Inverse,
    NoisyCircuit,
    NoisyOverlap,
    Step,
    pauli_numbers,
)
from qad_core.noise.source import Blocks
from qad_core.numerics.buffers import mirror
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.engine import Block, Cost, Engine
from qad_core.quantum.kernel import fill_grams
from qad_core.quantum.mps.dense import DenseContraction, workload
from qad_core.quantum.mps.fused import FusedContraction
from qad_core.quantum.mps.ordering import chain_order
from qad_core.quantum.mps.sites import BLOCK_ROWS
from qad_core.quantum.mps.steps import MAX_SCHEDULE, ContractionSchedule, schedule_between
from qad_core.quantum.planner import block_rows

_MAX_SPARSE_BOND = 128  # beyond this, listing a step's terms takes minutes
_VALUE_SECONDS = 3e-9  # to compute one value of a row's chain
_SITE_SECONDS = 1e-4  # to compute one site, whatever the rows
_SLICE_SECONDS = 1e-3  # to plan the steps of a pair of slices
_STEP_SECONDS = 2e-9  # of the smallest steps, for a pair of rows on one core


class StateChain:
    """Gives the Pauli expectations of a noisy circuit."""

    def __init__(self, prepare: NoisyCircuit) -> None:
        self._sites = _site_order(prepare)
        self._chain = _states(prepare, self._sites)
        self.bond = self._chain.bond

    def cost(self, n_rows: int) -> tuple[float, float]:
        """Return the peak bytes and the seconds."""
        chain = self._chain
        sparse = max(chain.bonds) <= _MAX_SPARSE_BOND
        n_values = chain.n_values if sparse else workload(chain)[2] / 8 / chain.n_slices
        seconds = n_rows * n_values * _VALUE_SECONDS * (1 + chain.n_slices / 10)
        return 32 * n_values * BLOCK_ROWS, seconds + 2 * _SITE_SECONDS * len(self._sites)

    def pauli_values(self, rows: Floats, words: Sequence[str]) -> Floats:
        return self._chain.pauli_values(rows, pauli_numbers(words)[:, np.argsort(self._sites)])


@dataclass(frozen=True)
class _Embedded:
    """Rows that become states or measurements when they are first used as such."""

    rows: Floats
    as_states: Callable[[Floats], Any]
    as_measurements: Callable[[Floats], Any]

    @cached_property
    def states(self) -> Any:
        return self.as_states(self.rows)

    @cached_property
    def measurements(self) -> Any:
        return self.as_measurements(self.rows)


class NoisyChains(Engine):
    """Its kernel is the chance of a match after a ket's U and a bra's U†."""

    method = "mps"

    def __init__(
        self, kets: PauliChain, bras: PauliChain, contraction: FusedContraction | DenseContraction
    ) -> None:
        self._contraction, self.bond = contraction, max(kets.bond, bras.bond)
        self._forms: tuple[Callable[[Floats], Any], Callable[[Floats], Any]]
        if isinstance(contraction, FusedContraction):
            self._forms, self._tile = (kets.packed, bras.packed), BLOCK_ROWS
            n_values = row_values = float(kets.n_values + bras.n_values)
        else:
            self._forms, self._tile = (kets.dense, bras.dense), 4
            ket_values, bra_values = (workload(chain)[2] / 8 for chain in (kets, bras))
            n_values = ket_values + bra_values * min(contraction.n_powers, 2)
            row_values = 2 * n_values  # with the copies that building them takes
        self.cost = Cost(
            row_seconds=n_values * _VALUE_SECONDS,
            pair_seconds=contraction.pair_seconds / N_THREADS,
            call_seconds=2 * _SITE_SECONDS * len(kets.bonds),
            row_bytes=8 * row_values,
            scratch_bytes=contraction.scratch_bytes,
            compile_seconds=contraction.compile_seconds,
        )
        self.self_seconds = self._tile * self.cost.pair_seconds

    def embed(self, rows: Floats) -> _Embedded:
        return _Embedded(rows, *self._forms)

    def fill(self, bras: _Embedded, kets: _Embedded, out: Block) -> None:
        self._contraction(bras.measurements, kets.states, out[None], bras is kets)
        if bras is kets:
            mirror(out)

    def overlaps(self, train: Floats, query: Floats) -> Floats:
        n_train, job = len(train), _NumberedRows(self, np.vstack([train, query]))
        blocks = np.empty((n_train, n_train)), np.empty((len(query), n_train))
        numbers: Any = np.arange(len(job.diagonal))
        fill_grams(job, numbers[:n_train], numbers[n_train:], *blocks)
        np.fill_diagonal(blocks[0], job.diagonal[:n_train])
        return Blocks(*blocks, job.diagonal[n_train:]).to_pairs().clip(0.0, 1.0)

    def self_overlaps(self, rows: Floats) -> Floats:
        size = block_rows(self, 0, len(rows))[1]
        batches = (self.embed(rows[top : top + size]) for top in range(0, len(rows), size))
        return np.hstack(list(map(self.diagonal, batches)))

    def diagonal(self, embedded: _Embedded) -> Floats:
        """Contract the tiles on the diagonal, since a tile costs little more than a pair."""
        contraction, size = self._contraction, self._tile
        sides = embedded.measurements, embedded.states
        out = np.empty((contraction.n_powers, len(embedded.rows)))

        def work(start: int, stop: int) -> None:
            for top in range(start * size, stop * size, size):
                own = out[:, top : top + size]
                tile = np.empty((*own.shape, own.shape[1]))
                bras, kets = (contraction.rows(side, top, size) for side in sides)
                contraction(bras, kets, tile, lower_only=False)
                own[:] = tile.diagonal(axis1=1, axis2=2)

        in_pieces(work, -(-out.shape[1] // size), size**2 * contraction.pair_seconds)
        return out


class _NumberedRows(Engine):
    """Takes rows by their numbers, and notes each one's k(x, x) while it is embedded anyway."""

    def __init__(self, engine: NoisyChains, rows: Floats) -> None:
        self._engine, self._rows, self.cost = engine, rows, engine.cost
        self.diagonal = np.full(len(rows), np.nan)

    def embed(self, rows: Any) -> _Embedded:
        embedded = self._engine.embed(self._rows[rows])
        if np.isnan(self.diagonal[rows]).any():
            self.diagonal[rows] = self._engine.diagonal(embedded)[-1]
        return embedded

    def fill(self, bras: _Embedded, kets: _Embedded, out: Block) -> None:
        self._engine.fill(bras, kets, out)


@lru_cache(maxsize=32)
def chain_engines(overlap: NoisyOverlap, bit_flips: int) -> list[NoisyChains]:
    kets, bras = _chains(overlap, bit_flips > 0)
    contractions: list[Any] = [DenseContraction(kets, bras, bit_flips + 1)]
    if (schedule := _schedule(kets, bras)) is not None:
        contractions += [FusedContraction(kets, schedule, bit_flips + 1, c) for c in (False, True)]
    return [NoisyChains(kets, bras, contraction) for contraction in contractions]


def least_seconds(overlap: NoisyOverlap, bit_flips: int, n_pairs: int) -> float:
    """Guess low what planning and running `chain_engines` takes, without planning them."""
    kets, bras = _chains(overlap, bit_flips > 0)
    each = _SLICE_SECONDS + n_pairs * len(kets.bonds) * _STEP_SECONDS / N_THREADS
    return kets.n_slices * bras.n_slices * each


@lru_cache(maxsize=32)
def _chains(overlap: NoisyOverlap, counts_ones: bool) -> tuple[PauliChain, PauliChain]:
    """Return the states and the measurements.

    A measurement that `counts_ones` is a polynomial, with a factor t for each one that is read.
    """
    prepare, undo = _cut_before_last_layer(overlap.prepare, overlap.undo)
    sites = _site_order(prepare, undo)
    bras = PauliChain(undo, overlap.outcomes[..., : 1 + counts_ones], sites, backwards=True)
    return _states(prepare, sites), bras


@lru_cache(maxsize=32)
def _schedule(kets: PauliChain, bras: PauliChain) -> ContractionSchedule | None:
    """Return the steps of chains that are mostly zeros."""
    n_sites = len(kets.bonds) - 1
    n_chains = kets.n_slices * bras.n_slices
    if max(kets.bonds + bras.bonds) > _MAX_SPARSE_BOND or n_chains * n_sites > MAX_SCHEDULE:
        return None
    patterns = (
        (bra.pattern, ket.pattern) for bra, ket in zip(bras.slices[0], kets.slices[0], strict=True)
    )
    terms = sum(len(ket.entries) * bra.left + len(bra.entries) * ket.right for bra, ket in patterns)
    # A term costs about three of a matrix product's, and a small product costs at least its call.
    if terms > max(workload(kets, bras)[0] / n_chains / 3, 1000 * n_sites):
        return None
    return schedule_between(bras.slices, kets.slices, planes=1, few_steps=True)


def _states(prepare: NoisyCircuit, sites: Sequence[int]) -> PauliChain:
    return PauliChain(prepare, np.tile(ZERO[:, None], (prepare.n_qubits, 1, 1)), sites)


def _site_order(*circuits: NoisyCircuit) -> list[int]:
    """Return each wire's place in the chain."""
    n = circuits[0].n_qubits
    pairs = {(step.wires[0], step.wires[-1]) for circuit in circuits for step in circuit.steps}
    in_order = all(abs(first - second) in (0, 1, n - 1) for first, second in pairs)
    position = None if in_order else chain_order(list(pairs), n)
    return list(range(n)) if position is None else position.tolist()


def _cut_before_last_layer(
    prepare: NoisyCircuit, undo: NoisyCircuit
) -> tuple[NoisyCircuit, NoisyCircuit]:
    """Hand the last layer of fixed gates to the measurement, where each fuses with its inverse."""
    kept: list[Step] = []
    moved: list[Step] = []
    ended: set[int] = set()
    pairs: dict[int, set[int]] = {}
    for step in reversed(prepare.steps):
        wires, gate = set(step.wires), step.gate if isinstance(step, Inverse) else step
        fixed = isinstance(gate, Channel) or gate.angle is None
        last = len(wires) == 1 or all(pairs.setdefault(wire, wires) == wires for wire in wires)
        if fixed and last and not wires & ended:
            moved.append(step)
        else:
            kept.append(step)
            ended |= wires
    return replace(prepare, steps=tuple(kept[::-1])), replace(
        undo, steps=(*moved[::-1], *undo.steps)
    )
