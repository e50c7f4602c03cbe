"""A run in plain words, for a terminal and for the report alike."""

from qad_core.runs.summary import Simulation

# By the start of a method's or a kernel's name; the first that fits counts.
FAMILIES = {
    "quantum:": "Quantum kernel",
    "twin:product": "No entanglers",
    "twin:": "RBF twin",
    "raw:": "Classical, raw columns",
    "": "Classical, encoded rows",
}


def family_title(method: str) -> str:
    return next(title for prefix, title in FAMILIES.items() if method.startswith(prefix))


def cost_sentence(cost: Simulation) -> str:
    how = f"matrix product states of bond {cost.bond}" if cost.method == "mps" else "statevectors"
    return (
        f"Simulating the circuit exactly took {duration(cost.seconds)} for "
        f"{cost.kernel_values:,} kernel values ({how}, {cost.precision}, {cost.device}), so it "
        "shows no computational advantage, whoever wins."
    )


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return "under 1 ms"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
