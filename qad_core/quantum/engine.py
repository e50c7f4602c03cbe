"""What the planner needs from a way of computing fidelities."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]  # (n_rows, n_features)
Block = NDArray[np.float64]

# With the engines' fixed scratch space, this keeps a job within its result plus 1 GB.
HOST_BYTES = 800 * 10**6


def free_host_bytes() -> int:
    import psutil

    return psutil.virtual_memory().available


class Cost(NamedTuple):
    """A cost model. Its constants come from `benchmarks/planner.py`."""

    row_seconds: float  # to embed one row
    pair_seconds: float  # for one fidelity
    call_seconds: float  # per block of rows, whatever its size
    row_bytes: float  # of one embedded row
    scratch_bytes: float = 0  # beyond the embedded rows
    compile_seconds: float = 0  # once per process
    most_rows: int = 2**40  # in one block


class Engine(ABC):
    """Embeds each row once, then computes fidelities between embedded rows."""

    method: str
    cost: Cost
    bond: int | None = None

    def working_bytes(self, wanted: float) -> float:
        """Return the memory for embedded rows and scratch, given that a job could use `wanted`."""
        return HOST_BYTES

    def fits(self, working_bytes: float, result_bytes: float) -> bool:
        """Say whether there is memory for a job. Small ones are not worth a look."""
        return (
            working_bytes + result_bytes < 1e9 or working_bytes + result_bytes <= free_host_bytes()
        )

    @abstractmethod
    def embed(self, rows: Rows) -> Any:
        """Turn (n_rows, n_features) into whatever `fill` takes."""

    @abstractmethod
    def fill(self, bras: Any, kets: Any, out: Block) -> None:
        """Write every fidelity into (n_bras, n_kets); exactly symmetric if `bras is kets`."""
