"""What every service's application starts from."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import ClientDisconnect
from starlette.types import Lifespan

from qad_app.service.api_page import api_page
from qad_core.base.errors import QadError


def new_app(title: str, lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    """Return an application with `/metrics` and `/docs`, whose errors are `{"detail": "…"}`."""
    # FastAPI's pages of documentation would run scripts from another host beside the user's data.
    app = FastAPI(
        title=title, version=version("qad"), docs_url=None, redoc_url=None, lifespan=lifespan
    )

    @app.exception_handler(QadError)
    async def refused(_: Request, error: QadError) -> JSONResponse:
        return _refusal(str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return _refusal(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, __: ClientDisconnect) -> JSONResponse:
        return _refusal("The connection closed before the request was scored.", 408)

    @app.exception_handler(Exception)
    async def failed(_: Request, __: Exception) -> JSONResponse:
        return _refusal("qad failed. The service's log has the cause.", 500)

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Counts of requests and rows, and times to answer, for Prometheus."""
        return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return api_page(app.openapi())

    return app


def _refusal(sentence: str, status: int = 422) -> JSONResponse:
    # JSON may carry half a surrogate pair, which UTF-8 cannot.
    return JSONResponse({"detail": sentence.encode(errors="replace").decode()}, status)
