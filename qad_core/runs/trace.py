"""Follow single test rows through a saved run, and see what an alert budget would catch."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from qad_core.base.errors import QadError, unknown_name
from qad_core.runs.store import SavedRun

_OUTCOMES = {
    (True, True): "caught",
    (True, False): "false alarm",
    (False, True): "missed",
    (False, False): "passed",
}


class RawValue(BaseModel):
    column: str
    value: float | str
    deviations: float  # from the training mean, in training standard deviations

    @property
    def shown(self) -> str:
        """Six digits, or all before the point and two after: an account number stays whole."""
        if isinstance(self.value, str):
            return self.value
        return f"{self.value:.{min(max(6, len(f'{abs(self.value):.0f}') + 2), 16)}g}"


class RowTrace(BaseModel):
    row: int  # among the source's data rows, counted from 1
    label: int
    score: float
    rank: int  # 1 is the most anomalous
    outcome: str
    unusual: list[RawValue]
    latent: list[float]


class Trace(BaseModel):
    """The `budget` highest-scoring test rows of one seed are the alerts."""

    run_id: str
    method: str
    seed: int
    test_rows: int
    budget: int
    caught: int
    missed: int
    false_alarms: int
    rows: list[RowTrace]


def trace(
    run: SavedRun,
    *,
    method: str | None = None,
    seed: int | None = None,
    budget: int | None = None,
    rows: Sequence[int] = (),
    limit: int | None = None,
) -> Trace:
    """Trace the given rows, or else every alert and every missed anomaly.

    The defaults are the verdict's quantum method, the first seed that tested the rows, and as
    many alerts as there are anomalies. `limit` keeps the highest-scoring rows of each outcome.
    """
    arrays, manifest = run.arrays(), run.manifest()
    methods = arrays["methods"].tolist()
    method = method or run.summary().verdict.quantum.method
    if method not in methods:
        raise unknown_name("method", method, methods)
    at = _seed_position(arrays, seed, rows)
    scores = arrays["test_scores"][at, methods.index(method)]
    numbers, anomalous = arrays["test_rows"][at], arrays["test_labels"][at] == 1
    budget = int(anomalous.sum()) if budget is None else budget
    if not 1 <= budget <= len(scores):
        raise QadError(f"The budget must be from 1 to the {len(scores)} test rows, got {budget}.")

    # A split's rows are shuffled, so the order among tied scores says nothing about labels.
    order = np.argsort(-scores, kind="stable")
    ranks = np.argsort(order) + 1
    alert = ranks <= budget

    def raw_value(column: int, value: float, deviations: float) -> RawValue:
        name = manifest["columns"][column]
        texts = manifest["categories"].get(name)
        shown = "(empty)" if np.isnan(value) else texts[int(value)] if texts else value
        if name in manifest.get("dates", ()) and not np.isnan(value):
            shown = str(np.datetime64(int(value), "s")).replace("T", " ")
        shown = "(empty)" if shown == "" else shown
        return RawValue(column=name, value=shown, deviations=deviations)

    def follow(i: int) -> RowTrace:
        unusual = (arrays[f"unusual_{key}"][at, i] for key in ("columns", "values", "deviations"))
        return RowTrace(
            row=numbers[i],
            label=int(anomalous[i]),
            score=scores[i],
            rank=ranks[i],
            outcome=_OUTCOMES[alert[i], anomalous[i]],
            unusual=list(map(raw_value, *unusual)),
            latent=arrays["test_latent"][at, i].tolist(),
        )

    wanted = np.isin(numbers, rows) if rows else alert | anomalous
    outcomes = (2 * alert + anomalous)[order]
    listed = [np.flatnonzero(wanted[order] & (outcomes == kind))[:limit] for kind in range(4)]
    return Trace(
        run_id=manifest["run_id"],
        method=method,
        seed=arrays["seeds"][at],
        test_rows=len(scores),
        budget=budget,
        caught=(alert & anomalous).sum(),
        missed=(~alert & anomalous).sum(),
        false_alarms=(alert & ~anomalous).sum(),
        rows=[follow(i) for i in order[np.sort(np.hstack(listed))]],
    )


def _seed_position(arrays: dict[str, np.ndarray], seed: int | None, rows: Sequence[int]) -> int:
    seeds = arrays["seeds"].tolist()
    if seed is not None and seed not in seeds:
        raise QadError(f"This run has no seed {seed}. Its seeds are {_some(seeds)}.")
    candidates = range(len(seeds)) if seed is None else [seeds.index(seed)]
    for position in candidates:
        if set(rows) <= set(arrays["test_rows"][position].tolist()):
            return position
    where = "any one seed" if seed is None else f"seed {seed}"
    first = candidates[0]
    raise QadError(
        f"The test rows of {where} do not include row {' and '.join(map(str, rows))}. "
        f"Seed {seeds[first]} tested rows {_some(sorted(arrays['test_rows'][first]))}."
    )


def _some(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers[:10])) + (", …" if len(numbers) > 10 else "")
