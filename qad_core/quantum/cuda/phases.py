"""A diagonal layer in one pass over the states.

Split an amplitude's index into high, middle and low bits. No term of the layer touches more than
two of the groups, so its phase is the product of three tables, each far smaller than a state.
"""

from collections.abc import Sequence

import numpy as np
import torch
import triton
import triton.language as tl

from qad_core.quantum.simplify import Operation


class PhaseLayer:
    def __init__(
        self, operations: Sequence[Operation], groups: Sequence[range], device: torch.device
    ) -> None:
        """`groups` holds the wires of the high, middle and low bits."""
        n = sum(map(len, groups))
        # From the angles of the factors' cells to a lower triangular Q with phase(x) = xᵀQx.
        weights = np.zeros((len(operations), 4, n, n))
        for cells, (_, (p, q), _) in zip(weights, operations, strict=True):
            cells[:, p, p] += (-1, 0, 1, 0)
            cells[:, q, q] += (-1, 1, 0, 0)
            cells[:, max(p, q), min(p, q)] += (1, -1, -1, 1)
        self._weights = torch.tensor(weights.reshape(-1, n * n), device=device)
        self._factors = torch.tensor([operation.factor for operation in operations], device=device)
        indices = [np.arange(1 << len(group)) << group.start for group in groups]
        self._bits = [
            torch.tensor(index[:, None] >> np.arange(n) & 1, device=device).double()
            for index in indices
        ]

    def tables(self, values: torch.Tensor) -> list[torch.Tensor]:
        """Return the (high, middle), (middle, low) and (high, low) tables of each row."""
        n = self._bits[0].shape[1]
        forms = (values[:, self._factors].angle().flatten(1) @ self._weights).view(-1, n, n)
        high, middle, low = (bits @ forms for bits in self._bits)
        own = [
            (half * bits).sum(2, keepdim=True)
            for half, bits in zip((high, middle, low), self._bits, strict=True)
        ]
        angles = (
            high @ self._bits[1].T + own[0],
            middle @ self._bits[2].T + own[1],
            high @ self._bits[2].T + own[2].mT,
        )
        if not values.is_complex():
            return [angle.cos() for angle in angles]
        return [torch.polar(angle.new_ones(()), angle) for angle in angles]


def multiply(states: torch.Tensor, tables: Sequence[torch.Tensor], fresh: bool) -> None:
    """Multiply the states by the product of the tables, or set them to it if `fresh`."""
    arrays = [states, *(table.to(states.dtype).contiguous() for table in tables)]
    n_high, n_middle, n_low = *tables[0].shape[1:], tables[1].shape[2]
    block = min(1024, states.shape[1])
    _multiply[(states.numel() // block,)](
        *(map(torch.view_as_real, arrays) if states.is_complex() else arrays),
        n_high,
        n_middle,
        n_low,
        block,
        states.is_complex(),
        fresh,
        enable_fp_fusion=True,
    )


@triton.jit
def _multiply(
    states: tl.tensor,
    high_middle: tl.tensor,
    middle_low: tl.tensor,
    high_low: tl.tensor,
    HIGH: tl.constexpr,
    MIDDLE: tl.constexpr,
    LOW: tl.constexpr,
    BLOCK: tl.constexpr,
    COMPLEX: tl.constexpr,
    FRESH: tl.constexpr,
) -> None:
    index = tl.program_id(0).to(tl.uint64) * BLOCK + tl.arange(0, BLOCK).to(tl.uint64)
    first = index // LOW
    second = index // (HIGH * MIDDLE * LOW) * (MIDDLE * LOW) + index % (MIDDLE * LOW)
    third = index // (MIDDLE * LOW) * LOW + index % LOW
    if COMPLEX:
        parts = tl.arange(0, 2)[None, :]
        value = tl.load(high_middle + 2 * first[:, None] + parts)
        value = _times(value, tl.load(middle_low + 2 * second[:, None] + parts))
        value = _times(value, tl.load(high_low + 2 * third[:, None] + parts))
        if not FRESH:
            value = _times(value, tl.load(states + 2 * index[:, None] + parts))
        tl.store(states + 2 * index[:, None] + parts, value)
    else:
        real = tl.load(high_middle + first) * tl.load(middle_low + second)
        real *= tl.load(high_low + third)
        if not FRESH:
            real *= tl.load(states + index)
        tl.store(states + index, real)


@triton.jit
def _times(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    x_re, x_im = tl.split(x)
    y_re, y_im = tl.split(y)
    return tl.join(x_re * y_re - x_im * y_im, x_re * y_im + x_im * y_re)
