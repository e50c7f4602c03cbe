"""Tools that start, follow and stop work."""

import asyncio
from typing import Annotated, Any

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.tools import Tool
from pydantic import BaseModel, Field

from qad_core.base.errors import QadError, lookup
from qad_core.runs.questions import SweepQuestion
from qad_mcp import specs
from qad_mcp.results import Run, RunLine
from qad_mcp.tools.common import WAIT_SECONDS, Grid, Preset, RunId, Spec, Wait, tool
from qad_mcp.tools.waiting import WaitingTools

_CANCEL_SECONDS = 5

SearchId = Annotated[
    str | None,
    Field(
        min_length=1,
        max_length=100,
        description="Any name. Calls that share it are one search: they give validation results "
        "only, until confirm_search ends it.",
    ),
]
Questions = Annotated[
    list[SweepQuestion] | None,
    Field(description="To answer in place of the verdict. They share its 5% error."),
]
Machine = Annotated[
    str | None, Field(description="Work on this rented machine or host. By default, work here.")
]


class Runs(BaseModel):
    runs: list[RunLine]


class DatasetStatus(BaseModel):
    name: str
    ready: bool
    run_id: str | None = Field(default=None, description="For get_run, while the download goes on.")
    detail: str


class RunTools(WaitingTools):
    def declared(self) -> list[Tool]:
        return [
            tool(self.run_pipeline, "Run one comparison", open_world=True),
            tool(self.run_sweep, "Search a grid", open_world=True),
            tool(self.confirm_search, "Confirm a search", idempotent=True),
            tool(self.discover_circuit, "Search for a circuit", open_world=True),
            tool(self.get_run, "Read a run", read_only=True),
            tool(self.list_runs, "List runs", read_only=True),
            tool(self.cancel_run, "Stop a run", destructive=True, idempotent=True),
            tool(self.download_dataset, "Download a dataset", idempotent=True, open_world=True),
        ]

    async def run_pipeline(
        self,
        ctx: Context,
        preset: Preset = None,
        spec: Spec = None,
        machine: Machine = None,
        search_id: SearchId = None,
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> Run:
        """Compare one quantum kernel with classical detectors, and get the verdict. With no
        arguments it runs the demo. To try several settings and pick one, use a search_id or
        run_sweep: picking among plain runs is choosing on test rows. Work that outlasts
        wait_seconds goes on, under the run_id that is returned."""
        work = "run" if search_id is None else "sweep"
        return await self._run(ctx, work, preset, spec, None, {}, machine, search_id, wait_seconds)

    async def run_sweep(
        self,
        ctx: Context,
        preset: Preset = None,
        spec: Spec = None,
        grid: Grid = None,
        questions: Questions = None,
        machine: Machine = None,
        search_id: SearchId = None,
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> Run:
        """Try every combination in a grid on validation rows, with as many trials for the
        classical side. Then, unless there is a search_id, confirm each side's best once on
        untouched rows, and get the verdict or the questions' answers. Work that outlasts
        wait_seconds goes on, under the run_id that is returned."""
        if questions and (machine or search_id):
            raise QadError(
                "Questions are answered here, when a search ends: give the sweep a search_id, and "
                "confirm_search the questions."
            )
        asked = await asyncio.to_thread(specs.questions, self._jobs.workspace, questions)
        return await self._run(
            ctx, "sweep", preset, spec, grid, asked, machine, search_id, wait_seconds
        )

    async def confirm_search(
        self,
        ctx: Context,
        search_id: Annotated[str, Field(description="The one that its trials were given.")],
        questions: Questions = None,
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> Run:
        """End a search: measure each side's best trial once on untouched rows, and get the
        verdict. The search then takes no more trials, and asking again gives the same answer."""
        asked = await asyncio.to_thread(specs.questions, self._jobs.workspace, questions)
        return await self._outcome(ctx, await self._jobs.confirm(search_id, asked), wait_seconds)

    async def discover_circuit(
        self,
        ctx: Context,
        preset: Preset = None,
        spec: Annotated[
            dict[str, Any] | None,
            Field(
                description="data.* and seeds as in a run; search.seconds (60), .candidates, "
                ".qubits (6), .two_qubit_gates (12), .couplings (a device or pairs), .start (a "
                "list of circuits: OpenQASM 3 text, JSON records or workspace files)."
            ),
        ] = None,
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> Run:
        """Search for a circuit, and as hard for a classical kernel, then confirm them once on
        untouched rows. The winner is circuit.json in the folder. Follow it with get_run."""
        tree = await asyncio.to_thread(specs.of_discovery, self._jobs.workspace, preset, spec)
        job_id = await self._jobs.start("discover", {"spec": tree})
        return await self._own_outcome(ctx, job_id, wait_seconds)

    async def get_run(
        self,
        ctx: Context,
        run_id: RunId,
        wait_seconds: Wait = 0,
        offset: Annotated[int, Field(ge=0, description="How many of a sweep's cells to skip.")] = 0,
    ) -> Run:
        """Get a run's state and progress, or its results once it has completed."""
        return await self._wait(ctx, run_id, wait_seconds, offset)

    async def list_runs(self, limit: Annotated[int, Field(ge=1, le=100)] = 20) -> Runs:
        """List the workspace's runs and sweeps: those under way, then the newest."""
        return Runs(runs=await asyncio.to_thread(self._jobs.lines, limit))

    async def cancel_run(self, ctx: Context, run_id: RunId) -> Run:
        """Stop work that is queued or running. A sweep keeps its finished cells for the next call.
        A run that has ended is left as it is."""
        await self._jobs.cancel(run_id)
        return await self._wait(ctx, run_id, _CANCEL_SECONDS)

    async def download_dataset(
        self,
        ctx: Context,
        name: Annotated[str, Field(description="A dataset that list_options names.")],
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> DatasetStatus:
        """Download a public dataset into qad's cache, and check it. Then use its name as a preset,
        with no path. A run does this by itself when it has to."""
        if await asyncio.to_thread(_is_built_in, name):
            return DatasetStatus(
                name=name, ready=True, detail="It is built in, so needs no download."
            )
        job_id = await self._jobs.start("download", {"name": name})
        run = await self._outcome(ctx, job_id, wait_seconds)
        if run.state == "completed":
            return DatasetStatus(name=name, ready=True, detail="It is in the cache.")
        return DatasetStatus(name=name, ready=False, run_id=job_id, detail=run.detail or run.state)

    async def _run(
        self,
        ctx: Context,
        work: str,
        preset: str | None,
        spec: specs.Tree | None,
        grid: specs.Tree | None,
        questions: dict[str, Any],
        machine: str | None,
        search_id: str | None,
        seconds: float,
    ) -> Run:
        tree, axes = await asyncio.to_thread(
            specs.checked, self._jobs.workspace, preset, spec, grid
        )
        parameters: dict[str, Any] = {"spec": tree}
        if axes and work == "run":
            raise QadError(f"{preset} is a sweep, which run_sweep repeats.")
        if work == "sweep":
            parameters |= {"grid": axes, "search_id": search_id, **questions}
        job_id = await self._jobs.start(work, parameters, machine)
        return await self._own_outcome(ctx, job_id, seconds)


def _is_built_in(name: str) -> bool:
    from qad_core.data.datasets import DATASETS

    return not lookup(DATASETS, name, "dataset").remotes
