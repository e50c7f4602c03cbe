"""How a kernel lies against labels, and against classical kernels (arXiv:2011.01938)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.numerics.distances import default_gamma, squared_euclidean

RIDGE = 1e-3  # λ, against eigenvalues whose mean is 1
MAX_TRAINING_ERROR = 0.045
RBF_SCALES = tuple(2.0**power for power in range(-2, 7))  # of the RBF twin's γ


class Closest(NamedTuple):
    """The classical kernel that leaves a quantum one the least room."""

    name: str
    difference: float
    gram: Floats


def centred_alignment(gram: Floats, labels: np.ndarray) -> float:
    """Return the cosine between the centred Gram and the centred labels' outer product.

    See Cortes, Mohri and Rostamizadeh, JMLR 13 (2012). A constant kernel gives 0.
    """
    target = labels - labels.mean()
    if not target.any():
        raise QadError("Alignment needs rows of two classes, but got one class only.")
    means = gram.mean(axis=1)
    centred = gram - means - means[:, None] + means.mean()
    norm = np.linalg.norm(centred)
    if norm <= 1e-13 * np.trace(gram):  # Only rounding is left.
        return 0.0
    return float(target @ centred @ target / (norm * (target @ target)))


def geometric_difference(quantum: Floats, classical: Floats, ridge: float = RIDGE) -> float:
    """Return g. Some labels need g² times the rows with the classical kernel, and none more."""
    return _norm(_separation(_root(quantum), classical, ridge)[0])


def closest_classical(quantum: Floats, rows: Floats, ridge: float = RIDGE) -> Closest:
    """Return the smallest geometric difference over `classical_grams` of the same rows.

    A ridge hides the directions that a kernel lacks, so the smoothest kernel would seem closest.
    Only one that fits the training rows counts: λ‖(K_C + λ)⁻¹√K_Q‖ bounds its error there.
    """
    root, memory = _root(quantum), np.eye(len(rows))
    found = [Closest("RBF of zero width", _norm(_separation(root, memory, ridge)[0]), memory)]
    for name, classical in classical_grams(rows):
        separation, weights = _separation(root, classical, ridge)
        if ridge * _norm(weights.T @ weights) <= MAX_TRAINING_ERROR:
            found.append(Closest(name, _norm(separation), classical))
    return min(found, key=lambda closest: closest.difference)


def classical_grams(rows: Floats) -> Iterator[tuple[str, Floats]]:
    """Yield a linear kernel and RBF kernels of many widths, with their names."""
    centred = rows - rows.mean(axis=0)
    scaled = default_gamma(rows) * squared_euclidean(centred, centred)
    for scale in RBF_SCALES:
        yield f"RBF at {scale:g} × the default γ", np.exp(-scale * scaled)
    yield "linear", centred @ centred.T


def engineered_targets(quantum: Floats, classical: Floats, ridge: float = RIDGE) -> Floats:
    """Return the real targets that the quantum kernel fits most easily, against the classical.

    They favour the quantum kernel by construction.
    """
    root = _root(quantum)
    targets = root @ np.linalg.eigh(_separation(root, classical, ridge)[0])[1][:, -1]
    return targets * np.sign(targets[np.abs(targets).argmax()])  # An eigenvector's sign is free.


def _root(gram: Floats) -> Floats:
    values, vectors = np.linalg.eigh(_unit_trace(gram))
    return vectors * np.sqrt(values.clip(min=0)) @ vectors.T


def _unit_trace(gram: Floats) -> Floats:
    return gram * (len(gram) / np.trace(gram))


def _norm(square: Floats) -> float:
    """Return the spectral norm of B, given BᵀB."""
    return float(np.sqrt(np.linalg.eigvalsh(square)[-1]))


def _separation(root: Floats, classical: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Return √K_Q √K_C (K_C + λ)⁻² √K_C √K_Q, whose middle factors commute, and (K_C + λ)⁻¹√K_Q."""
    from scipy.linalg import cho_factor, cho_solve

    classical = _unit_trace(classical)
    try:
        solved = cho_solve(cho_factor(classical + ridge * np.eye(len(root))), root)
    except np.linalg.LinAlgError as error:
        raise QadError(f"The classical Gram is singular at ridge={ridge:g}. Raise it.") from error
    return solved.T @ classical @ solved, solved
