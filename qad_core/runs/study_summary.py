"""The summary of a study: what `summary.json` holds and `qad study --json` prints."""

from typing import ClassVar, Literal, cast

from pydantic import JsonValue, computed_field

from qad_core.evaluation.verdict import Verdict
from qad_core.runs.summary import ResultSummary, Row, keep_command


class StudySummary(ResultSummary):
    """`tables` holds the few small ones that give the result; the folder has all of them."""

    kind: Literal["study"] = "study"
    run_id: str
    folder: str
    study: str
    heading: str
    answer: str
    scope: str
    results: dict[str, JsonValue]
    tables: dict[str, list[Row]]
    files: list[str]
    verdict: ClassVar[None] = None

    def listing(self) -> tuple[str, str]:
        return "–", "–"

    def conclusions(self) -> list[str]:
        return [self.heading]

    def details(self) -> list[str]:
        return [self.answer]

    @property
    def winner(self) -> str | None:
        """Of a study that ends in a verdict: the quantum side if it won, and else the classical."""
        if not (found := self.results.get("verdict")):
            return None
        verdict = Verdict.model_validate(found)
        return (verdict.quantum if verdict.outcome == "quantum" else verdict.classical).method

    def keeping(self, source: str) -> list[str]:
        return [keep_command(self.winner, source)] if self.winner else []

    def main_table(self) -> list[Row]:
        return next(iter(self.tables.values()), [])


class BenchmarkSummary(StudySummary):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def mean_ranks(self) -> dict[str, float]:
        """By method, with the best first. Rank 1 is the highest ROC-AUC on a dataset."""
        return cast(dict[str, float], self.results["mean_ranks"])
