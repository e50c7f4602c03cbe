"""The search without a model: change one part of the best trial at a time."""

from collections.abc import Iterator, Sequence
from itertools import product

from qad_agents.records import COSTLY_ABOVE, Plan, Setting, Space, Trial
from qad_agents.request import AXES

CONCENTRATED = 0.005  # the variance of a kernel's values below which all rows look equally alike


def next_settings(plan: Plan, trials: Sequence[Trial]) -> list[Setting]:
    """Return the best trial's untried neighbours, the most promising first.

    Values that no trial has had come first, so every part is explored before any is refined. The
    others follow by the best result that they have had.
    """
    space = plan.space
    measured = [trial for trial in trials if trial.validation]
    best = max(measured, key=lambda trial: trial.roc_auc, default=None)
    centre = best.setting if best else Setting(**{axis: space[axis][0] for axis in AXES})
    cure = _cure(space, best)
    moves = [(axis, value) for axis in AXES for value in space[axis]]

    def promise(move: tuple[str, object]) -> tuple[bool, float]:
        axis, value = move
        results = [trial.roc_auc for trial in trials if getattr(trial.setting, axis) == value]
        return axis == "bandwidth" and value in cure, max(results, default=2.0)

    ranked = sorted(moves, key=promise, reverse=True)
    neighbours = (Setting(**dict(centre) | {axis: value}) for axis, value in ranked)
    narrower = {"qubits": COSTLY_ABOVE}
    allowed = (s if plan.allows(s) else s.model_copy(update=narrower) for s in neighbours)
    tried = {trial.setting for trial in trials}
    return [each for each in dict.fromkeys(allowed) if each not in tried]


def untried(plan: Plan, trials: Sequence[Trial]) -> Iterator[Setting]:
    tried = {trial.setting for trial in trials}
    for values in product(*plan.space.values()):
        setting = Setting(**dict(zip(plan.space, values, strict=True)))
        if plan.allows(setting) and setting not in tried:
            yield setting


def _cure(space: Space, best: Trial | None) -> list[float]:
    """Return the two bandwidths that would best spread a concentrated kernel's values."""
    if best is None or not best.validation or best.validation.concentration >= CONCENTRATED:
        return []
    widths = sorted(value for value in space["bandwidth"] if value != "auto")
    all_alike, own = best.validation.kernel_mean > 0.5, best.setting.bandwidth
    if own == "auto":
        return widths[-2:] if all_alike else widths[:2]
    return [w for w in widths if w > own][:2] if all_alike else [w for w in widths if w < own][-2:]
