"""What a client can choose from."""

import json
from decimal import Decimal
from functools import reduce
from typing import Annotated

from mcp.server.mcpserver.tools import Tool
from pydantic import BaseModel, Field, JsonValue, TypeAdapter
from pydantic.fields import FieldInfo

from qad_flows.presence import find_server
from qad_mcp import specs
from qad_mcp.tools.common import Grid, Preset, Spec, tool
from qad_mcp.workspace import Workspace


class Key(BaseModel):
    default: JsonValue
    choices: list[str] | None
    description: str


class Options(BaseModel):
    presets: list[str]
    datasets: dict[str, str]
    studies: dict[str, str]
    spec: dict[str, Key] = Field(
        description="By dotted key, with the defaults of demo or the study."
    )
    workspace: str
    prefect_up: bool = Field(description="Whether `qad up` is running. Machines need it.")
    machines: list[str] = Field(description="The user's own hosts, and machines now rented.")
    hourly_prices: dict[str, Decimal] | None = Field(description="US dollars, by flavour in stock.")


class DataSize(BaseModel):
    rows: int = Field(description="Without duplicates.")
    anomalies: int
    pool_anomalies: int = Field(description="Those that a search sets aside to confirm on.")
    columns: int
    n_train: int
    n_val: int
    n_test: int = Field(description="As many of the spec's as a sweep's confirmation can draw.")


class OptionTools:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def declared(self) -> list[Tool]:
        return [
            tool(self.list_options, "List the options", read_only=True, open_world=True),
            tool(self.describe_data, "Count rows and columns", read_only=True, open_world=True),
        ]

    def list_options(
        self,
        prices: Annotated[bool, Field(description="Also price the GPU flavours.")] = False,
        study: Annotated[
            str | None, Field(description="Give the keys of this study in place of a run's.")
        ] = None,
    ) -> Options:
        """List the presets, the datasets, the studies, every key of a spec with its meaning,
        default and choices, and the machines. Call this first."""
        from qad_core.data.datasets import DATASETS
        from qad_core.runs.presets import PRESETS, load_spec
        from qad_core.studies import STUDIES, find_study
        from qad_infra.machines import overview

        known = overview()
        rented = [lease.name for lease in known.leases if lease.state != "closed"]
        return Options(
            presets=list(PRESETS),
            datasets={name: dataset.description for name, dataset in DATASETS.items()},
            studies=STUDIES,
            spec=_keys(load_spec() if study is None else find_study(study).spec()),
            workspace=str(self._workspace.root),
            prefect_up=find_server() is not None,
            machines=[*known.hosts, *rented],
            hourly_prices=_prices() if prices else None,
        )

    def describe_data(
        self, preset: Preset = None, spec: Spec = None, grid: Grid = None
    ) -> DataSize:
        """Count the data's rows, anomalies and columns, and check that a sweep of this spec and
        grid is possible. It returns no value of any row."""
        from qad_core.context.tables import load_table
        from qad_core.runs.pools import fit_to_pools, pools
        from qad_core.runs.presets import load_spec

        tree, _ = specs.checked(self._workspace, preset, spec, grid)
        data = load_spec(tree).data
        table = load_table(*data.source)
        return DataSize(
            rows=len(table.values),
            anomalies=len(table.anomaly_index),
            pool_anomalies=len(pools(table)["confirmation"].anomalies),
            columns=len(table.columns),
            **fit_to_pools(table, data).model_dump(include={"n_train", "n_val", "n_test"}),
        )


def _prices() -> dict[str, Decimal]:
    from qad_infra.costs import quotes
    from qad_infra.settings import load_settings

    priced = quotes(1, load_settings())
    return {
        name: quote.hourly
        for name, quote in priced.items()
        if quote.gpus and quote.in_stock is not False
    }


def _keys(defaults: BaseModel) -> dict[str, Key]:
    from qad_core.base.fields import choices
    from qad_core.base.trees import dotted_keys

    keys = {}
    for key in dotted_keys(type(defaults)):
        *sections, name = key.split(".")
        section: BaseModel = reduce(getattr, sections, defaults)
        field = type(section).model_fields[name]
        names = choices(field.rebuild_annotation())
        automatic = names == ["auto"]
        keys[key] = Key(
            default=section.model_dump(mode="json")[name],
            choices=names if names and not automatic else None,
            description=field.description or _from_its_type(field),
        )
    return keys


def _from_its_type(field: FieldInfo) -> str:
    """Describe a key that has no words of its own by the values that it takes."""
    return f"Takes {json.dumps(TypeAdapter(field.rebuild_annotation()).json_schema())}."
