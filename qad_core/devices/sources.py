"""The source of overlaps that a spec's `quantum.device` names."""

from qad_core.base.errors import QadError
from qad_core.devices.cost import DeviceTime, device_time
from qad_core.devices.names import calibration_for, is_paid
from qad_core.noise.simulators import NoiseSimulator


def device_source(name: str, circuits: int, shots: int | None) -> NoiseSimulator:
    """Return a calibration. A paid device is refused, with the time that these circuits take."""
    if is_paid(name):
        raise needs_approval(name, device_time(circuits, shots or 1024))
    from qad_core.devices.calibration import Calibration

    return Calibration(name)


def needs_approval(name: str, estimate: DeviceTime) -> QadError:
    return QadError(
        f"This takes {estimate} on {name}, which only a person can approve. So it runs only as "
        "one run or study through `qad up`: not directly, in a sweep or on another machine. A "
        f"stored calibration, such as {calibration_for(name)}, is free."
    )
