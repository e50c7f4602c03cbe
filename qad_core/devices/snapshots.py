"""The calibrations that come with qiskit-ibm-runtime, as its fake back ends."""

import warnings
from functools import cache
from math import inf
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


def decay_times(target: Any, qubit: int) -> tuple[float, float]:
    """Return T1 and T2 in seconds; one that was not measured is infinite, as in Qiskit Aer."""
    properties = target.qubit_properties[qubit]
    return properties.t1 or inf, properties.t2 or inf


def calibrated_on(backend: Any) -> str:
    return f"{backend.properties().last_update_date:%Y-%m-%d}"
