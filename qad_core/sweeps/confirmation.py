"""Choose each side's best on the search's results, and measure those two on untouched rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from qad_core.evaluation.interval import LEVEL
from qad_core.evaluation.sides import sides
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.runs.evaluation import evaluate
from qad_core.runs.pipeline import make_job, run_seeds
from qad_core.runs.planning import plan_methods
from qad_core.runs.pools import fit_to_pools, pools
from qad_core.runs.records import Evaluation, Job, SeedResult
from qad_core.runs.stages import Stages
from qad_core.runs.sweep_summary import CellResult, Choice, Comparison
from qad_core.sweeps.cells import SweepCells
from qad_core.sweeps.grid import Cell


@dataclass(frozen=True, eq=False)
class Confirmation:
    """A finished run of the quantum winner's cell, with the classical winner among its methods."""

    job: Job
    results: tuple[SeedResult, ...]
    evaluation: Evaluation


def compare(cells: SweepCells, results: Sequence[CellResult]) -> list[Comparison]:
    """Group the cells by their rows, since a winner across datasets would only name the easiest."""
    groups: dict[tuple, list[CellResult]] = defaultdict(list)
    for result in results:
        if result.error is None:
            groups[rows_of(cells.cells[result.cell])].append(result)
    comparisons = []
    for rows, members in groups.items():
        data, others = dict(rows), [dict(other) for other in groups]
        namesakes = [other for other in others if other["name"] == data["name"]]
        apart = [
            f"{key}={data[key]}" for key in data if any(o[key] != data[key] for o in namesakes)
        ]
        table = cells.tables[members[0].cell]
        pool = pools(table)["confirmation"]
        comparisons.append(
            Comparison(
                label=", ".join([cells.cells[members[0].cell].spec.data.title, *apart]),
                cells=[member.cell for member in members],
                quantum=best_trial(cells.cells, members, side=0),
                classical=best_trial(cells.cells, members, side=1),
                n_test=data["n_test"],
                pool_rows=len(pool.normal) + len(pool.anomalies),
                pool_anomalies=len(pool.anomalies),
                notes=cells.cells[members[0].cell].spec.data.notes(table),
            )
        )
    return comparisons


def rows_of(cell: Cell) -> tuple:
    """Return what decides a cell's validation and test rows."""
    return tuple(cell.spec.data.model_dump(exclude={"n_train", "digest"}).items())


class PoolRuns:
    """Runs cells on the confirmation pool, and no method twice."""

    def __init__(self, cells: SweepCells, stages: Stages) -> None:
        self.cells, self._stages = cells, stages
        self._scored: dict[tuple, list[Trial]] = {}

    def confirm(
        self, comparison: Comparison, level: float = LEVEL, own: Cell | None = None
    ) -> Confirmation:
        """Measure the two choices. A classical one from another cell is named like `knn@7`.

        `own` stands in for the quantum choice's cell.
        """
        own = own or self.cells.cells[comparison.quantum.cell]
        other = self.cells.cells[comparison.classical.cell]
        job = self._job(own)
        results = self._run(own, job)
        method = name = comparison.classical.method
        if method not in job.methods or own.trial(method) != other.trial(method):
            name = f"{method}@{other.number}"
            results = tuple(
                replace(result, trial=with_rival(result.trial, rival, method, name))
                for result, rival in zip(results, self.of_method(other, method), strict=True)
            )
        chosen = comparison.quantum.method, name
        return Confirmation(job, results, self._stages.call(evaluate, job, results, chosen, level))

    def of_method(self, cell: Cell, method: str) -> list[Trial]:
        """Return each seed's rows, with this method's scores among others."""
        key = method, *cell.trial(method)
        if key not in self._scored:
            job = self._job(cell)
            wanted = {n: m for n, m in job.methods.items() if n == method or m is job.main}
            self._run(cell, replace(job, methods=wanted))
        return self._scored[key]

    def _run(self, cell: Cell, job: Job) -> tuple[SeedResult, ...]:
        results = run_seeds(job, cell.spec.seed_list, self._stages, "confirmation")
        trials = [result.trial for result in results]
        self._scored |= {(name, *cell.trial(name)): trials for name in job.methods}
        return results

    def _job(self, cell: Cell) -> Job:
        table = self.cells.tables[cell.number]
        spec = cell.spec.model_copy(update={"data": fit_to_pools(table, cell.spec.data)})
        return make_job(plan_methods(spec, self.cells.widths[cell.number], cell.rbf_scale), table)


def best_trial(cells: Mapping[int, Cell], members: Sequence[CellResult], side: int) -> Choice:
    """Return the best distinct method of the quantum (0) or classical (1) side."""
    trials: dict[tuple, tuple[float, int, str]] = {}
    for member in members:
        for method in sides(list(member.results))[side]:
            figure = member.results[method].val_roc_auc
            trials.setdefault(cells[member.cell].trial(method), (figure, member.cell, method))
    figure, cell, method = max(trials.values(), key=lambda trial: trial[0])
    return Choice(cell=cell, method=method, val_roc_auc=figure, trials=len(trials))


def with_rival(own: Trial, rival: Trial, method: str, name: str) -> Trial:
    def joined(rows: ScoredRows, others: ScoredRows) -> ScoredRows:
        return replace(rows, scores={**rows.scores, name: others.scores[method]})

    # Larger training sets overlap more between seeds, so they give the safer interval.
    train = max(own.train_index, rival.train_index, key=len)
    return Trial(
        train, joined(own.val, rival.val), joined(own.test, rival.test), own.labelled_index
    )
