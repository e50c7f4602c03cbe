"""The calibrations that come with qiskit-ibm-runtime, as its fake back ends."""

import warnings
from functools import cache
from types import ModuleType
from typing import Any

from qad_core.base.errors import lookup, require


def runtime() -> ModuleType:
    return require("qiskit_ibm_runtime", extra="qiskit", purpose="A quantum device")


@cache
def snapshots() -> dict[str, Any]:
    runtime()
    from qiskit_ibm_runtime.fake_provider import FakeProviderForBackendV2

    with warnings.catch_warnings(action="ignore"):
        backends = FakeProviderForBackendV2().backends()
    # The oldest have other gates than today's devices, and two hold no real device's errors.
    return {
        backend.name: backend
        for backend in backends
        if "sx" in backend.configuration().basis_gates
        and backend.name not in ("fake_fractional", "fake_nighthawk")
    }


def snapshot(name: str) -> Any:
    """Return a fake back end by its name, such as fake_manila, or by that of its class."""
    spelled = name.lower().removesuffix("v2").replace("_", "")
    by_class = (known for known in snapshots() if known.replace("_", "") == spelled)
    return lookup(snapshots(), next(by_class, name), "calibration")


def calibrated_on(backend: Any) -> str:
    return f"{backend.properties().last_update_date:%Y-%m-%d}"
