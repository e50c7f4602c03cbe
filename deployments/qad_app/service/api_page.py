"""A page that describes the routes and lets a person try them. It holds all that it needs.

It says nothing about the model, so it needs no token.
"""

import re
from collections.abc import Iterator, Mapping
from importlib.resources import files
from secrets import token_urlsafe
from typing import Any

from fastapi.responses import HTMLResponse

Schema = Mapping[str, Any]


def api_page(openapi: Schema) -> HTMLResponse:
    from markupsafe import Markup, escape

    from qad_core.report.render import templates

    schemas = openapi["components"]["schemas"]
    routes = [
        _route(method.upper(), path, operation, schemas)
        for path, operations in openapi["paths"].items()
        for method, operation in operations.items()
    ]
    routes.sort(key=lambda route: not route["takes_body"])
    own, nonce = files("qad_app.service"), token_urlsafe(16)
    page = templates().from_string(own.joinpath("api_page.html").read_text("utf-8"))
    html = page.render(
        info=openapi["info"],
        routes=routes,
        nonce=nonce,
        prose=lambda text: Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text)))),
    )
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; "
        "connect-src 'self'; img-src data:; frame-ancestors 'none'"
    )
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})


def _route(method: str, path: str, operation: Schema, schemas: Schema) -> dict[str, Any]:
    def schema_of(part: Schema) -> Schema:
        return part.get("content", {}).get("application/json", {}).get("schema", {})

    body = schema_of(operation.get("requestBody", {}))
    return {
        "method": method,
        "path": path,
        "description": operation.get("description", ""),
        "parameters": [
            {"name": each["name"], "place": each["in"], "about": each.get("description", "")}
            for each in operation.get("parameters", [])
            if each["in"] != "cookie"
        ],
        "takes_body": bool(body),
        "takes": dict(_fields(body, schemas)),
        "gives": dict(_fields(schema_of(operation["responses"]["200"]), schemas)),
    }


def _fields(schema: Schema, schemas: Schema, prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    """Yield each field's path, such as `rows[].score`, with its type and description."""
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    for option in schema.get("anyOf", []):
        yield from _fields(option, schemas, prefix)
    for name, field in schema.get("properties", {}).items():
        kinds = (option.get("type", "any") for option in field.get("anyOf", [field]))
        yield prefix + name, [", ".join(kinds), field.get("description", "")]
        yield from _fields(field.get("items", {}), schemas, f"{prefix}{name}[].")
