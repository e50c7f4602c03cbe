"""A noisy state, or a measurement, as a chain with four Pauli coefficients at each site.

It is built gate by gate, as `GatewiseTensors` builds a pure state. A gate with its noise multiplies
the bonds between its wires by its operator Schmidt rank, which is 5 for a depolarised CNOT. A bond
more than four times its neighbour is cut back by moving a tensor across it, so a ladder of gates
costs a factor of 4, whatever their noise. A gate between the chain's two ends makes slices.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats, Integers
from qad_core.noise.chains.tensors import Factor, RowTensor, Support, contract, factor, identity
from qad_core.noise.channels import NoisyCircuit
from qad_core.noise.fusion import FusedGates, runs_of
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.threads import in_pieces
from qad_core.quantum.expressions import Evaluator
from qad_core.quantum.mps.gatewise import widen
from qad_core.quantum.mps.sites import BLOCK_ROWS, Pattern, Slices, SparseSites, Tensor

HOPELESS_BOND = 4096

_RANK_TOLERANCE = 1e-13  # what rounding leaves of a zero, after the longest fold
_BATCH_ENTRIES = 2**18  # of one site over a batch of rows, so that it stays in a core's cache

# The first tensor, and then each one that is contracted into it, with the subscripts for that.
Recipe = list[tuple[str, "Factor | Recipe"]]
Waves = dict[int, Floats]  # by angle's node: 1, cos θ and sin θ for each row


class PauliChain(SparseSites):
    dimension, planes, dtype = 4, 1, np.dtype(np.float64)

    def __init__(
        self, circuit: NoisyCircuit, initial: Floats, sites: Sequence[int], backwards: bool = False
    ) -> None:
        """`initial` is (n_wires, 4, n_powers), and `sites` gives each wire's place in the chain.

        Building stops at a bond above `HOPELESS_BOND`, so the bonds are then lower bounds.
        """
        self._recipes: list[Recipe] = [
            [("", factor(initial[wire][None, :, None], polynomial=True))]
            for wire in np.argsort(sites)
        ]
        # The two outer bonds are one, which closes the chain into a ring.
        self._ring = [1] * (circuit.n_qubits + 1)
        runs = runs_of(circuit.steps, backwards)
        for run in runs:
            places = [sites[wire] for wire in run.wires]
            if len(places) == 1:
                self._recipes[places[0]] += [
                    ("lsr,ts->l,t,r", factor(term, angle))
                    for term, angle in zip(run.terms, run.angles, strict=True)
                ]
            elif self._apply(*_halves(run), *places) > HOPELESS_BOND:
                break
        self.bonds, self.n_slices = [1, *self._ring[1:-1], 1], self._ring[0]
        self.bond = max(self.bonds) * self.n_slices
        self._nodes = sorted({angle for run in runs for angle in run.angles} - {-1})
        self._angles = Evaluator(circuit.nodes, self._nodes)

    def _apply(self, first: Recipe, second: Recipe, rank: int, low: int, high: int) -> int:
        """Give two sites their halves of a gate, and return the widest bond between them."""
        if low > high:
            return self._apply(second, first, rank, high, low)
        recipes, bonds = self._recipes, self._ring
        if high - low == len(recipes) - 1 > 2:
            recipes[low].append(("lsr,tsk->lk,t,r", first))
            recipes[high].append(("lsr,tsk->l,t,rk", second))
            bonds[0] = bonds[-1] = bonds[0] * rank
            return bonds[0]
        recipes[low].append(("lsr,tsk->l,t,rk", first))
        recipes[high].append(("lsr,tsk->lk,t,r", second))
        for between in recipes[low + 1 : high]:
            between.append(("lsr,jk->lj,s,rk", identity(rank, rank)))
        for source, target in widen(bonds, low, high, rank, self.dimension):
            subscripts = "rtu,lsr->ls,t,u" if target > source else "ltr,rsu->l,t,su"
            recipes[target].append((subscripts, recipes[source]))
            recipes[source] = [("", identity(bonds[source], self.dimension, bonds[source + 1]))]
        return max(bonds[low : high + 1])

    @cached_property
    def _supports(self) -> list[Support]:
        no_rows = dict.fromkeys([-1, *self._nodes], np.empty((3, 0)))
        return [_evaluate(recipe, no_rows).support for recipe in self._recipes]

    @cached_property
    def _starts(self) -> list[int]:
        """Return where each site's values start among those of a row, and where the last end."""
        return np.cumsum([0, *(_layout(support)[0].size for support in self._supports)]).tolist()

    @property
    def n_values(self) -> int:
        return self._starts[-1]

    @cached_property
    def slices(self) -> Slices:
        columns = []
        for site, (support, start) in enumerate(zip(self._supports, self._starts, strict=False)):
            offsets = tuple((start + _layout(support)[0][:, 0]).tolist())
            ends = site == 0, site == len(self._supports) - 1
            tensors = [Tensor(pattern, offsets) for pattern in _patterns(support, *ends)]
            columns.append(tensors if any(ends) else tensors * self.n_slices)
        return list(zip(*columns, strict=True))

    def packed(self, rows: Floats) -> NDArray[Any]:
        starts, n_blocks = self._starts, -(-len(rows) // BLOCK_ROWS)
        out = aligned_empty(n_blocks * self.n_values * BLOCK_ROWS, self.dtype)
        out = out.reshape(n_blocks, self.n_values, BLOCK_ROWS)
        batches = list(self._batches(rows))

        def work(first: int, last: int) -> None:
            for site in range(first, last):
                places, numbers = _layout(self._supports[site])[:2]
                own = out[:, starts[site] : starts[site + 1]]
                if len(numbers) < places.size:
                    own[:] = 0
                for blocks, waves in batches:
                    values = _evaluate(self._recipes[site], waves).values
                    own[blocks, numbers] = values.reshape(len(values), -1, BLOCK_ROWS).swapaxes(
                        0, 1
                    )

        # A thread gains only where the products outweigh the calls, which hold the interpreter.
        in_pieces(work, len(self._recipes), 1e-9 * out.size / len(self._recipes))
        return out

    def pauli_values(self, rows: Floats, words: Integers) -> Floats:
        """Return (n_rows, n_words): the coefficients at (n_words, n_sites) Pauli numbers.

        A word is the identity outside a few sites, so one sweep from each end serves them all.
        """
        parts = []
        for _, waves in self._batches(rows):
            picks = [_evaluate(factor(pauli), waves) for pauli in np.eye(self.dimension)]
            matrices = [
                [contract("lsr,s->l,r", site, pick) for pick in picks]
                for site in (_evaluate(recipe, waves) for recipe in self._recipes)
            ]
            lefts = [_evaluate(identity(self.n_slices, self.n_slices), waves)]
            rights = lefts.copy()
            for early, late in zip(matrices, reversed(matrices), strict=True):
                lefts.append(_product(lefts[-1], early[0]))
                rights.append(_product(late[0], rights[-1]))
            values = []
            for word in words:
                acting = np.flatnonzero(word) if word.any() else [0]
                start, stop = acting[0], acting[-1] + 1
                span = (matrices[site][word[site]] for site in range(start, stop))
                whole = reduce(_product, span, lefts[start]), rights[len(matrices) - stop]
                values.append(contract("kr,rk->", *whole).values.sum(axis=0))
            parts.append(np.transpose(values))
        return np.vstack(parts)[: len(rows)]

    def _batches(self, rows: Floats) -> Iterator[tuple[slice, Waves]]:
        """Yield whole blocks of rows at a time; the last row pads the last block."""
        n_blocks = -(-len(rows) // BLOCK_ROWS)
        largest = max(stop - start for start, stop in pairwise(self._starts))
        size = max(1, _BATCH_ENTRIES // (largest * BLOCK_ROWS))
        for start in range(0, n_blocks, size):
            stop = min(start + size, n_blocks)
            batch = rows.take(np.arange(start * BLOCK_ROWS, stop * BLOCK_ROWS), 0, mode="clip")
            angles = np.vstack([np.zeros(len(batch)), self._angles(batch)])
            waves = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=1)
            yield slice(start, stop), dict(zip([-1, *self._nodes], waves, strict=True))


def _evaluate(recipe: Factor | Recipe, waves: Waves) -> RowTensor:
    if isinstance(recipe, Factor):
        return RowTensor(recipe.support, recipe.coefficients @ waves[recipe.angle])
    tensor = _evaluate(recipe[0][1], waves)
    for subscripts, operand in recipe[1:]:
        tensor = contract(subscripts, tensor, _evaluate(operand, waves))
    return tensor


def _product(first: RowTensor, second: RowTensor) -> RowTensor:
    return contract("kl,lr->k,r", first, second)


def _halves(run: FusedGates) -> tuple[Recipe, Recipe, int]:
    """Split a run on two wires into an (out, in, rank) tensor for each, and return the rank.

    One half is a basis that serves every angle, and the other holds all that depends on the row.
    """
    terms = tuple(term.tobytes() for term in run.terms)
    swapped, basis, pivots = _smaller_basis(terms, tuple(map(run.angles.index, run.angles)))
    own: Recipe = [
        ("absv,tuab->t,u,s,v", factor(term.reshape(*term.shape[:-2], 4, 4, 4, 4), angle))
        for term, angle in zip(run.terms, run.angles, strict=True)
    ]
    own.append(("tusv,kuv->t,s,k" if swapped else "tusv,kts->u,v,k", pivots))
    shared: Recipe = [("", basis)]
    return *((own, shared) if swapped else (shared, own)), basis.support.shape[2]


@lru_cache(maxsize=1024)
def _smaller_basis(
    terms: tuple[bytes, ...], angles: tuple[int, ...]
) -> tuple[bool, Factor, Factor]:
    """Return whether the second wire has the smaller basis, that basis, and its pivots."""
    matrices = [np.frombuffer(term).reshape(-1, 16, 16) for term in terms]
    varies = any(len(matrix) == 3 for matrix in matrices)
    # Each further sample adds a direction, as long as one is missing, and there are at most 16.
    samples = np.random.default_rng(0).uniform(-np.pi, np.pi, (len(terms), 16 if varies else 1))
    gates = np.eye(16)
    for matrix, angle in zip(matrices, samples[list(angles)], strict=True):
        waves = np.column_stack([np.ones_like(angle), np.cos(angle), np.sin(angle)])
        gates = np.tensordot(waves[:, : len(matrix)], matrix, axes=1) @ gates
    digits = gates.reshape(-1, 4, 4, 4, 4)
    sides = [(1, 3, 0, 2, 4), (2, 4, 0, 1, 3)][: 1 + varies]
    bases = [_row_basis(digits.transpose(side).reshape(16, -1)) for side in sides]
    swapped = len(bases[-1][1]) < len(bases[0][1])
    basis, pivots = bases[swapped]
    return swapped, factor(basis.reshape(4, 4, -1)), factor(np.eye(16)[pivots].reshape(-1, 4, 4))


def _row_basis(matrix: Floats) -> tuple[Floats, list[int]]:
    """Return W and the fewest rows for which `matrix` is W @ matrix[rows].

    Unlike a singular value decomposition, elimination keeps the matrix's zeros.
    """
    rest, basis, rows = matrix.copy(), np.empty((len(matrix), 0)), []
    while np.abs(rest).max() > _RANK_TOLERANCE:
        row, column = divmod(int(np.abs(rest).argmax()), rest.shape[1])
        weights = rest[:, column, None] / rest[row, column]
        rest -= weights * rest[row]
        rest[np.abs(rest) <= _RANK_TOLERANCE] = 0
        basis = np.hstack([basis - weights * basis[row], weights])
        rows.append(row)
    return basis, rows


@lru_cache(maxsize=256)
def _layout(support: Support) -> tuple[Integers, Integers, Integers]:
    """Give every power of t a value at each place that any power uses.

    Return the (n_powers, n_places) numbers of the values, that of each entry, and the places.
    """
    keys = np.ravel_multi_index(tuple(support.entries[:, :3].T), support.shape)
    keys, place = np.unique(keys, return_inverse=True)
    powers = support.entries[:, 3]
    numbers = np.arange((powers.max() + 1) * len(keys)).reshape(-1, len(keys))
    return numbers, numbers[powers, place], np.column_stack(np.unravel_index(keys, support.shape))


@lru_cache(maxsize=256)
def _patterns(support: Support, first: bool, last: bool) -> list[Pattern]:
    """Return a site's one pattern or, at an end of the chain, that of each slice."""
    places, (left, _, right) = _layout(support)[2], support.shape
    entries = np.column_stack([places, np.arange(len(places))])
    if not first and not last:
        return [Pattern(left, right, entries)]
    outer, kept = entries[:, 0 if first else 2], np.array([not first, 1, not last, 1])
    return [
        Pattern(1 if first else left, 1 if last else right, entries[outer == number] * kept)
        for number in range(left if first else right)
    ]
