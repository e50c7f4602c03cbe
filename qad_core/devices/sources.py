"""The source of overlaps that a spec's `quantum.device` names."""

from qad_core.base.errors import QadError
from qad_core.devices.cost import DeviceTime, device_time, gram_circuits
from qad_core.devices.names import calibration_for, is_paid
from qad_core.noise.source import OverlapSource
from qad_core.quantum.circuit import Circuit


def device_source(
    name: str,
    circuit: Circuit,
    n_train: int,
    n_query: int,
    workload: tuple[int, int] | None = None,
) -> OverlapSource:
    """Return a calibration that can run this job. `workload` is its circuits, and their shots."""
    if is_paid(name):
        raise needs_approval(
            name, device_time(*(workload or (gram_circuits(n_train, n_query), 1024)))
        )
    from qad_core.devices.calibration import Calibration

    calibration = Calibration(name)
    calibration.check_fits(circuit, n_train, n_query)
    return calibration


def needs_approval(name: str, estimate: DeviceTime) -> QadError:
    return QadError(
        f"This takes {estimate} on {name}, which only a person can approve. So it runs only as "
        "one run or study through `qad up`: not directly, in a sweep or on another machine. A "
        f"stored calibration, such as {calibration_for(name)}, is free."
    )
