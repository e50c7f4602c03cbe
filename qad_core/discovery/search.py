"""Both sides' search, in rounds. Each round draws new rows, so that none is fitted for long."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from statistics import fmean
from time import perf_counter
from typing import Any

import numpy as np

from qad_core.base.errors import QadError
from qad_core.data.table import Table
from qad_core.discovery.climbing import Climb, Climbed, Rated, SearchRows, climb
from qad_core.discovery.designs import Design
from qad_core.discovery.moves import DesignSpace
from qad_core.discovery.population import Population
from qad_core.discovery.spec import DiscoverySpec
from qad_core.encoders.columns import ColumnEncoder
from qad_core.pipeline.encoding import EncoderStep, set_columns
from qad_core.pipeline.identity import content_key
from qad_core.pipeline.stages import encode
from qad_core.runs.discovery_summary import SearchPoint
from qad_core.runs.execution import Execution
from qad_core.runs.pools import pools, split_pools
from qad_core.sweeps.batches import each_on
from qad_core.sweeps.journal import Journal

FINAL_DRAWS = 3
# Candidates of a chain in a round. The first rounds are short, and show how long one takes.
_FIRST_STEPS, _MOST_STEPS = 10, 60
_SAMPLED_ROWS = 2000


@dataclass
class DesignSearch:
    spec: DiscoverySpec
    table: Table
    journal: Journal
    how: Execution
    candidates: int = 0
    reused: int = 0
    seconds: float = 0.0
    history: list[SearchPoint] = field(default_factory=list)
    _warm: bool = False

    def __post_init__(self) -> None:
        spec, search = self.spec, self.spec.search
        self.columns = encoded_columns(self.table)
        self.encoder = replace(EncoderStep.named("none"), columns=self.columns)
        n_columns, limits = len(self.columns), (search.two_qubit_gates, search.gates)
        for own in search.start:
            if (last := own.circuit.features_read[-1]) >= n_columns:
                raise QadError(
                    f"The starting circuit {own.name} reads x{last}, and the data has the columns "
                    f"x0 to x{n_columns - 1}. Change search.start."
                )
        starts = [Design.of_circuit(own.circuit, search.scorers[0]) for own in search.start]
        quantum = DesignSpace(True, n_columns, search.qubits, search.pairs, *limits, search.scorers)
        classical = DesignSpace(False, n_columns, search.gates, (), *limits, search.scorers)
        self.sides = Population(quantum, search, starts), Population(classical, search)
        # Without the budget, so that a larger one goes on from the rounds that are finished.
        settings = search.model_dump(mode="json", exclude={"seconds", "candidates"})
        self._key = content_key(self.table.digest, settings, spec.scoring, spec.data.n_train)

    def run(self) -> None:
        search, number, each = self.spec.search, 0, 0.0
        limit, most = search.time_limit or inf, search.candidates or inf
        self.how.progress(0, 1000)
        while True:
            full = search.chains * min(_FIRST_STEPS << min(number, 10), _MOST_STEPS)
            in_time = (limit - self.seconds) / each if each else inf
            if (count := int(min(full, most - self.candidates, in_time))) < 1:
                return
            work = partial(self._round, number, count)
            each = self.how.step("search", work, f"round {number + 1}") / count
            done = max(self.seconds / limit, self.candidates / most)
            self.how.progress(min(round(1000 * done), 1000), 1000)
            # Only the last round is cut short, so its number of candidates repeats a timed search.
            if count < full:
                return
            number += 1

    def finals(self) -> tuple[list[Rated], list[Rated]]:
        """Score each side's finalists on new draws, with the confirmation's `n_train`."""
        listed = [side.finalists() for side in self.sides]

        def climbs() -> list[Climb]:
            draws = [self._rows(2**31 + i, self.spec.data.n_train) for i in range(FINAL_DRAWS)]
            pairs = zip(self.sides, listed, strict=True)
            return [Climb(side.space, rows, designs) for side, designs in pairs for rows in draws]

        done = self._climbed(content_key(self._key, listed), 0, climbs)[0]
        quantum, classical = (
            [
                Rated(design, fmean(each.starts[i] for each in own))
                for i, design in enumerate(designs)
            ]
            for designs, own in zip(listed, (done[:FINAL_DRAWS], done[FINAL_DRAWS:]), strict=True)
        )
        return quantum, classical

    def _round(self, number: int, count: int) -> float:
        """Return the seconds that it took, now or before."""
        rows = self._rows(number, min(self.spec.search.n_train, self.spec.data.n_train))
        quantum, classical = (side.climbs(number, rows, count) for side in self.sides)
        key = content_key(self._key, count)
        done, seconds, reused = self._climbed(key, number, lambda: quantum + classical)
        halves = done[: len(quantum)], done[len(quantum) :]
        if number:
            first, second = (half[-1].starts[0] for half in halves)
            self.history.append(
                SearchPoint(candidates=self.candidates, quantum=first, classical=second)
            )
        for side, half in zip(self.sides, halves, strict=True):
            side.record(half)
        self.candidates += count
        self.reused += count * reused
        self.seconds += seconds
        return seconds

    def _climbed(
        self, key: str, number: int, climbs: Callable[[], Sequence[Climb]]
    ) -> tuple[list[Climbed], float, bool]:
        """Return the results, their seconds, and whether the journal already had them."""
        kept: dict[str, Any] | None = self.journal.results(key, [number]).get(number)
        if kept:
            return list(map(Climbed.from_json, kept["climbs"])), kept["seconds"], True
        works = climbs()
        if not self._warm:  # Loading and compiling code is no part of the budget.
            each_on(
                self.how.cluster, climb, [replace(w, starts=(), draws=1, moves=0) for w in works]
            )
            self._warm = True
        start = perf_counter()
        done = each_on(self.how.cluster, climb, works)
        seconds = perf_counter() - start
        self.journal.save(key, number, {"climbs": done, "seconds": seconds})
        return done, seconds, False

    def _rows(self, number: int, n_train: int) -> SearchRows:
        """ROC-AUC does not depend on the share of anomalies, and is surest at a half."""
        search, pool = self.spec.search, pools(self.table)["search"]
        anomalies = min(search.n_val // 2, len(pool.anomalies))
        spare = len(pool.normal) - n_train * (self.table.parts is None)
        n_val = anomalies + min(search.n_val - anomalies, spare)
        sizes = {"n_train": n_train, "n_val": n_val, "anomaly_rate": anomalies / n_val}
        seed = (search.seed + 1 << 32) + number  # Beyond the seeds of any sweep.
        drawn = split_pools(self.table, self.spec.data.model_copy(update=sizes), seed, "search")
        rows = encode(drawn, self.encoder, 0)
        return SearchRows(
            rows.training.latents, rows.query.latents, drawn.val.labels, self.spec.scoring
        )


def encoded_columns(table: Table) -> tuple[str, ...]:
    """Name the values that a design can read: x0, x1 and so on, the same for every draw of rows."""
    rng, pool = np.random.default_rng(0), pools(table)["search"]
    normal = pool.normal if table.parts is None else table.part(0).normal
    samples = [rng.permutation(index)[:_SAMPLED_ROWS] for index in (normal, pool.anomalies)]
    columns = ColumnEncoder.fit(table.typed(samples[0]))
    used = set_columns(columns, columns.transform(table.typed(np.hstack(samples))))
    return tuple(columns.outputs[position] for position in used)
