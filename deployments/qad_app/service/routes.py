"""The routes that score rows, describe the model and reload it."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool

from qad_app.service import monitoring, records
from qad_app.service.answers import ScoringReply, ScoringRequest, answer
from qad_app.service.app import new_app
from qad_app.service.batch_process import BatchProcess
from qad_app.service.loaded import LoadedModel
from qad_app.service.queue import RequestQueue
from qad_app.service.records import BadRow, Description, Health, RowOptions
from qad_core.base.errors import QadError

SMALL_ROWS, SMALL_BYTES = 16, 250_000

_IN_METRICS = {"kind", "sha256", "saved_at"}


class ScoringService:
    """Small requests are scored here and large ones in a second process, each in its own queue."""

    def __init__(self, path: Path, state: Path | None) -> None:
        self._state = state
        self._path, self._reloading = path, asyncio.Lock()
        self._small, self._large = RequestQueue("small"), RequestQueue("large")
        self._batches = BatchProcess()
        self._use(LoadedModel.load(path, state))

    @asynccontextmanager
    async def running(self, _: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=self._batches.prepare, args=[self.loaded], daemon=True).start()
        yield
        self._batches.stop()
        if self.loaded.series:
            self.loaded.series.save()

    async def score(self, request: Request, is_batch: bool, options: RowOptions) -> Response:
        job = ScoringRequest([chunk async for chunk in request.stream()], is_batch, options)
        small = _is_small(job) or self.loaded.series is not None

        def work() -> tuple[ScoringReply, str]:
            loaded = self.loaded  # Read once, so that a reload cannot split a request.
            reply = (
                answer(loaded.model, job, loaded.series)
                if small
                else self._batches.answer(loaded, job)
            )
            return reply, loaded.description.sha256

        reply, sha256 = await (self._small if small else self._large).run(request, work)
        monitoring.count_rows(request, reply.outcomes, sha256)
        return Response(reply.body, headers={"Qad-Model": sha256}, media_type="application/json")

    async def reload(self) -> Description:
        async with self._reloading:
            kind = self.loaded.description.kind
            try:
                if self._state:
                    raise QadError("A state belongs to one model. Restart with a new --state.")
                loaded = await run_in_threadpool(LoadedModel.load, self._path)
                if (loaded.series is None) != (self.loaded.series is None):
                    raise QadError("A change of --window or --adapt needs a restart.")
                if loaded.description.kind != kind:
                    raise QadError(f"{self._path} is no longer a {kind}. That needs a restart.")
            except QadError as error:
                raise QadError(f"{error} The earlier model stays in use.") from error
            self._use(loaded)
            return loaded.description

    def _use(self, loaded: LoadedModel) -> None:
        self.loaded = loaded
        monitoring.MODEL.info(loaded.description.model_dump(mode="json", include=_IN_METRICS))


def _is_small(job: ScoringRequest) -> bool:
    """Rows are counted by their braces, since parsing is the work to keep off the event loop."""
    if sum(map(len, job.chunks)) > SMALL_BYTES:
        return False
    return sum(chunk.count(b"{") for chunk in job.chunks) - job.is_batch <= SMALL_ROWS


def scoring_app(path: Path, state: Path | None = None) -> FastAPI:
    service = ScoringService(path, state)
    app = new_app("qad scoring service", service.running)
    app.add_api_route("/", lambda: RedirectResponse("docs"), include_in_schema=False)
    options: Any = RowOptions
    one: Any = records.Classified | BadRow
    many: Any = records.Classifications
    if service.loaded.description.kind == "detector":
        options, one, many = records.DetectorOptions, records.Score | BadRow, records.Scores
    row = TypeAdapter(records.Row).json_schema()
    rows = {"type": "array", "items": row, "minItems": 1, "maxItems": records.MOST_ROWS}
    batch = {"type": "object", "properties": {"rows": rows}, "required": ["rows"]}

    @app.post("/score", response_model=one, openapi_extra=_taking(row))
    async def score(request: Request, given: Annotated[options, Query()]) -> Response:
        """Score one row: an object with a value, or null, for each column of /model."""
        return await service.score(request, False, given)

    @app.post("/score/batch", response_model=many, openapi_extra=_taking(batch))
    async def score_batch(request: Request, given: Annotated[options, Query()]) -> Response:
        """Score up to 100,000 rows, in order. A false-discovery rate holds within the batch."""
        return await service.score(request, True, given)

    @app.get("/model")
    async def describe() -> Description:
        """The model in use, and the columns that a row needs."""
        return service.loaded.description

    @app.post("/reload")
    async def reload() -> Description:
        """Read the model's file again. The earlier model answers until the new one is ready."""
        return await service.reload()

    @app.get("/health")
    async def health() -> Health:
        """Whether the service is up. It needs no token."""
        return Health()

    return app


def _taking(schema: dict[str, Any]) -> dict[str, Any]:
    """Describe a body that FastAPI does not parse, since it would do so on the event loop."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
