"""Renumber qubits so that gates join near neighbours. A kernel does not depend on their order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from qad_core.quantum.simplify import Program


def chain_order(wires: Sequence[tuple[int, int]], n_qubits: int) -> NDArray[np.intp] | None:
    """Return each qubit's place in Cuthill–McKee order, if fewer pairs then cross the worst cut."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    pairs = np.unique(np.sort(wires), axis=0)
    graph = csr_array((np.ones(len(pairs)), pairs.T.astype(np.int32)), shape=(n_qubits, n_qubits))
    position = np.argsort(reverse_cuthill_mckee(graph))
    better = _worst_cut(np.sort(position[pairs]), n_qubits) < _worst_cut(pairs, n_qubits)
    return position if better else None


@lru_cache(maxsize=64)
def reordered(program: Program) -> Program:
    position = chain_order([operation.wires for operation in program.operations], program.n_qubits)
    if position is None:
        return program
    operations = tuple(
        operation._replace(wires=tuple(position[list(operation.wires)].tolist()))
        for operation in program.operations
    )
    return replace(program, operations=operations, sites=tuple(position.tolist()))


def _worst_cut(pairs: NDArray[np.intp], n_qubits: int) -> int:
    opened, closed = (np.bincount(ends, minlength=n_qubits) for ends in pairs.T)
    return int(np.cumsum(opened - closed).max())
