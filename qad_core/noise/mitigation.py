"""From measured overlaps to the best estimate of the exact kernel."""

from dataclasses import replace

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError, lookup
from qad_core.noise.extrapolation import extrapolate
from qad_core.noise.settings import MitigationSpec
from qad_core.noise.source import Blocks, OverlapRequest, OverlapSource, chance_match

_SIGMAS = 3  # A diagonal must stand this far above a fully mixed state's.
# Where the count of ones is likeliest, so that a row's further ones change the most shots.
_SELF_MATCHES = 0.5


class DiagonalLostError(QadError):
    """A measured k(x, x) cannot be told from pure noise."""


class Repaired(Blocks):
    removed = 0.0  # the `deficit` that was clipped or flipped away


def with_tolerance(
    source: OverlapSource, request: OverlapRequest, how: MitigationSpec
) -> OverlapRequest:
    """Set the ones that a match may have (Agliardi et al. 2024, arXiv:2412.07915)."""
    n_qubits = request.circuit.n_qubits
    if how.bit_flips != "auto":
        how.check_tolerance(n_qubits)
        return replace(request, bit_flips=how.bit_flips)
    most = min(1 + n_qubits // 16, n_qubits)
    while (matches := source.self_matches(replace(request, bit_flips=most)))[-1] < _SELF_MATCHES:
        most = min(2 * most + 1, n_qubits)
    return replace(request, bit_flips=min(int((matches < _SELF_MATCHES).sum()), n_qubits - 1))


def mitigate(measured: Floats, request: OverlapRequest, how: MitigationSpec) -> Blocks:
    """Extrapolate, correct and repair what a source measured for `request`."""
    n_qubits, n_train, n_query = request.circuit.n_qubits, len(request.train), len(request.query)
    values, mixed = measured[0], chance_match(n_qubits, request.bit_flips)
    if how.diagonal != "none":
        # Before extrapolating, which would blow mere noise up into a diagonal.
        diagonal = values[-n_train - n_query :]
        _check_diagonal(diagonal, n_train, mixed, how.diagonal, request.shots)
    if how.extrapolation != "none":
        # Only pairs of training rows inform other values, so nothing is fitted on a query row.
        common = n_train * (n_train - 1) // 2
        values = extrapolate(
            measured, request.scales, how.extrapolation, mixed, request.shots, common
        )
    blocks = Blocks.from_pairs(values, n_train, n_query)
    if how.diagonal != "none":
        blocks = correct_diagonal(blocks, n_qubits, how.diagonal, request.bit_flips)
    for block in blocks:
        block.clip(0.0, 1.0, out=block)
    return blocks if how.repair == "none" else repair(blocks, how.repair)


def mitigate_expectations(measured: Floats, request: OverlapRequest, how: MitigationSpec) -> Floats:
    """Extrapolate (n_scales, n_rows, …) Pauli expectations, with training rows first."""
    if how.zne == "none":
        return measured[0]
    common = measured[0, : len(request.train)].size
    chances = extrapolate(
        (1 + measured) / 2, request.scales, how.extrapolation, 0.5, request.shots, common
    )
    return 2 * chances.clip(0.0, 1.0) - 1


def correct_diagonal(
    blocks: Blocks, n_qubits: int, method: str = "rows", bit_flips: int = 0
) -> Blocks:
    """Invert K̃ᵢⱼ = λᵢλⱼKᵢⱼ + (1 − λᵢλⱼ)/D (Hubregtsen et al. 2022, arXiv:2105.02276).

    `rows` takes each λ from that row's own diagonal, and `mean` one λ from the training rows'.
    1/D is the chance that pure noise gives a match.
    """
    mixed, n_train = chance_match(n_qubits, bit_flips), len(blocks.train)
    diagonal = np.hstack([blocks.train.diagonal(), blocks.query_diagonal])
    _check_diagonal(diagonal, n_train, mixed, method, None)
    if method == "mean":
        diagonal[:] = diagonal[:n_train].mean()
    survival = np.sqrt(np.minimum((diagonal - mixed) / (1 - mixed), 1.0))
    own, others = survival[:n_train], survival[n_train:]
    train = mixed + (blocks.train - mixed) / np.outer(own, own)
    np.fill_diagonal(train, 1.0)
    query = mixed + (blocks.query - mixed) / np.outer(others, own)
    return Blocks(train, query, np.ones(len(query)))


def _check_diagonal(
    diagonal: Floats, n_train: int, mixed: float, method: str, shots: int | None
) -> None:
    if method == "mean":
        diagonal = np.full_like(diagonal, diagonal[:n_train].mean())
        shots = shots and shots * n_train
    floor = mixed + (_SIGMAS * np.sqrt(mixed * (1 - mixed) / shots) if shots else 1e-11 * mixed)
    if (lost := (diagonal <= floor) & (diagonal < 1)).any():
        raise DiagonalLostError(
            f"The measured k(x, x) is too small to correct: for {lost.sum():,} of "
            f"{len(diagonal):,} rows it cannot be told from the {mixed:.3g} of pure noise (the "
            f"least is {diagonal.min():.3g}). Use less noise, fewer qubits or reps"
            f"{', or more shots' if shots else ''}. On many qubits, quantum.mitigation=bit_flips "
            "finds more matches; quantum.mitigation=none scores the kernel as it was measured."
        )


def repair(blocks: Blocks, method: str = "clip") -> Repaired:
    """Make the training Gram positive semidefinite, from training rows alone.

    `clip` and `flip` are linear maps on a row of kernel values, so query rows go through the same
    map, and a training row that is scored again gets the values that it was fitted with.
    """
    from scipy.linalg import eigh

    share = lookup({"clip": 1.0, "flip": 2.0, "shift": 0.0}, method, "repair")
    if method == "shift":
        lift = deficit(blocks.train)
        train = blocks.train + lift * np.eye(len(blocks.train))
        return Repaired(train, blocks.query, blocks.query_diagonal + lift)
    values, vectors = eigh(blocks.train, driver="evd")
    negative = vectors[:, values < 0]
    root = negative * np.sqrt(-share * values[values < 0])
    query = blocks.query - share * (blocks.query @ negative) @ negative.T
    repaired = Repaired(blocks.train + root @ root.T, query, blocks.query_diagonal)
    repaired.removed = max(-float(values[0]), 0.0)
    return repaired


def deficit(gram: Floats) -> float:
    """Return how far the least eigenvalue of a symmetric matrix lies below 0."""
    from scipy.linalg import eigvalsh

    return max(-float(eigvalsh(gram, subset_by_index=(0, 0))[0]), 0.0)
