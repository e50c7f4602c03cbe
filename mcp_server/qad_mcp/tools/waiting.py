"""How a tool waits for the work that it started."""

import asyncio

from anyio import CancelScope
from mcp.server.mcpserver import Context

from qad_core.base.errors import QadError
from qad_mcp.jobs import Jobs
from qad_mcp.results import Run


class WaitingTools:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    async def _own_outcome(self, ctx: Context, job_id: str, seconds: float) -> Run:
        """Wait for work that only this call knows of."""
        try:
            return await self._outcome(ctx, job_id, seconds)
        except asyncio.CancelledError:  # The client has given up, and never learnt the id.
            with CancelScope(shield=True):
                await self._jobs.abandon(job_id)
            raise

    async def _outcome(self, ctx: Context, job_id: str, seconds: float) -> Run:
        run = await self._wait(ctx, job_id, seconds)
        if run.state == "failed":
            raise QadError(run.detail)
        return run

    async def _wait(self, ctx: Context, run_id: str, seconds: float, offset: int = 0) -> Run:
        return await self._jobs.wait(run_id, seconds, lambda x: ctx.report_progress(x, 1), offset)
