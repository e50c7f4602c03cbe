"""How any flow gets an executor for a paid quantum device: through the gate, and no other way."""

from collections.abc import Callable

from prefect import get_run_logger
from prefect.runtime import flow_run

from qad_core.base.errors import QadError
from qad_core.devices.names import is_paid
from qad_core.devices.tasks import Executor, Rehearsal


def approved_executor(
    device: str | None, rehearse: Callable[[Executor], object]
) -> Executor | None:
    """Measure all that a piece of work asks of `device`, and return what answers it from then on.

    `rehearse` does the work with a fake executor, and must neither save nor cache its results. One
    request then covers all its circuits, and the flow suspends here until that has an answer.
    A device that is not paid for takes no executor.
    """
    if device is None or not is_paid(device):
        return None
    from qad_flows.machines import gate
    from qad_infra import approvals
    from qad_infra.devices.jobs import DeviceWork

    def end(outcome: str, detail: str) -> None:
        if (asked := approvals.of_flow_run(str(flow_run.id))) and not asked.announced:
            asked = approvals.refuse(asked.id, detail)
            gate.conclude(asked, outcome if asked.state == "used" else asked.state, detail)

    logger = get_run_logger()
    try:
        rehearse(rehearsal := Rehearsal())
        if not rehearsal.tasks:
            raise QadError(f"This work has nothing to measure on {device}.")
        work = DeviceWork(device, rehearsal.tasks, logger.info)
        if approval := gate.answered(work.ask):
            if (approval := work.use(approval.id)).state != "used":
                raise QadError(gate.turned_down(approval))
        else:
            logger.info("All of this was paid for earlier, so nothing is asked or sent.")
        executor = work.collect()
    except QadError as error:
        end("failed", str(error))
        raise
    end("collected", f"The results of {executor.name} are stored.")
    return executor
