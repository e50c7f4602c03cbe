"""The routes that score rows."""

from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Body, FastAPI, Query, Request
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt

from qad_app.service.app import new_app
from qad_app.service.queue import RequestQueue
from qad_core.detector import conformal
from qad_core.detector.model import DetectorModel
from qad_core.scoring.models import classify
from qad_core.scoring.summary import Rates

if TYPE_CHECKING:
    from qad_core.variational.model import ClassifierModel

Row = dict[str, StrictBool | StrictInt | StrictFloat | str | None]


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rows: list[Row] = Field(min_length=1, max_length=100_000)


class Health(BaseModel):
    status: str = "ok"


class Description(BaseModel):
    kind: str
    method: str | None = Field(default=None, description="As a run names it.")
    columns: dict[str, str] = Field(description="Each column needed: number, date or category.")
    classes: list[Any] | None = None
    meaning: str | None = Field(default=None, description="What the p-values and flags mean.")


class Score(BaseModel):
    score: float = Field(description="Higher is more anomalous.")
    p_value: float
    flag: bool
    leading: list[str] = Field(description="The columns that drove the score, most first.")
    expected: list[str] = Field(description="What was expected in each; empty for ordinary rows.")


class Scores(BaseModel):
    rows: list[Score]
    drift: str | None = Field(description="Set if far too many of these rows are unusual.")


class Classified(BaseModel):
    label: Any
    probabilities: dict[str, float]


class Classifications(BaseModel):
    rows: list[Classified]


def scoring_app(model: "DetectorModel | ClassifierModel") -> FastAPI:
    app = new_app("qad scoring service")
    kinds = model.columns.kinds
    if isinstance(model, DetectorModel):
        meaning = conformal.meaning(len(model.calibration), model.settings)
        description = Description(
            kind="detector", method=model.name, columns=kinds, meaning=meaning
        )
        _add_detector(app, model)
    else:
        description = Description(kind="classifier", columns=kinds, classes=list(model.classes))
        _add_classifier(app, model)

    @app.get("/health")
    async def health() -> Health:
        return Health()

    @app.get("/model")
    async def describe() -> Description:
        """The columns that a row needs."""
        return description

    return app


def _add_detector(app: FastAPI, model: DetectorModel) -> None:
    queue = RequestQueue()

    def scores(given: list[Row], rates: Rates) -> Scores:
        found = model.detect(given, **dict(rates))
        arrays = found.scores, found.p_values, found.flags, found.leading, found.expected
        rows = [
            Score(
                score=score,
                p_value=p,
                flag=flag,
                leading=list(filter(None, names)),
                expected=list(filter(None, phrases)),
            )
            for score, p, flag, names, phrases in zip(*(a.tolist() for a in arrays), strict=True)
        ]
        return Scores(rows=rows, drift=found.drift)

    @app.post("/score/batch")
    async def score_batch(
        request: Request, batch: Batch, rates: Annotated[Rates, Query()]
    ) -> Scores:
        """Score rows. A false-discovery rate holds within the batch."""
        return await queue.run(request, lambda: scores(batch.rows, rates))

    @app.post("/score")
    async def score(
        request: Request, row: Annotated[Row, Body()], rates: Annotated[Rates, Query()]
    ) -> Score:
        """Score one row: an object with a value, or null, for each column of /model."""
        return (await score_batch(request, Batch(rows=[row]), rates)).rows[0]

    scores([dict.fromkeys(model.columns.names)], Rates())  # Compiles before the first request.


def _add_classifier(app: FastAPI, model: "ClassifierModel") -> None:
    queue, names = RequestQueue(), list(map(str, model.classes))

    def classified(given: list[Row]) -> Classifications:
        labels, probabilities = classify(model, given)
        return Classifications(
            rows=[
                Classified(label=label, probabilities=dict(zip(names, row, strict=True)))
                for label, row in zip(labels, probabilities.tolist(), strict=True)
            ]
        )

    @app.post("/score/batch")
    async def score_batch(request: Request, batch: Batch) -> Classifications:
        """Classify rows."""
        return await queue.run(request, lambda: classified(batch.rows))

    @app.post("/score")
    async def score(request: Request, row: Annotated[Row, Body()]) -> Classified:
        """Classify one row: an object with a value, or null, for each column of /model."""
        return (await score_batch(request, Batch(rows=[row]))).rows[0]

    classified([dict.fromkeys(model.columns.names)])
