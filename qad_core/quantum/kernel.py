"""Exact fidelity kernels, k(x, y) = |⟨ψ(x)|ψ(y)⟩|², computed block by block."""

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.errors import QadError, lookup
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Block, Engine, Rows
from qad_core.quantum.maps import MAPS, FeatureMap, feature_circuit
from qad_core.quantum.planner import KERNELS, MANY_USES, KernelPlan, block_rows, plan
from qad_core.quantum.projected import Gamma, projected_block, projected_gamma


def gram(
    A: ArrayLike,
    B: ArrayLike | None = None,
    *,
    feature_map: FeatureMap = "dense",
    reps: int | None = None,
    entanglement: str | None = None,
    backend: str = "auto",
    precision: str = "float64",
    kernel: str = "fidelity",
    gamma: Gamma = "auto",
) -> Block:
    """Return the (len(A), len(B)) fidelities between rows of angles; A with itself if B is None.

    `feature_map` is a map's name or your own circuit: a PennyLane function `fn(x)`, a Qiskit
    circuit, a `Circuit`, or the path of an OpenQASM 3 or JSON file. Its gates are repeated `reps`
    times, by default twice for a named map and once for your own. The angles are used as given.
    With `kernel="projected"`, an automatic `gamma` comes from B, the training rows.

    >>> gram([[0.0, 0.0]], [[np.pi / 2, np.pi / 3]], feature_map="angle", reps=1).round(12)
    array([[0.375]])
    """
    bras = checked_rows(A, "A")
    kets = bras if B is None or B is A else checked_rows(B, "B", bras.shape[1])
    circuit = feature_circuit(feature_map, bras.shape[1], reps, entanglement)
    # Never the number of calls so far: the method, and so the last digits, would change with it.
    uses = MANY_USES if isinstance(feature_map, str) and feature_map in MAPS else 1
    if not is_projected(kernel, gamma):
        return circuit_gram(circuit, bras, kets, backend, precision, uses)
    sizes = len(kets), len(bras)
    chosen = plan(circuit, *sizes, backend, precision, train_gram=False, kernel=kernel, uses=uses)
    train = chosen.engine.embed(kets)
    rows = train if bras is kets else chosen.engine.embed(bras)
    return projected_block(rows, train, projected_gamma(train, gamma, precision))


def is_projected(kernel: str, gamma: Gamma) -> bool:
    """Check a kernel's name, and that only the projected kernel is given a γ."""
    lookup(KERNELS, kernel, "kernel")
    if kernel == "fidelity" and gamma != "auto":
        raise QadError(
            f"gamma={gamma!r} applies to the projected kernel only. Scale the angles to widen or "
            "narrow the fidelity kernel."
        )
    return kernel == "projected"


def circuit_gram(
    circuit: Circuit, bras: Rows, kets: Rows, backend: str, precision: str, uses: int = MANY_USES
) -> Block:
    """Plan and compute the fidelities between checked rows; half of them if `bras is kets`."""
    if bras is kets:
        return grams(plan(circuit, len(kets), 0, backend, precision, uses=uses), kets, bras[:0])[0]
    chosen = plan(circuit, len(kets), len(bras), backend, precision, train_gram=False, uses=uses)
    out = np.empty((len(bras), len(kets)))
    fill_grams(chosen.engine, kets, bras, None, out)
    return out


def grams(chosen: KernelPlan, train: ArrayLike, query: ArrayLike) -> tuple[Block, Block]:
    """Return the (n_train, n_train) Gram and the (n_query, n_train) block, embedding rows once."""
    kets = checked_rows(train, "the training rows", chosen.circuit.n_features)
    bras = checked_rows(query, "the query rows", chosen.circuit.n_features)
    train_gram, query_gram = np.empty((len(kets), len(kets))), np.empty((len(bras), len(kets)))
    fill_grams(chosen.engine, kets, bras, train_gram, query_gram)
    return train_gram, query_gram


def fill_grams(
    engine: Engine, train: Rows, query: Rows, train_gram: Block | None, query_gram: Block
) -> None:
    """Hold one block of training rows embedded at a time, and pass the other rows by it."""
    held, streamed = block_rows(engine, len(train), max(len(train), len(query)))
    for left in range(0, len(train), held):
        columns = slice(left, left + held)
        kets = engine.embed(train[columns])
        for top in range(0, len(query), streamed):
            rows = slice(top, top + streamed)
            engine.fill(engine.embed(query[rows]), kets, query_gram[rows, columns])
        if train_gram is not None:
            engine.fill(kets, kets, train_gram[columns, columns])
            for top in range(left + held, len(train), streamed):
                rows = slice(top, top + streamed)
                engine.fill(engine.embed(train[rows]), kets, train_gram[rows, columns])
                train_gram[columns, rows] = train_gram[rows, columns].T
        del kets
    if train_gram is not None:
        np.fill_diagonal(train_gram, 1.0)


def checked_rows(values: ArrayLike, name: str, n_features: int | None = None) -> Rows:
    try:
        rows = np.asarray(values)
        if rows.dtype.kind == "c":
            raise TypeError("they are complex")
        rows = rows.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise QadError(f"Expected real numbers in {name}: {error}.") from error
    if rows.ndim != 2 or not rows.shape[1]:
        raise QadError(f"Expected {name} as (n_rows, n_features), got the shape {rows.shape}.")
    if n_features not in (None, rows.shape[1]):
        raise QadError(f"Expected {n_features} features in {name}, got {rows.shape[1]}.")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise QadError(
            f"Angles must be finite, but row {row}, column {column} of {name} is "
            f"{rows[row, column]}."
        )
    return rows
