"""Choose between density matrices and chains for a noisy job, or refuse it. Both are exact."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import NamedTuple, Protocol, TypeVar

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.base.text import duration
from qad_core.noise import density
from qad_core.noise.chains import engines
from qad_core.noise.chains.pauli_chain import HOPELESS_BOND
from qad_core.noise.channels import NoisyCircuit, NoisyOverlap
from qad_core.noise.source import n_pairs
from qad_core.quantum.engine import free_host_bytes
from qad_core.quantum.planner import MAX_SECONDS, estimate

Option = TypeVar("Option")

# Compiling counts for this share of its time: a run computes a Gram for each seed and scale.
_COMPILE_SHARE = 1 / 3
# Density matrices that take no longer than planning a chain does, per qubit, are not compared.
_PLANNING_SECONDS = 4e-3


class OverlapEngine(Protocol):
    def overlaps(self, train: Floats, query: Floats) -> Floats:
        """Return each pair's chance of a match, in the order of `OverlapRequest.pairs`."""

    def self_overlaps(self, rows: Floats) -> Floats:
        """Return (bit_flips + 1, n_rows): each row's k(x, x), tolerating 0, 1, … ones."""


class NoisyCost(NamedTuple):
    peak_bytes: float
    seconds: float
    bond: int | None  # of the chains; None for density matrices
    compile_seconds: float = 0.0

    def total_seconds(self, repeats: int) -> float:
        return repeats * self.seconds + self.compile_seconds


def plan_overlaps(
    overlap: NoisyOverlap, n_train: int, n_query: int, bit_flips: int = 0
) -> tuple[OverlapEngine, NoisyCost]:
    options: dict[OverlapEngine, NoisyCost] = {}
    matrices = density.DensityMatrices(overlap, bit_flips)
    if matrices.width <= density.MAX_CONNECTED:
        options[matrices] = NoisyCost(*matrices.cost(n_train, n_query), None)
    pairs = n_pairs(n_train, n_query)
    if _chain_could_win(options, overlap.prepare) and (
        engines.least_seconds(overlap, bit_flips, pairs) < _to_beat(options)
    ):
        for engine in engines.chain_engines(overlap, bit_flips):
            seconds, peak = estimate(engine, n_train, n_query, train_gram=True)
            seconds += engine.self_seconds * (n_train + n_query)
            options[engine] = NoisyCost(peak, seconds, engine.bond, engine.cost.compile_seconds)
    job = f"{n_train:,} training and {n_query:,} other rows"
    return _cheapest(options, overlap.prepare.n_qubits, job)


def plan_pauli_values(
    prepare: NoisyCircuit, n_rows: int
) -> tuple[Callable[[Floats, Sequence[str]], Floats], NoisyCost]:
    """The function gives (n_rows, n_words) expectations; letter i of a word acts on wire i."""
    options: dict[Callable[[Floats, Sequence[str]], Floats], NoisyCost] = {}
    if (width := density.width(prepare)) <= density.MAX_CONNECTED:
        cost = density.cost(prepare, width, 1, n_rows)
        options[partial(density.pauli_values, prepare)] = NoisyCost(*cost, None)
    if _chain_could_win(options, prepare):
        chain = engines.StateChain(prepare)
        options[chain.pauli_values] = NoisyCost(*chain.cost(n_rows), chain.bond)
    return _cheapest(options, prepare.n_qubits, f"{n_rows:,} rows")


def _chain_could_win(options: dict[Option, NoisyCost], prepare: NoisyCircuit) -> bool:
    return _to_beat(options) > _PLANNING_SECONDS * min(prepare.n_qubits, density.MAX_CONNECTED)


def _to_beat(options: dict[Option, NoisyCost]) -> float:
    return min((cost.seconds for cost in options.values() if _fits(cost)), default=inf)


def _fits(cost: NoisyCost) -> bool:
    in_memory = cost.peak_bytes < 1e9 or cost.peak_bytes <= free_host_bytes()
    return in_memory and cost.seconds <= MAX_SECONDS and (cost.bond or 0) <= HOPELESS_BOND


def _cheapest(
    options: dict[Option, NoisyCost], n_qubits: int, job: str
) -> tuple[Option, NoisyCost]:
    def rank(option: Option) -> tuple[bool, float]:
        cost = options[option]
        return not _fits(cost), cost.seconds + _COMPILE_SHARE * cost.compile_seconds

    cost = options[best := min(options, key=rank)]
    if _fits(cost):
        return best, cost
    bound = "at least" if (cost.bond or 0) > HOPELESS_BOND else "about"
    way = "density matrices" if cost.bond is None else f"chains of bond dimension {cost.bond:,}"
    raise QadError(
        f"Noise on this {n_qubits}-qubit circuit for {job} needs {bound} "
        f"{cost.peak_bytes / 1e9:,.1f} GB and {duration(cost.seconds)} with {way}; "
        f"{free_host_bytes() / 1e9:.0f} GB are free, and the limit is {MAX_SECONDS // 3600} hours. "
        "Set quantum.entanglement to `brick` or `linear`, or use fewer reps, qubits or rows, or "
        "`quantum.shots` without noise."
    )
