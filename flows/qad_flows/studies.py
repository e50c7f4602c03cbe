"""A flow for each study."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from prefect import Flow, flow
from prefect.client.schemas.objects import State

from qad_core import experiments
from qad_core.runs.execution import Execution
from qad_core.runs.folders import check_writable
from qad_core.runs.study_summary import StudySummary
from qad_core.studies import STUDIES, find_study
from qad_flows.execution import carry_out
from qad_flows.machines.devices import approved_executor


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
            keys = ({"data.path": data} if data else {}) | dict(spec)
            definition = find_study(name)
            checked = definition.load(preset, keys)
            check_writable(Path(out))  # before anyone pays for results
            executor = approved_executor(
                getattr(checked, "device", None),
                lambda stand_in: definition.compute(checked, Execution(executor=stand_in)),
            )
            how = replace(how, executor=executor)
            return experiments.study(name, preset, keys, out=out, execution=how)

        return carry_out(work, folder)

    # A deployment finds its flow again by this name, among the module's.
    study.__name__ = study.__qualname__ = name
    return flow(name=f"qad-study-{name}", description=f"{STUDIES[name]}.")(study)


FLOWS = tuple(map(_study_flow, STUDIES))
globals().update(zip(STUDIES, FLOWS, strict=True))
