"""Write qad's deployments to the server, and keep what the user has saved on them in the UI."""

import sys
from collections.abc import Mapping
from typing import Any

from prefect import Flow

from qad_core.base.errors import QadError
from qad_flows.client import Server
from qad_flows.schedules import served_tag


def register(server: Server, flow: Flow, paths: Mapping[str, str]) -> str:
    """Create or update a flow's deployment, and return the flow's id.

    `paths` are the defaults that come from this `qad up`. They are written into the form's schema
    too, so the next start can tell them from values that the user chose.
    """
    flow_id = server.request("POST", "/flows/", {"name": flow.name})["id"]
    schema = flow.parameters.model_dump_for_openapi()
    defaults = {key: value for key, value in paths.items() if key in schema["properties"]}
    for key, value in defaults.items():
        schema["properties"][key] = schema["properties"][key] | {"default": value}
    for key in schema.get("required", ()):  # The server would refuse a program that leaves it out.
        if "default" in schema["properties"][key]:
            defaults[key] = schema["properties"][key]["default"]
    ours: dict[str, Any] = {
        "entrypoint": f"{flow.fn.__module__}.{flow.fn.__name__}",
        "parameter_openapi_schema": schema,
    }
    query = {
        "flows": {"id": {"any_": [flow_id]}},
        "deployments": {"name": {"any_": [server.deployment]}},
    }
    found = server.request("POST", "/deployments/filter", query)
    if not found:
        new = {"flow_id": flow_id, "name": server.deployment, "description": flow.description}
        new |= {"parameters": defaults, "tags": [served_tag(server)]}
        server.request("POST", "/deployments/", ours | new)
        return flow_id
    # Writing the deployment anew would delete its schedules.
    (stored,) = found
    path, tags = f"/deployments/{stored['id']}", sorted({*stored["tags"], served_tag(server)})
    ours |= {"parameters": defaults | _chosen(stored), "tags": tags, "work_pool_name": None}
    try:
        server.request("PATCH", path, ours)
    except QadError as error:
        print(
            f"The defaults saved on {flow.name}/{server.deployment} do not fit this version of "
            f"qad. Edit them in the UI. {error}",
            file=sys.stderr,
        )
        server.request("PATCH", path, ours | {"enforce_parameter_schema": False})
    return flow_id


def _chosen(deployment: Mapping[str, Any]) -> dict[str, Any]:
    """The UI saves every field of a form, also those that were left at their defaults."""
    fields = (deployment["parameter_openapi_schema"] or {}).get("properties", {})
    defaults = {key: field.get("default") for key, field in fields.items()}
    if defaults.get("folder") == ".":  # Version 0.1.0 set these two without a trace in the schema.
        defaults |= {key: deployment["parameters"].get(key) for key in ("out", "folder")}
    return {k: value for k, value in deployment["parameters"].items() if value != defaults.get(k)}
