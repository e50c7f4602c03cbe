"""Choose the cheapest exact method for a circuit and a number of rows, or refuse the job."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from math import ceil, inf

from qad_core.base.errors import QadError, lookup
from qad_core.quantum.backends import (
    BACKENDS,
    KERNELS,
    METHODS,
    PRECISIONS,
    candidates,
    cuda_start_seconds,
)
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Engine, free_host_bytes

__all__ = ["BACKENDS", "KERNELS", "PRECISIONS", "KernelPlan", "block_rows", "options", "plan"]

MAX_SECONDS = 24 * 3600

MANY_USES = 200
"""A run computes many Grams with one circuit, and they share the time of compiling it."""

# The least that finding a circuit's MPS and compiling it take.
_MPS_START_SECONDS = 0.01


@dataclass(frozen=True)
class KernelPlan:
    """How the Grams of a circuit will be computed, and what that should cost."""

    circuit: Circuit
    method: str  # "statevector" or "mps"
    device: str  # "cpu", "cuda" or a PennyLane device
    variant: str  # the engine's name in `backends`
    precision: str
    bond: int | None  # of the exact MPS, if that is the method
    seconds: float
    working_bytes: float  # on the device
    result_bytes: int
    kernel: str = "fidelity"

    @property
    def peak_bytes(self) -> int:
        return int(self.working_bytes + self.result_bytes)

    @property
    def engine(self) -> Engine:
        engines = candidates(self.circuit, self.device, self.method, self.precision, self.kernel)
        return engines[self.variant]


def plan(
    circuit: Circuit,
    n_train: int,
    n_query: int,
    backend: str = "auto",
    precision: str = "float64",
    *,
    train_gram: bool = True,
    kernel: str = "fidelity",
    uses: int = MANY_USES,
) -> KernelPlan:
    """Plan an (n_query, n_train) block and, if `train_gram`, the (n_train, n_train) Gram.

    `uses` is the number of such jobs among which the time of compiling is shared.
    """
    device, methods = lookup(BACKENDS, backend, "back end")
    lookup(PRECISIONS, precision, "precision")
    lookup(KERNELS, kernel, "kernel")
    options_on = partial(
        options,
        circuit,
        n_train,
        n_query,
        precision=precision,
        train_gram=train_gram,
        kernel=kernel,
    )

    def rank(option: KernelPlan) -> float:
        return option.seconds + option.engine.cost.compile_seconds / uses

    def cheapest_that_fits(listed: list[KernelPlan]) -> KernelPlan | None:
        ranked = sorted(listed, key=rank)
        return next((o for o in ranked if o.engine.fits(o.working_bytes, o.result_bytes)), None)

    considered = options_on(device, methods[:1])
    if uses * min((o.seconds for o in considered), default=inf) > _MPS_START_SECONDS:
        considered += options_on(device, methods[1:])
    best = cheapest_that_fits(considered)
    if backend == "auto":
        to_beat = rank(best) if best else inf
        start_seconds = cuda_start_seconds(worth=to_beat)
        on_card = None if start_seconds is None else cheapest_that_fits(options_on("cuda"))
        if on_card and rank(on_card) + (start_seconds or 0) < to_beat:
            best = on_card
    if best is None or best.seconds > MAX_SECONDS:
        nearest = best or min(considered, key=rank)
        raise QadError(_refusal(nearest, n_train, n_query, backend, too_large=best is None))
    return best


def options(
    circuit: Circuit,
    n_train: int,
    n_query: int,
    device: str,
    methods: Iterable[str] = METHODS,
    precision: str = "float64",
    train_gram: bool = True,
    kernel: str = "fidelity",
) -> list[KernelPlan]:
    """Estimate the job on each engine of a device, whether or not it fits."""
    result_bytes = 8 * n_train * (n_query + train_gram * n_train)
    return [
        KernelPlan(
            *(circuit, method, device, variant, precision, engine.bond),
            *estimate(engine, n_train, n_query, train_gram),
            result_bytes,
            kernel,
        )
        for method in methods
        for variant, engine in candidates(circuit, device, method, precision, kernel).items()
    ]


def block_rows(engine: Engine, n_held: int, n_streamed: int) -> tuple[int, int]:
    """Return how many rows to hold embedded at once, and how many to pass by them at a time."""
    cost = engine.cost
    wanted = cost.scratch_bytes + 2 * (n_held + n_streamed) * cost.row_bytes
    room = max(2, int((engine.working_bytes(wanted) - cost.scratch_bytes) / cost.row_bytes))
    # Streamed rows are embedded again for each held block, so held rows get most of the room.
    held = max(1, min(n_held, room - max(1, room // 5), cost.most_rows))
    held = ceil(n_held / ceil(n_held / held)) if n_held else held
    # A modest streamed block stays in cache, and reuses memory that is already mapped.
    modest = max(1024, int(16e6 / cost.row_bytes))
    return held, max(1, min(n_streamed, room - held, cost.most_rows, modest))


def estimate(engine: Engine, n_train: int, n_query: int, train_gram: bool) -> tuple[float, float]:
    """Return the seconds and the working bytes of a job."""
    cost = engine.cost
    held, streamed = block_rows(engine, n_train, n_query + train_gram * n_train)
    n_blocks = ceil(n_train / held)
    n_streamed = n_blocks * n_query + train_gram * n_train * (n_blocks - 1) / 2
    n_pairs = n_train * (n_query + train_gram * n_train / 2)
    seconds = (
        cost.row_seconds * (n_train + n_streamed)
        + cost.pair_seconds * n_pairs
        + cost.call_seconds * (n_blocks + ceil(n_streamed / streamed))
    )
    return seconds, cost.scratch_bytes + cost.row_bytes * (held + min(streamed, n_streamed))


def _refusal(best: KernelPlan, n_train: int, n_query: int, backend: str, too_large: bool) -> str:
    way = "statevectors" if best.bond is None else f"an MPS of bond dimension {best.bond:.3g}"
    limit = (
        f"more memory than is free ({free_host_bytes() / 1e9:.0f} GB on the host)"
        if too_large
        else f"more than the limit of {MAX_SECONDS // 3600} hours"
    )
    return (
        f"The exact kernel of this {best.circuit.n_qubits}-qubit circuit for {n_train:,} training "
        f"and {n_query:,} other rows needs about {best.peak_bytes / 1e9:.3g} GB and "
        f"{best.seconds / 3600:.2g} hours with {way}: {limit}. Use fewer qubits, rows or reps, or "
        f"`linear` entanglement{'' if backend == 'auto' else ', or back end `auto`'}."
    )
