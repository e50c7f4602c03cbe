"""`--on`: a run or a sweep on another machine, which is rented first if a flavour is named."""

import sys
from contextlib import suppress
from pathlib import Path

from qad_app.launching import interruptible
from qad_app.terminal.parts import late_progress
from qad_core.base.errors import QadError
from qad_core.runs.presets import Tree
from qad_core.runs.store import SavedRun
from qad_core.sweeps.grid import Grid
from qad_flows.machines import service
from qad_infra import approvals, leases, machines
from qad_infra.costs import estimate_locally
from qad_infra.remote.job import prepare
from qad_infra.remote.runner import Watcher, run_job
from qad_infra.settings import load_settings


def run_on(where: str, hours: str | None, tree: Tree, grid: Grid | None, out: Path) -> SavedRun:
    existing = machines.is_known(where)
    if existing and hours is not None:
        raise QadError(f"--hours is for renting a flavour, and {where} is a machine already.")
    if not existing and load_settings().hyperstack_api_key is None:
        hosts = ", ".join(load_settings().hosts) or "none"
        raise QadError(
            f"{where!r} is not one of the hosts in QAD_HOSTS ({hosts}), and renting a flavour "
            "takes QAD_HYPERSTACK_API_KEY."
        )
    job = prepare(tree, grid, out.absolute())
    name = where if existing else _rent(where, hours or "1", estimate_locally(tree, grid).advice)
    try:
        with interruptible():
            if (machine := machines.wait_active(name, float("inf"))).state != "active":
                raise QadError(f"{machine.name} is not active: {machine.state}. {machine.detail}")
            with late_progress(f"Running on {machine.name}") as progress:
                return run_job(name, job, Watcher(say=_say, progress=progress))
    finally:
        if not existing:  # Nobody is left to use the machine.
            stopped = "The command that asked for it has stopped."
            with suppress(QadError):
                leases.withdraw(approvals.id_in(name), stopped)
            with suppress(QadError):  # Without waiting for the reaper.
                leases.delete_if_unused(name, stopped)
        with suppress(QadError):  # There is no lease for the user's own host.
            _say(leases.read(name).describe())


def _rent(flavor: str, hours: str, advice: str) -> str:
    request = service.provision_vm(flavor, hours, advice, delete_after_run=True)
    _say(f"{advice}\n{request.question}\n{request.next_step}")
    return request.machine


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
