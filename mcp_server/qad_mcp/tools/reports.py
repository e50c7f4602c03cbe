"""The report."""

from mcp.server.mcpserver.tools import Tool
from pydantic import BaseModel, Field

from qad_mcp.jobs import Jobs
from qad_mcp.tools.common import RunId, tool


class Report(BaseModel):
    path: str = Field(description="One HTML file, for a person to open.")
    uri: str | None = Field(description="The same page as a resource.")
    bytes: int


class ReportTools:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def declared(self) -> list[Tool]:
        return [tool(self.generate_report, "Write a report", idempotent=True)]

    def generate_report(self, run_id: RunId) -> Report:
        """Write the HTML report of a completed run or sweep from its saved results, and get its
        path. The page is for a person; get_run gives its main figures."""
        from qad_core.report.page import write_report

        folder = self._jobs.saved(run_id).folder
        path = write_report(folder)
        uri = f"qad://runs/{folder.name}/report"
        return Report(path=str(path), uri=uri, bytes=path.stat().st_size)
