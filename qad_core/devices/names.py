"""Device names: `fake_fez` is a stored calibration, and `ibm_fez` the device itself.

`ibm_fake_fez` takes every step that `ibm_fez` does, but ends on the runtime's local fake.
"""

LEAST_BUSY = "ibm_least_busy"


def is_paid(name: str | None) -> bool:
    """Say whether a device is reached only through a flow, after approval."""
    return (name or "").lower().startswith("ibm_")


def is_fake(name: str) -> bool:
    return name.lower().startswith("ibm_fake_")


def calibration_for(name: str) -> str:
    """Return the stored calibration that stands for a device."""
    if not is_paid(name):
        return name
    stem = "fez" if name.lower() == LEAST_BUSY else name.lower().removeprefix("ibm_")
    return f"fake_{stem.removeprefix('fake_')}"
