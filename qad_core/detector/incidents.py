"""Neighbouring alerts as one incident, and a daily budget of those. It imports nothing heavy."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, Field

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError

if TYPE_CHECKING:
    from qad_core.detector.detection import Detection


class Incident(BaseModel):
    number: int = Field(description="From 1, in order of start; as in the column `incident`.")
    entity: str | None = Field(description="Its cell in the column `by`.")
    start: str | None = Field(description="The time of its first alert, given a column of times.")
    end: str | None
    peak: str | None
    first_row: int = Field(description="Among the data rows, counted from 1.")
    last_row: int
    peak_row: int
    alerts: int = Field(description="Its flagged rows.")
    score: float = Field(description="At the peak, as are the p-value and the reasons.")
    p_value: float
    reasons: dict[str, str] = Field(description="Each leading column, with what was expected.")
    cells: dict[str, str] = Field(default={}, description="The peak's cells, if read from a file.")

    @property
    def span(self) -> tuple[str, str]:
        return self.start or f"row {self.first_row:,}", self.end or f"row {self.last_row:,}"


@dataclass(frozen=True, eq=False)
class Timeline:
    """When each row of a detection came, and from whom."""

    times: Floats
    timed: bool = False
    """False if `times` only numbers the rows."""
    seconds: float | None = None
    """In one unit of `times`, if they tell the day."""
    entities: Integers | None = None
    names: tuple[str, ...] = ()
    """By the numbers in `entities`."""
    reach: int = 0
    """Alerts merge if they are at most this many of their entity's rows apart …"""
    pause: float = np.inf
    """… and at most this much time."""

    def text(self, row: int) -> str | None:
        if self.seconds is None:
            return f"{self.times[row]:.15g}" if self.timed else None
        return str(np.datetime64(int(self.times[row] * self.seconds), "s")).replace("T", " ")


def alerts_by_incident(found: "Detection") -> list[Integers]:
    """Return each incident's flagged rows in order of time, and the incidents in order of start."""
    line = _timeline(found)
    entities = np.zeros(len(line.times), np.int64) if line.entities is None else line.entities
    order = np.lexsort((line.times, entities))
    places = np.flatnonzero(found.flags[order])
    rows = order[places]
    apart = (np.diff(places) > line.reach) | (np.diff(line.times[rows]) > line.pause)
    apart |= np.diff(entities[rows]) != 0
    if line.names:  # Rows with no entity have nothing to do with each other.
        apart |= (np.array(line.names, object) == "")[entities[rows[1:]]]
    groups = np.split(rows, np.flatnonzero(apart) + 1) if len(rows) else []
    return sorted(groups, key=lambda group: (line.times[group[0]], group[0]))


def numbered(found: "Detection") -> "Detection":
    """Give each flagged row the number of its incident."""
    numbers = np.zeros(len(found.scores), np.int64)
    for number, rows in enumerate(alerts_by_incident(found), 1):
        numbers[rows] = number
    return replace(found, incident=numbers)


def incidents_of(found: "Detection") -> list[Incident]:
    line = _timeline(found)

    def incident(number: int, rows: Integers) -> Incident:
        first, last, peak = int(rows[0]), int(rows[-1]), int(rows[found.scores[rows].argmax()])
        return Incident(
            number=number,
            entity=None if line.entities is None else line.names[line.entities[first]],
            start=line.text(first),
            end=line.text(last),
            peak=line.text(peak),
            first_row=first + 1,
            last_row=last + 1,
            peak_row=peak + 1,
            alerts=len(rows),
            score=found.scores[peak],
            p_value=found.p_values[peak],
            reasons={
                n: e for n, e in zip(found.leading[peak], found.expected[peak], strict=True) if n
            },
        )

    return [incident(*each) for each in enumerate(alerts_by_incident(found), 1)]


def within_budget(found: "Detection", budget: int | None) -> "Detection":
    """Keep the flags of each day's highest incidents. One belongs to the day on which it starts."""
    if budget is None:
        return found
    if budget < 1:
        raise QadError(f"A budget is at least 1 incident a day, not {budget}.")
    line, flags, kept = _timeline(found), found.flags.copy(), Counter[float]()
    groups = sorted(alerts_by_incident(found), key=lambda rows: -found.scores[rows].max())
    for rows in groups:
        day = line.times[rows[0]] * (line.seconds or 0) // 86400
        kept[day] += 1
        flags[rows] = kept[day] <= budget
    dropped = sum(max(count - budget, 0) for count in kept.values())
    span = "a day" if line.seconds else "of all these rows, as no --time tells their day"
    said = f"The budget keeps the top {budget:,} {span}, and drops {dropped:,} of {len(groups):,}"
    return numbered(replace(found, flags=flags, meaning=f"{found.meaning} {said} incidents."))


def _timeline(found: "Detection") -> Timeline:
    return found.timeline or Timeline(np.arange(float(len(found.scores))))
