"""The service's log and its Prometheus metrics."""

import json
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from prometheus_client import Counter, Gauge, Histogram, Info, disable_created_metrics
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

disable_created_metrics()

_BUCKETS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60
REQUESTS = Counter("qad_requests", "Requests that were answered.", ["route", "status"])
SECONDS = Histogram("qad_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS)
ROWS = Counter("qad_rows", "Rows that were answered.", ["outcome"])
QUEUED = Gauge("qad_queued_requests", "Requests that wait or are being scored.", ["queue"])
MODEL = Info("qad_model", "The model in use.")
LINES_DROPPED = Counter("qad_log_lines_dropped", "Lines lost because the log took no more.")

_WAITING_LINES, _LONGEST_TEXT = 10_000, 500
_FACTS = "qad.facts"  # in a request's scope


def count_rows(request: Request, outcomes: Mapping[str, int], sha256: str) -> None:
    for outcome, rows in outcomes.items():
        ROWS.labels(outcome).inc(rows)
    request.scope.get(_FACTS, {}).update(rows=outcomes, model=sha256[:12])


def monitored(application: ASGIApp, access_log: bool) -> ASGIApp:
    """Count each request, and log it as a line of JSON. Failed ones are always logged."""
    log = _ServiceLog()

    async def watched(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await application(scope, receive, send)
        start, facts = time.perf_counter(), dict[str, Any](status=500)

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                facts["status"] = message["status"]
            elif facts["status"] >= 400 and message.get("body"):
                facts["error"] = _reason(message["body"])
            await send(message)

        scope[_FACTS] = facts
        try:
            await application(scope, receive, noting)
        except Exception:  # The application has answered 500.
            facts["error"] = traceback.format_exc()
        seconds, status = time.perf_counter() - start, facts["status"]
        route = getattr(scope.get("route"), "path", "other")  # Paths would be without number.
        REQUESTS.labels(route, status).inc()
        SECONDS.labels(route).observe(seconds)
        if access_log or status >= 400:
            line = {
                "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "level": "error" if status >= 500 else "warning" if status >= 400 else "info",
                "client": (scope.get("client") or [None])[0],
                "method": scope["method"],
                "path": scope["path"][:_LONGEST_TEXT],
                "ms": round(1000 * seconds, 1),
            }
            log.write(line | facts)

    return watched


def _reason(body: bytes) -> str:
    try:
        (reason,) = json.loads(body).values()
    except ValueError:  # Starlette's own refusals are plain text.
        reason = body.decode(errors="replace")
    return str(reason)[:_LONGEST_TEXT]


class _ServiceLog:
    """Writes to standard error on a thread, so that a full pipe or disk holds up no request.

    `logging` and `sys.stderr` would hold a lock as they wait, and Python could then not exit.
    """

    def __init__(self) -> None:
        self._lines: queue.Queue[dict[str, Any]] = queue.Queue(_WAITING_LINES)
        threading.Thread(target=self._drain, args=[sys.stderr.fileno()], daemon=True).start()

    def write(self, line: dict[str, Any]) -> None:
        try:
            self._lines.put_nowait(line)
        except queue.Full:
            LINES_DROPPED.inc()

    def _drain(self, descriptor: int) -> None:
        while True:
            line = json.dumps(self._lines.get()).encode() + b"\n"
            try:
                os.write(descriptor, line)
            except OSError:
                LINES_DROPPED.inc()
