"""The routes. Each runs on the event loop and never waits, so a client's state needs no lock."""

from collections import OrderedDict
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from secrets import token_urlsafe
from typing import Annotated, Any

from fastapi import Cookie, Depends, FastAPI, Header, HTTPException, Response
from fastapi.responses import FileResponse, RedirectResponse

from qad_app.eeg import analysis
from qad_app.eeg.analysis import BAND_KEYS, BandPowers, Client, analyse
from qad_app.eeg.export import export_zip
from qad_app.service.app import new_app
from qad_app.service.loaded import file_facts
from qad_core.report import charts
from qad_core.studies.eeg.bundle import FEATURES, EegBundle
from qad_core.studies.eeg.spec import LABELS, SPLITS, TITLES

MAX_CLIENTS = 1000
MAX_RECORDS = 200_000  # of all clients together, about 400 MB
SHOWN_RECORDS = 30
NOTICE = "This is a research demonstration and no medical tool. It diagnoses nothing."

_COOKIE = "qad_eeg_client"
_OWN = files("qad_app.eeg") / "static"
_STATIC = {
    "dashboard.js": _OWN / "dashboard.js",
    "dashboard.css": _OWN / "dashboard.css",
    "page.css": files("qad_core.report") / "assets" / "page.css",
    "colours.js": files("qad_core.report") / "assets" / "colours.js",
    "plotly.min.js": files("plotly") / "package_data" / "plotly.min.js",
}
# Plotly writes style attributes.
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:"


def create_app(path: Path | str) -> FastAPI:
    """Load the file that `qad study eeg` left, or raise `QadError`."""
    bundle, app = EegBundle.load(path), new_app("qad EEG service")
    analyse(
        bundle, BandPowers.model_validate(dict.fromkeys(BAND_KEYS, 1.0)), Client()
    )  # Loads the compiled code.
    _add_client_routes(app, bundle)
    _add_model_routes(app, bundle, file_facts(Path(path))["sha256"])
    return app


def _add_client_routes(app: FastAPI, bundle: EegBundle) -> None:
    clients: OrderedDict[str, Client] = OrderedDict()  # the longest unheard first

    async def known_id(
        x_client: Annotated[str | None, Header()] = None,
        cookie: Annotated[str, Cookie(alias=_COOKIE)] = "",
    ) -> str:
        """Only the service makes ids, so two callers cannot happen to choose the same one."""
        if x_client is not None and x_client not in clients:
            raise HTTPException(
                404,
                "This client is unknown: the service has restarted, or has made room for newer "
                "ones. Send a reading without X-Client to calibrate anew.",
            )
        return x_client or (cookie if cookie in clients else "")

    Known = Annotated[str, Depends(known_id)]

    @app.post("/analyze")
    async def analyze(reading: BandPowers, known: Known, response: Response) -> dict[str, Any]:
        """A caller without an id gets one, as `client` and as a cookie."""
        key, client = known or token_urlsafe(16), clients.get(known, Client())
        answer = analyse(bundle, reading, client)
        clients[key] = client
        clients.move_to_end(key)
        while (
            len(clients) > MAX_CLIENTS
            or sum(len(c.records) for c in clients.values()) > MAX_RECORDS
        ):
            clients.popitem(last=False)
        if not known:
            response.set_cookie(_COOKIE, key, httponly=True, samesite="strict")
        return {"client": key, **answer}

    @app.get("/research/logs")
    async def logs(known: Known) -> list[dict[str, Any]]:
        return list(clients.get(known, Client()).records)[-SHOWN_RECORDS:]

    @app.get("/research/export")
    async def export(known: Known) -> Response:
        return Response(
            export_zip(bundle, clients.get(known, Client())),
            headers={"Content-Disposition": 'attachment; filename="eeg-export.zip"'},
            media_type="application/zip",
        )


def _add_model_routes(app: FastAPI, bundle: EegBundle, sha256: str) -> None:
    started_at = datetime.now(UTC)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/")
    async def status(accept: Annotated[str, Header()] = "") -> Any:
        if "text/html" in accept:
            return RedirectResponse("dashboard")
        return {
            "status": "ok",
            "system": app.title,
            "sha256": sha256,
            "started_at": started_at,
            "target": bundle.target,
            "validity": bundle.validity,
            "notice": NOTICE,
            "features": FEATURES,
            "calibration_readings": analysis.CALIBRATION_READINGS,
            "distracted_ratio": analysis.DISTRACTED_RATIO,
        }

    @app.get("/research/training_results")
    async def training_results() -> dict[str, Any]:
        return bundle.results | {"names": LABELS | SPLITS | TITLES}

    @app.get("/recordings")
    async def recordings() -> list[dict[str, Any]]:
        return [
            {"subject": r.subject, "video": r.video, "label": r.label, "readings": len(r.bands)}
            for r in bundle.held_out
        ]

    @app.get("/recordings/{number}")
    async def readings(number: int) -> list[dict[str, float]]:
        if number not in range(len(bundle.held_out)):
            raise HTTPException(404, f"The recordings are 0 to {len(bundle.held_out) - 1}.")
        rows = bundle.held_out[number].bands.tolist()
        return [dict(zip(BAND_KEYS, row, strict=True)) for row in rows]

    @app.get("/dashboard", include_in_schema=False)
    async def dashboard() -> Response:
        headers = {"Content-Security-Policy": _POLICY}
        return FileResponse(str(_OWN / "dashboard.html"), headers=headers)

    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str) -> Any:
        if name == "theme.json":
            return charts.COLOURS
        if name not in _STATIC:
            raise HTTPException(404)
        return FileResponse(str(_STATIC[name]))
