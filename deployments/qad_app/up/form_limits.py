"""Refuse a form's values past the limits of a spec, before Prefect stores them.

Prefect stores parameters that are nested a few hundred deep, and then cannot read them back. One
such flow run fails every poll for work, which stops `qad up`.
"""

import json
import re
from contextlib import suppress
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from qad_core.base.errors import QadError
from qad_core.base.trees import check_limits, too_deep
from qad_core.base.web import with_body

_TAKES_PARAMETERS = re.compile(r"/deployments/|/flow_runs/([0-9a-f-]{36})?$")


def limiting_forms(app: ASGIApp) -> ASGIApp:
    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") in ("POST", "PATCH") and _TAKES_PARAMETERS.search(scope["path"]):
            try:
                _check(body := await Request(scope, receive).body())
            except ClientDisconnect:
                return
            except QadError as error:
                return await JSONResponse({"detail": str(error)}, 422)(scope, receive, send)
            scope, receive = with_body(scope, receive, body)
        await app(scope, receive, send)

    return checked


def _check(body: bytes) -> None:
    try:
        values = json.loads(body, object_hook=_with_json_fields_parsed)
    except RecursionError:
        raise too_deep("The form") from None
    except ValueError:
        return  # Prefect refuses it.
    check_limits(values, "The form")


def _with_json_fields_parsed(values: dict[str, Any]) -> Any:
    """The UI sends a JSON field as text, which the server parses."""
    if values.get("__prefect_kind") == "json":
        with suppress(ValueError, TypeError, KeyError):
            return json.loads(values["value"])
    return values
