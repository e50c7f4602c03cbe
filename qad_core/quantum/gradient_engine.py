"""What training needs from a way of differentiating a Gram matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from qad_core.base.arrays import Floats
from qad_core.quantum.engine import Block, Rows

Pullback = Callable[[Floats], Floats]
"""Takes a loss's slopes by a result, and returns its (n_rows, n_features) slopes by the rows."""


class GradientCost(NamedTuple):
    """Of one Gram with its gradient. The constants come from `benchmarks/kernel_training.py`."""

    seconds: float
    bytes: float
    compile_seconds: float = 0.0  # once per process


class GradientEngine(ABC):
    """Works on a circuit without weights: `Circuit.weights_as_features` makes one."""

    method: str

    @abstractmethod
    def cost(self, n_rows: int) -> GradientCost: ...

    @abstractmethod
    def __call__(self, rows: Rows) -> tuple[Block, Pullback]:
        """Return the rows' Gram, and its pullback for symmetric slopes with a zero diagonal."""
