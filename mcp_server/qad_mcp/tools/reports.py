"""The report."""

from hashlib import sha256
from typing import Annotated

from mcp.server.mcpserver.tools import Tool
from pydantic import BaseModel, Field

from qad_mcp.jobs import Jobs
from qad_mcp.tools.common import RunId, tool


class Report(BaseModel):
    path: str = Field(description="One HTML file, for a person to open.")
    uri: str | None = Field(description="The page as a resource; null for several runs.")
    bytes: int


class ReportTools:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def declared(self) -> list[Tool]:
        return [tool(self.generate_report, "Write a report", idempotent=True)]

    def generate_report(
        self,
        run_id: RunId,
        compare_with: Annotated[
            list[str] | None, Field(description="Other runs' ids, to set side by side with it.")
        ] = None,
    ) -> Report:
        """Write the HTML report of a completed run or sweep from its saved results, and get its
        path. The page is for a person; get_run gives its main figures."""
        from qad_core.report.page import write_page, write_report

        run_ids = [run_id, *(compare_with or ())]
        folders = list(dict.fromkeys(self._jobs.saved(each).folder for each in run_ids))
        if len(folders) == 1:
            path, uri = write_report(folders[0]), f"qad://runs/{folders[0].name}/report"
        else:
            name = f"compare-{sha256(str(folders).encode()).hexdigest()[:8]}.html"
            path, uri = write_page(folders, self._jobs.workspace.runs / name), None
        return Report(path=str(path), uri=uri, bytes=path.stat().st_size)
