"""The projected kernel (Huang et al. 2021, arXiv:2011.01938).

k(x, y) = exp(−γ Σ_q Σ_P (⟨P_q⟩_x − ⟨P_q⟩_y)²), over the qubits q and the Paulis X, Y and Z. A row
is simulated once, and leaves only these 3n expectations behind.
"""

from math import inf
from numbers import Real
from typing import Literal

import numpy as np

from qad_core.base.errors import QadError
from qad_core.numerics.distances import default_gamma
from qad_core.quantum.bloch.projector import fill_projected
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Block, Rows
from qad_core.quantum.planner import KernelPlan, plan

Gamma = float | Literal["auto"]

_ROUNDING = {"float64": 1e-13, "float32": 1e-6}  # of an expectation


def bloch_vectors(
    circuit: Circuit, rows: Rows, backend: str = "auto", precision: str = "float64"
) -> Rows:
    """Return (n_rows, 3·n_qubits): ⟨X⟩, ⟨Y⟩ and ⟨Z⟩ of qubit 0, then of qubit 1, and so on."""
    chosen = plan(circuit, 1, len(rows), backend, precision, train_gram=False, kernel="projected")
    return chosen.engine.embed(rows)


def projected_gamma(train: Rows, gamma: Gamma = "auto", precision: str = "float64") -> float:
    """Check γ, or set it from the training rows' Bloch vectors by the RBF twin's rule."""
    if gamma != "auto":
        if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 < gamma < inf:
            raise QadError(f"gamma must be auto or a positive number, got {gamma!r}.")
        return float(gamma)
    # Dividing by a variance that is only rounding would make a kernel out of noise.
    if not len(train) or np.ptp(train, axis=0).max() <= _ROUNDING[precision]:
        raise QadError(
            "Every training row leaves each qubit in the same state, so the projected kernel "
            "cannot tell them apart. Use rows that differ, another feature map or the fidelity "
            "kernel."
        )
    return default_gamma(train)


def projected_block(rows: Rows, train: Rows, gamma: float) -> Block:
    """Return the kernel between Bloch vectors; exactly symmetric if `rows is train`."""
    out = np.empty((len(rows), len(train)))
    if out.size:
        fill_projected(rows, train, gamma, out)
    return out


def projected_grams(
    chosen: KernelPlan, train: Rows, query: Rows, gamma: Gamma = "auto"
) -> tuple[Block, Block, float]:
    """Return the training Gram, the (n_query, n_train) block and the γ that both used."""
    kets, bras = chosen.engine.embed(train), chosen.engine.embed(query)
    gamma = projected_gamma(kets, gamma, chosen.precision)
    return projected_block(kets, kets, gamma), projected_block(bras, kets, gamma), gamma
