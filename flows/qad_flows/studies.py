"""A flow for each study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from prefect import Flow
from prefect.client.schemas.objects import State

from qad_core import experiments
from qad_core.runs.execution import Execution
from qad_core.runs.folders import check_writable
from qad_core.runs.study_summary import StudySummary
from qad_core.studies import STUDIES, find_study
from qad_flows.execution import carry_out
from qad_flows.forms import flow
from qad_flows.machines.devices import approved_executor

_OWN_FORMAT = {"eeg"}  # These studies cannot download their file, and know its columns.


def _study_flow(name: str) -> Flow:
    def study(
        preset: Literal["default", "reference"] = "default",
        data: str = "",
        label: str = "",
        spec: Mapping[str, Any] = {},
        out: str = "runs",
        folder: str = ".",
    ) -> State:
        """Run the study.

        Args:
            preset: `reference` follows the published protocol, and `default` corrects it.
            data: A file to study.
            label: With `data`, the column of your own table that marks anomalies or classes.
            spec: Any keys of the study's spec, such as {"seeds": 3}.
            out: The folder of runs.
            folder: Where relative paths start, on the machine that runs the flow.
        """

        def work(how: Execution) -> StudySummary:
            fields = {"data.path": data, "data.label": label}
            keys = {key: value for key, value in fields.items() if value} | dict(spec)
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
    required = ["data"] if name in _OWN_FORMAT else []
    made = flow(name=f"qad-study-{name}", description=f"{STUDIES[name]}.", required=required)(study)
    if name in _OWN_FORMAT:
        del made.parameters.properties["label"]
    return made


@flow(name="qad-study-benchmark", required=["data", "label"])
def benchmark(
    data: Sequence[str] = (),
    label: str = "",
    spec: Mapping[str, Any] = {},
    dask_address: str = "",
    out: str = "runs",
    folder: str = ".",
) -> State:
    """Run one comparison on many datasets, and get ranks, tests and one verdict.

    Args:
        data: Files, or folders of them. Each file is one dataset.
        label: The column that marks anomalies.
        spec: Any keys of a run's spec, such as {"seeds": 3}.
        dask_address: A Dask scheduler whose workers compare the methods.
        out: The folder of runs.
        folder: Where relative paths start, on the machine that runs the flow.
    """
    keys = {key: value for key, value in (("data.path", data), ("data.label", label)) if value}
    return carry_out(
        lambda how: experiments.study("benchmark", keys, spec, out=out, execution=how),
        folder,
        dask_address or None,
    )


_FIXED = {name: _study_flow(name) for name in STUDIES if name != "benchmark"}
globals().update(_FIXED)
FLOWS = (*_FIXED.values(), benchmark)
