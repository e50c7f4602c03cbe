"""The search without a model: try what could be best, going by how like the trials it is.

A Gaussian process over the settings gives each a guess and a doubt. Changing one part at a time
would miss a setting that is good only with the right width, bandwidth and scorer together.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.runs.answer_summary import Setting

# The correlation of two settings' results, if one name differs, or a number by a factor of e.
_OTHER_NAME, _OTHER_QUBITS, _OTHER_NUMBER = 0.5, 0.37, 0.6
_AUTO_BANDWIDTH = 0.5  # about what `auto` takes for most maps
_NOISE = 0.01
_OPTIMISM = 2.5, 0.5  # standard deviations above the guess, for a round's first and last trial
_COST = 1.0  # what a further encoder must promise on top, since training one takes seconds
# Trials that all did equally badly say little about how good another could be.
_HOPE, _LEAST_SPREAD = 3.0, 0.6

Result = tuple[Setting, float]


class Surrogate:
    """What the results so far suggest about the candidates."""

    def __init__(self, results: Sequence[Result], candidates: Sequence[Setting]) -> None:
        self._candidates, self._known = candidates, len(results)
        settings = [dict(each) for each in (*(setting for setting, _ in results), *candidates)]
        axes = settings[0] if settings else ()
        self._axes = [_likeness(axis, [each[axis] for each in settings]) for axis in axes]
        self._guess, self._variance = np.zeros(len(settings)), np.ones(len(settings))
        self._factors = np.empty((0, len(settings)))
        # From 0.98 to 0.99 counts as from 0.6 to 0.8. A failed trial counts as chance.
        found = -np.log(1.001 - np.array([max(roc_auc, 0.5) for _, roc_auc in results]))
        self._mean = float(found.mean()) if results else 0.0
        self._spread = float(found.std()) + 1e-9 if results else 1.0
        for index, result in enumerate(found):
            self._observe(index, (result - self._mean) / self._spread)

    def hope(self) -> float:
        """Return the highest ROC-AUC that a candidate could plausibly have."""
        doubt = _HOPE * max(self._spread, _LEAST_SPREAD) * np.sqrt(self._variance)
        most = (self._mean + self._spread * self._guess + doubt)[self._known :].max(initial=0)
        return min(float(1.001 - np.exp(-most)), 1.0)

    def choose(self, size: int, accept: Callable[[Setting], bool]) -> list[Setting]:
        """Return up to `size` candidates, from the boldest to the safest."""
        other = (each.encoder != self._candidates[0].encoder for each in self._candidates)
        costs = np.array([np.inf] * self._known + [_COST * is_other for is_other in other])
        found: list[Setting] = []
        boldness = np.linspace(*_OPTIMISM, size)
        while len(found) < size and np.isfinite(costs).any():
            promise = self._guess + boldness[len(found)] * np.sqrt(self._variance) - costs
            index = int(promise.round(9).argmax())
            costs[index] = np.inf
            if accept(setting := self._candidates[index - self._known]):
                found.append(setting)
                self._observe(index, self._guess[index])  # The next ones then look elsewhere.
        return found

    def _observe(self, index: int, result: float) -> None:
        """Condition on one result: a step of the Cholesky factorisation."""
        likeness = np.prod([table[codes[index], codes] for codes, table in self._axes], axis=0)
        covariance = likeness - self._factors[:, index] @ self._factors
        scale = np.sqrt(covariance[index] + _NOISE)
        self._factors = np.vstack([self._factors, covariance / scale])
        self._guess = self._guess + self._factors[-1] * (result - self._guess[index]) / scale
        self._variance = (self._variance - self._factors[-1] ** 2).clip(0)


def _likeness(axis: str, values: list[Any]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Number one part's distinct values, and give the correlation of each pair of them."""
    distinct = {repr(value): value for value in values}
    numbers = {text: number for number, text in enumerate(distinct)}
    codes = np.array([numbers[repr(value)] for value in values])
    sizes = [value for value in distinct.values() if type(value) in (int, float)]
    if not sizes or min(sizes) <= 0:
        return codes, _OTHER_NAME ** (1 - np.eye(len(distinct)))
    # Automatic qubits take every column, and no shots are infinitely many.
    unsized = _AUTO_BANDWIDTH if axis == "bandwidth" else 2 * max(sizes)
    logs = np.log([value if value in sizes else unsized for value in distinct.values()])
    other = _OTHER_QUBITS if axis == "qubits" else _OTHER_NUMBER
    return codes, other ** np.abs(logs[:, None] - logs)
