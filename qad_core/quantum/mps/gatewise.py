"""Dense site tensors built gate by gate, for circuits too deep for a trellis.

A two-qubit gate doubles the bonds between its wires. A bond more than twice its neighbour is then
cut back to that size by moving the tensor between them across it, which truncates nothing.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.quantum.engine import Rows
from qad_core.quantum.factors import factor_values
from qad_core.quantum.simplify import Kind, Program

Site = NDArray[np.complex128]  # (n_rows, left, 2, right)

_HOPELESS_BOND = 2**14
_KEEP_BIT = np.array([[[[1, 0], [0, 0]], [[0, 0], [0, 1]]]])
_FLIP_IF_SET = np.array([[[[1, 0], [0, 1]], [[0, 1], [1, 0]]]])


class GatewiseTensors:
    n_slices, dimension = 1, 2

    def __init__(self, program: Program, dtype: np.dtype) -> None:
        self.program, self.dtype, self.planes = program, dtype, program.planes
        n = program.n_qubits
        self.bonds = [1] * (n + 1)
        self.row_seconds = 0.0
        for operation in program.operations:
            low, high = sorted(operation.wires)
            for _ in widen(self.bonds, low, high):
                pass
            self.row_seconds += sum(5e-8 * bond**2 for bond in self.bonds[low : high + 1])
            if max(self.bonds[low : high + 1]) > _HOPELESS_BOND:
                self.bonds = [2 ** min(cut, n - cut, 100) for cut in range(n + 1)]
                break
        self.bond = max(self.bonds)

    def dense(self, rows: Rows) -> list[NDArray[Any]]:
        """Return one (n_rows, 1, left, 2, right) array per site."""
        program, n_rows = self.program, len(rows)
        tables = factor_values(program, rows).transpose(0, 2, 1).reshape(-1, n_rows, 2, 2)
        zero = np.tile(np.array([1, 0], complex).reshape(1, 1, 2, 1), (n_rows, 1, 1, 1))
        sites, bonds = [zero] * program.n_qubits, [1] * (program.n_qubits + 1)
        for kind, (first, second), factor in program.operations:
            if first == second:
                sites[first] = tables[factor][:, None] @ sites[first]
                continue
            if kind == Kind.CNOT:
                _control(sites, first, second, _FLIP_IF_SET)
            else:
                _control(sites, first, second, tables[factor][..., None] * np.eye(2))
            for source, target in widen(bonds, *sorted((first, second))):
                _move(sites, source, target)
        if self.planes == 1:
            return [site.real.astype(self.dtype)[:, None] for site in sites]
        return [site.astype(np.result_type(self.dtype, 1j))[:, None] for site in sites]


def widen(
    bonds: list[int], low: int, high: int, rank: int = 2, dimension: int = 2
) -> Iterator[tuple[int, int]]:
    """Update the bonds for a gate between two sites, yielding each (site, neighbour) to move.

    `rank` is the gate's operator Schmidt rank, and `dimension` that of a qubit's index.
    """
    for cut in range(low + 1, high + 1):
        bonds[cut] *= rank
    for site in range(low, high):
        if bonds[site + 1] > dimension * bonds[site]:
            bonds[site + 1] = dimension * bonds[site]
            yield site, site + 1
    for site in range(high, low, -1):
        if bonds[site] > dimension * bonds[site + 1]:
            bonds[site] = dimension * bonds[site + 1]
            yield site, site - 1


def _control(sites: list[Site], control: int, target: int, matrices: NDArray[Any]) -> None:
    """Apply `matrices[row, k]` to the target where the control's bit is k; k joins the bonds."""
    low, high = sorted((control, target))
    for site in range(low, high + 1):
        n_rows, left, _, right = sites[site].shape
        operator = {control: _KEEP_BIT, target: matrices}.get(site)
        if operator is None:
            wider = sites[site][:, :, None, :, :, None] * np.eye(2)[:, None, None, :]
        else:
            layout = "nltrk" if site == low else "nlktr"
            wider = np.einsum(f"nkts,nlsr->{layout}", operator, sites[site])
        sites[site] = wider.reshape(n_rows, left << (site > low), 2, right << (site < high))


def _move(sites: list[Site], source: int, target: int) -> None:
    """Multiply a site into its neighbour, and leave an identity in its place."""
    n_rows, left, _, right = sites[source].shape
    if target > source:
        moved = sites[source].reshape(n_rows, -1, right) @ sites[target].reshape(n_rows, right, -1)
        sites[target] = moved.reshape(n_rows, 2 * left, 2, -1)
        identity = np.eye(2 * left, dtype=complex).reshape(left, 2, -1)
    else:
        moved = sites[target].reshape(n_rows, -1, left) @ sites[source].reshape(n_rows, left, -1)
        sites[target] = moved.reshape(n_rows, -1, 2, 2 * right)
        identity = np.eye(2 * right, dtype=complex).reshape(-1, 2, right)
    sites[source] = np.broadcast_to(identity, (n_rows, *identity.shape))
