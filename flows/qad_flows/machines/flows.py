"""The machine flows. Their signatures and docstrings are the forms in the Prefect UI.

A resumed or retried flow run starts from the top. It acts on the request in the ledger, so
changing its parameters after the question was asked changes nothing.
"""

from collections.abc import Callable, Mapping
from contextlib import chdir
from typing import Any

from prefect import get_run_logger
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from qad_flows.artifacts import ProgressArtifact
from qad_flows.execution import completed
from qad_flows.forms import flow
from qad_flows.machines import gate, service
from qad_infra import approvals, leases
from qad_infra.records import Approval
from qad_infra.remote.setup import bring_up


@flow(name="qad-provision")
def provision(
    flavor: str, hours: float = 1, purpose: str = "", delete_after_run: bool = False
) -> State:
    """Rent a GPU machine, once a person has approved its price.

    Args:
        flavor: One that `qad vm prices` lists, such as n3-A100x1.
        hours: The lease. The machine is deleted when it ends.
        purpose: Shown to the person who approves.
        delete_after_run: Delete it as soon as the results of one run or sweep are home.
    """

    def ask(flow_run_id: str) -> Approval:
        quote = approvals.check_provision(flavor, hours)
        return approvals.ask_provision(flow_run_id, quote, purpose, delete_after_run)

    return _behind_gate(ask)


@flow(name="qad-teardown")
def teardown(machine: str, purpose: str = "") -> State:
    """Delete a rented machine and its data before its lease ends, once a person has approved.

    Args:
        machine: One that `qad vm` lists.
        purpose: Shown to the person who approves.
    """
    return _behind_gate(
        lambda run_id: approvals.ask_teardown(run_id, approvals.check_teardown(machine), purpose)
    )


@flow(name="qad-on-machine")
def on_machine(
    machine: str,
    preset: str = "demo",
    spec: Mapping[str, Any] = {},
    grid: Mapping[str, list[Any]] = {},
    search_id: str = "",
    out: str = "runs",
    folder: str = ".",
    sweep: bool = False,
) -> State:
    """Run a comparison or a sweep on another machine, and bring its folder home.

    Args:
        machine: One that `qad vm` lists.
        preset: The dataset, with sizes that fit it.
        spec: Keys of the spec, such as {"quantum.qubits": 24}.
        grid: Values to try, such as {"quantum.reps": [1, 2]}. With none it is one run.
        search_id: Add the cells to this search, and confirm nothing yet.
        out: The folder of runs.
        folder: Where relative paths start, on the machine that runs the flow.
        sweep: Make it a sweep even without a grid.
    """
    from qad_core.runs.presets import spec_tree
    from qad_infra.remote.runner import Watcher

    watcher = Watcher(say=get_run_logger().info, progress=ProgressArtifact())
    try:
        with chdir(folder):
            saved = service.run_on_machine(
                machine,
                spec_tree(preset, spec),
                dict(grid) if grid or sweep else None,
                out=out,
                search_id=search_id or None,
                flow_run_id=flow_run.id,
                watcher=watcher,
            )
    except OSError as error:
        return Failed(message=str(error))
    return completed(saved.any_summary())


FLOWS = (provision, teardown, on_machine)


def _behind_gate(ask: Callable[[str], Approval]) -> State:
    approval = leases.carry_out(gate.answered(ask).id)
    outcome, detail = _outcome(approval)
    gate.conclude(approval, outcome, detail)
    went_well = outcome == ("active" if approval.action == "provision" else "deleted")
    return (Completed if went_well else Failed)(name=outcome.capitalize(), message=detail)


def _outcome(approval: Approval) -> tuple[str, str]:
    if approval.state != "used":
        return approval.state, gate.turned_down(approval)
    if approval.action == "teardown":
        lease = leases.read(approval.machine)
        return "deleted" if lease.state == "closed" else "deleting", lease.describe()
    lease = bring_up(approval.machine, get_run_logger().info)
    return (
        "active" if lease.setup == "done" or lease.state == "running" else "failed",
        lease.describe(),
    )
