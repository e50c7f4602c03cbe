"""What every service's application starts from."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from qad_core.base.errors import QadError


def new_app(title: str) -> FastAPI:
    """Return an application that answers bad input with 422 and `{"detail": "a sentence"}`."""
    # FastAPI's pages of documentation would run scripts from another host beside the user's data.
    app = FastAPI(title=title, version=version("qad"), docs_url=None, redoc_url=None)

    @app.exception_handler(QadError)
    async def refused(_: Request, error: QadError) -> JSONResponse:
        return _refusal(str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return _refusal(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")

    return app


def _refusal(sentence: str) -> JSONResponse:
    # JSON may carry half a surrogate pair, which UTF-8 cannot.
    return JSONResponse({"detail": sentence.encode(errors="replace").decode()}, status_code=422)
