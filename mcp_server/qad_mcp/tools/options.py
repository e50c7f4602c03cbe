"""What a client can choose from."""

from collections.abc import Iterable
from decimal import Decimal
from functools import reduce
from typing import Annotated

from mcp.server.mcpserver.tools import Tool
from pydantic import BaseModel, Field, JsonValue

from qad_flows.presence import find_server
from qad_mcp.tools.common import tool
from qad_mcp.workspace import Workspace


class Key(BaseModel):
    default: JsonValue
    choices: list[str] | None
    description: str | None


class Options(BaseModel):
    presets: list[str]
    datasets: dict[str, str]
    spec: dict[str, Key] = Field(description="By dotted key, with the demo's defaults.")
    workspace: str
    prefect_up: bool = Field(description="Whether `qad up` is running. Machines need it.")
    machines: list[str] = Field(description="The user's own hosts, and machines now rented.")
    hourly_prices: dict[str, Decimal] | None = Field(description="US dollars, by flavour in stock.")


class OptionTools:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def declared(self) -> list[Tool]:
        return [tool(self.list_options, "List the options", read_only=True, open_world=True)]

    def list_options(
        self, prices: Annotated[bool, Field(description="Also price the GPU flavours.")] = False
    ) -> Options:
        """List the presets, the datasets, every key of a spec with its default and its choices,
        and the machines. Call this first."""
        from qad_core.data.datasets import DATASETS
        from qad_core.runs.presets import PRESETS
        from qad_infra.machines import overview

        known = overview()
        rented = [lease.name for lease in known.leases if lease.state != "closed"]
        return Options(
            presets=list(PRESETS),
            datasets={name: dataset.description for name, dataset in DATASETS.items()},
            spec=_keys(),
            workspace=str(self._workspace.root),
            prefect_up=find_server() is not None,
            machines=[*known.hosts, *rented],
            hourly_prices=_prices() if prices else None,
        )


def _prices() -> dict[str, Decimal]:
    from qad_infra.costs import quotes
    from qad_infra.settings import load_settings

    priced = quotes(1, load_settings())
    return {name: quote.hourly for name, quote in priced.items() if quote.in_stock is not False}


def _keys() -> dict[str, Key]:
    from qad_core.runs import spec
    from qad_core.runs.presets import load_spec, spec_keys

    choices: dict[str, Iterable[str]] = {
        "data.name": spec.DATASETS,
        "encoder.kind": spec.ENCODERS,
        "quantum.feature_map": spec.MAPS,
        "quantum.entanglement": spec.ENTANGLEMENTS,
        "quantum.angles": ("tanh", "minmax"),
        "quantum.scorers": spec.SCORERS,
        "quantum.backend": spec.BACKENDS,
        "quantum.precision": ("float64", "float32"),
        "baselines": spec.BASELINES,
    }
    keys, demo = {}, load_spec()
    for key in spec_keys():
        *sections, name = key.split(".")
        section: BaseModel = reduce(getattr, sections, demo)
        default = section.model_dump(mode="json")[name]
        automatic = "auto, or a positive number." if default == "auto" else None
        keys[key] = Key(
            default=default,
            choices=list(choices[key]) if key in choices else None,
            description=type(section).model_fields[name].description
            or (None if key in choices else automatic),
        )
    return keys
