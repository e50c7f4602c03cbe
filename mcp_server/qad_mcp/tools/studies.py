"""The studies."""

import asyncio
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.tools import Tool
from pydantic import Field

from qad_core.studies import STUDIES
from qad_mcp import specs
from qad_mcp.results import Run
from qad_mcp.tools.common import WAIT_SECONDS, Wait, tool
from qad_mcp.tools.waiting import WaitingTools


class StudyTools(WaitingTools):
    def declared(self) -> list[Tool]:
        return [tool(self.run_study, "Run a study", open_world=True)]

    async def run_study(
        self,
        ctx: Context,
        name: Annotated[str, Field(description=f"One of {', '.join(STUDIES)}.")],
        preset: Annotated[
            Literal["default", "reference"],
            Field(description="reference follows the published protocol; default corrects it."),
        ] = "default",
        spec: Annotated[
            dict[str, Any] | None,
            Field(
                description="Changes to the preset; list_options with `study` has the keys. "
                "data.path is a file in the workspace; for benchmark, files or a folder."
            ),
        ] = None,
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> Run:
        """Run a fixed protocol, and get its main tables and a plain answer. Work that outlasts
        wait_seconds goes on, under the run_id that is returned."""
        tree = await asyncio.to_thread(specs.of_study, self._jobs.workspace, name, preset, spec)
        job_id = await self._jobs.start(f"study-{name}", {"spec": tree})
        return await self._own_outcome(ctx, job_id, wait_seconds)
