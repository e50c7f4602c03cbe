"""A flow for each study."""

from collections.abc import Mapping
from typing import Any, Literal

from prefect import Flow, flow
from prefect.client.schemas.objects import State

from qad_core.studies import STUDIES, running
from qad_core.studies.study import Context
from qad_core.studies.summary import StudySummary
from qad_core.sweeps.search import Execution
from qad_flows.execution import carry_out


def _study_flow(name: str) -> Flow:
    def study(
        preset: Literal["default", "reference"] = "default",
        data: str = "",
        spec: Mapping[str, Any] = {},
        out: str = "runs",
        folder: str = ".",
    ) -> State:
        """Run the study.

        Args:
            preset: `reference` follows the published protocol, and `default` corrects it.
            data: A file to study.
            spec: Any keys of the study's spec, such as {"seeds": 3}.
            out: The folder of runs.
            folder: Where relative paths start, on the machine that runs the flow.
        """

        def work(how: Execution) -> StudySummary:
            assert how.stages and how.progress
            context = Context(how.stages, how.progress, how.flow_run_id)
            keys = ({"data.path": data} if data else {}) | dict(spec)
            return running.study(name, preset, keys, out=out, context=context)

        return carry_out(work, folder)

    # A deployment finds its flow again by this name, among the module's.
    study.__name__ = study.__qualname__ = name
    return flow(name=f"qad-study-{name}", description=f"{STUDIES[name]}.")(study)


FLOWS = tuple(map(_study_flow, STUDIES))
globals().update(zip(STUDIES, FLOWS, strict=True))
