"""The search without a model: try what could be best, going by how like the trials it is.

A Gaussian process over the settings gives each a guess and a doubt. Changing one part at a time
would miss a setting that is good only with the right width, bandwidth and scorer together.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from qad_agents.records import Plan, Setting, Trial

# The correlation of two settings' results, if one name differs, or a number by a factor of e.
_OTHER_NAME, _OTHER_QUBITS, _OTHER_BANDWIDTH = 0.5, 0.37, 0.6
_AUTO_BANDWIDTH = 0.5  # about what `auto` takes for most maps
_NOISE = 0.01
_OPTIMISM = 2.5, 0.5  # standard deviations above the guess, for a round's first and last trial
_COST = 1.0  # what a further encoder must promise on top, since training one takes seconds
_CONCENTRATED = 1e-3


def next_settings(plan: Plan, trials: Sequence[Trial], size: int) -> list[Setting]:
    """Return up to `size` untried settings, from the boldest to the safest."""
    blurred = [trial.setting for trial in trials if _is_concentrated(trial)]
    candidates = [s for s in untried(plan, trials) if not any(_beyond(s, b) for b in blurred)]
    if not candidates:
        return []
    known, results = [trial.setting for trial in trials], _standardised(trials)
    settings = _Candidates([*known, *candidates])
    guess, variance = np.zeros(settings.n), np.ones(settings.n)
    factors = np.empty((0, settings.n))

    def observe(index: int, result: float) -> None:
        """Condition on one result: a step of the Cholesky factorisation."""
        nonlocal factors, guess, variance
        covariance = settings.likeness(index) - factors[:, index] @ factors
        scale = np.sqrt(covariance[index] + _NOISE)
        factors = np.vstack([factors, covariance / scale])
        guess = guess + factors[-1] * (result - guess[index]) / scale
        variance = (variance - factors[-1] ** 2).clip(0)

    for index, result in enumerate(results):
        observe(index, result)
    first = plan.space["encoder"][0]
    costs = np.array([np.inf] * len(known) + [_COST * (s.encoder != first) for s in candidates])
    found = []
    for optimism in np.linspace(*_OPTIMISM, min(size, len(candidates))):
        index = int((guess + optimism * np.sqrt(variance) - costs).round(9).argmax())
        found.append(candidates[index - len(known)])
        costs[index] = np.inf
        observe(index, guess[index])  # The round's other trials then look elsewhere.
    return found


def untried(plan: Plan, trials: Sequence[Trial]) -> Iterator[Setting]:
    tried = {trial.setting for trial in trials}
    for values in product(*plan.space.values()):
        setting = Setting(**dict(zip(plan.space, values, strict=True)))
        if plan.allows(setting) and setting not in tried:
            yield setting


class _Candidates:
    def __init__(self, settings: Sequence[Setting]) -> None:
        self.n = len(settings)
        self._names = np.array([[s.encoder, s.feature_map, s.scorer] for s in settings])
        widths = (_AUTO_BANDWIDTH if s.bandwidth == "auto" else s.bandwidth for s in settings)
        self._logs = np.log([[s.qubits, w] for s, w in zip(settings, widths, strict=True)])

    def likeness(self, index: int) -> NDArray[np.float64]:
        apart = np.abs(self._logs - self._logs[index])
        names = _OTHER_NAME ** (self._names != self._names[index]).sum(axis=1)
        return names * _OTHER_QUBITS ** apart[:, 0] * _OTHER_BANDWIDTH ** apart[:, 1]


def _standardised(trials: Sequence[Trial]) -> NDArray[np.float64]:
    """From 0.98 to 0.99 counts as from 0.6 to 0.8. A failed trial counts as chance."""
    if not trials:
        return np.empty(0)
    results = -np.log(1.001 - np.array([max(trial.roc_auc, 0.5) for trial in trials]))
    return (results - results.mean()) / (results.std() + 1e-9)


def _is_concentrated(trial: Trial) -> bool:
    """Whether its kernel found all rows equally unlike."""
    found = trial.validation
    return found is not None and found.concentration < _CONCENTRATED and found.kernel_mean < 0.5


def _beyond(setting: Setting, concentrated: Setting) -> bool:
    """More qubits or a larger bandwidth only concentrate a kernel further."""
    own, other = setting.bandwidth, concentrated.bandwidth
    return (
        (setting.encoder, setting.feature_map) == (concentrated.encoder, concentrated.feature_map)
        and own != "auto"
        and other != "auto"
        and min(own - other, setting.qubits - concentrated.qubits) >= 0
        and (own, setting.qubits) != (other, concentrated.qubits)
    )
