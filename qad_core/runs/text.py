"""A run in plain words, for a terminal and for the report alike."""

from collections.abc import Mapping
from typing import Any

from qad_core.base.text import count, duration, percent
from qad_core.runs.summary import Measured, Simulation

# By the start of a method's or a kernel's name; the first that fits counts.
FAMILIES = {
    "quantum:": "Quantum kernel",
    "twin:product": "No entanglers",
    "twin:rbf": "RBF twin",
    "raw:": "Classical, raw columns",
    "": "Classical, encoded rows",
}
_REPAIRS = {"clip": "clipped", "shift": "shifted", "flip": "flipped"}
_RATES = {
    "error": "one-qubit gates",
    "two_qubit": "two-qubit gates",
    "readout": "readout",
    "damping": "damping",
    "dephasing": "dephasing",
    "idle": "idle qubits",
}


def family_title(method: str) -> str:
    return next(title for prefix, title in FAMILIES.items() if method.startswith(prefix))


def cost_sentence(cost: Simulation) -> str:
    return " ".join(cost_paragraphs(cost))


def cost_paragraphs(cost: Simulation) -> list[str]:
    """Say how the kernel was measured, if it was, and what the exact kernel cost."""
    how = f"matrix product states of bond {cost.bond}" if cost.method == "mps" else "statevectors"
    kind = "projected " * (cost.kernel == "projected")
    exact = (
        f"Simulating the circuit exactly took {duration(cost.seconds)} for "
        f"{cost.kernel_values:,} {kind}kernel values ({how}, {cost.precision}, {cost.device}), so "
        "it shows no computational advantage, whoever wins."
    )
    return [_measurement(cost, cost.measured), exact] if cost.measured else [exact]


def _measurement(cost: Simulation, done: Measured) -> str:
    """Say what noise the kernel met, the shots spent on it, and how far it is from exact."""
    rates = ", ".join(f"{_RATES[key]} {percent(rate)}" for key, rate in done.noise.items())
    where = {
        "shots": "simulated without noise",
        "rates": f"simulated with noise ({rates})",
        "calibration": f"simulated with the calibration {done.device}",
        "device": f"measured on {done.device}",
    }[done.source]
    spent = "with unlimited shots"
    if done.shots and done.device_seconds:
        each = "expectation" if cost.kernel == "projected" else "kernel value"
        spent = (
            f"at {count(done.shots, 'shot')} per {each}: {done.total_shots:,} shots of "
            f"{done.circuits:,} circuits, which take about "
            f"{duration(done.device_seconds)} on a device"
        )
    error = f"Its relative error is {done.raw_error:.1%}"
    if steps := _steps(done.mitigation):
        error += f" as measured, and {done.error:.1%} after mitigation ({', '.join(steps)})"
    twin = "is exact" if done.source == "device" else "was treated the same"
    return (
        f"The quantum kernel was {where}, {spent}. {error}. The twin without entanglers {twin}; "
        "classical methods have no noise."
    )


def _steps(how: Mapping[str, Any]) -> list[str]:
    scales = " and ".join(map(str, how["scales"]))
    steps = {
        "zne": f"{how['zne']} extrapolation from noise scales {scales}",
        "diagonal": f"correction by {'the mean' if how['diagonal'] == 'mean' else 'each'} k(x, x)",
        "repair": f"negative eigenvalues {_REPAIRS.get(how['repair'])}",
    }
    flips = [f"{count(most, 'bit flip')} tolerated"] if (most := how.get("bit_flips")) else []
    return flips + [text for key, text in steps.items() if how[key] != "none"]
