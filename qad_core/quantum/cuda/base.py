"""What the CUDA engines share: the card's memory, and the way results come home."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from qad_core.numerics.buffers import mirror
from qad_core.quantum.engine import HOST_BYTES, Block, Engine

# The cost model describes an H100: float64 multiply-adds and bytes per second.
MATRIX_RATE, VECTOR_RATE, MEMORY_RATE = 25e12, 7e12, 2.5e12
LAUNCH_SECONDS, UPLOAD_RATE, RESULT_SECONDS = 1.2e-5, 2e9, 6e-10
FIRST_USE_SECONDS = 0.5  # to load cuBLAS or Triton

_STRIP_PAIRS = 2**22
STRIP_BYTES = 64 * _STRIP_PAIRS  # a strip of complex overlaps, and the copies made in squaring it
_TRIANGLE_ROWS = 128  # Low strips skip most of a training Gram's upper half.
_ALWAYS_FREE = 2**28


def uploadable_rows(host_bytes: float) -> int:
    """Return how many rows to embed at once, if each passes through so much host memory."""
    return max(1, int(HOST_BYTES / host_bytes))


class CudaEngine(Engine):
    def __init__(self, dtype: np.dtype, device: torch.device) -> None:
        self._dtype, self._device = dtype, device

    def working_bytes(self, wanted: float) -> float:
        if wanted < _ALWAYS_FREE + self.cost.scratch_bytes < 2**31 or self._device.type != "cuda":
            return wanted  # Asking the card takes longer than a small job.
        free, _ = torch.cuda.mem_get_info(self._device)
        reserved = torch.cuda.memory_reserved(self._device)
        return 0.8 * (free + reserved - torch.cuda.memory_allocated(self._device))

    def fits(self, working_bytes: float, result_bytes: float) -> bool:
        return working_bytes <= self.working_bytes(working_bytes) and super().fits(0, result_bytes)

    def _upload(self, array: NDArray[Any]) -> torch.Tensor:
        # The copy returns once the host's bytes are staged, without waiting for queued kernels.
        return torch.from_numpy(array).to(self._device, non_blocking=True)

    @abstractmethod
    def _fidelities(self, bras: torch.Tensor, kets: torch.Tensor) -> torch.Tensor:
        """Return one strip of the result, on the card."""

    def fill(self, bras: torch.Tensor, kets: torch.Tensor, out: Block) -> None:
        """Compute strips of rows; each is copied out of pinned memory while the next one runs."""
        symmetric, on_card = bras is kets, self._device.type == "cuda"
        height = max(1, _STRIP_PAIRS // len(kets))
        if symmetric and len(kets) ** 2 * self.cost.pair_seconds > 100 * LAUNCH_SECONDS:
            height = min(height, _TRIANGLE_ROWS * max(1, len(kets) // 1024))
        host = torch.from_numpy(out)
        waiting = []
        for top in range(0, len(bras), height):
            bottom = top + height
            strip = self._fidelities(bras[top:bottom], kets[:bottom] if symmetric else kets)
            staged = torch.empty(strip.shape, dtype=strip.dtype, pin_memory=on_card)
            staged.copy_(strip, non_blocking=True)
            arrival = torch.cuda.current_stream(self._device).record_event() if on_card else None
            waiting.append((arrival, staged, host[top:bottom, : strip.shape[1]]))
            while len(waiting) > (bottom < len(bras)):
                arrival, staged, target = waiting.pop(0)
                if arrival:
                    arrival.synchronize()
                target.copy_(staged)
        if symmetric:
            mirror(out)
