"""Renumber qubits so that gates join near neighbours. A kernel does not depend on their order."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from qad_core.quantum.simplify import Program


@lru_cache(maxsize=64)
def reordered(program: Program) -> Program:
    """Return the program in Cuthill–McKee order, if fewer pairs then cross its worst cut."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    n = program.n_qubits
    pairs = np.unique(np.sort([operation.wires for operation in program.operations]), axis=0)
    graph = csr_array((np.ones(len(pairs)), pairs.T.astype(np.int32)), shape=(n, n))
    position = np.argsort(reverse_cuthill_mckee(graph))
    if _worst_cut(np.sort(position[pairs]), n) >= _worst_cut(pairs, n):
        return program
    operations = tuple(
        operation._replace(wires=tuple(position[list(operation.wires)].tolist()))
        for operation in program.operations
    )
    return replace(program, operations=operations, sites=tuple(position.tolist()))


def _worst_cut(pairs: NDArray[np.intp], n_qubits: int) -> int:
    opened, closed = (np.bincount(ends, minlength=n_qubits) for ends in pairs.T)
    return int(np.cumsum(opened - closed).max())
