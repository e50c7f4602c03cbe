"""The MPS method on the card. Site tensors are built on the host, where they cost little."""

from functools import cached_property
from itertools import pairwise

import torch

from qad_core.numerics.threads import N_THREADS
from qad_core.quantum.cuda import base
from qad_core.quantum.cuda.contraction import contraction_kernel
from qad_core.quantum.engine import Cost, Rows
from qad_core.quantum.mps.dense import Tensors, fidelities, tiles, workload
from qad_core.quantum.mps.sparse import SparseTensors
from qad_core.quantum.mps.steps import ContractionSchedule

# (bras, kets, warps) by the environment's size. More pairs per thread would spill registers.
_TILES = {4: (4, 64, 1), 16: (8, 32, 4), 32: (4, 32, 4)}
MAX_ENVIRONMENT = max(_TILES)

_TILE_BYTES = 2**29


class CudaFusedMps(base.CudaEngine):
    method = "mps"

    def __init__(
        self, tensors: SparseTensors, schedule: ContractionSchedule, device: torch.device
    ) -> None:
        super().__init__(tensors.dtype, device)
        self._tensors, self._schedule = tensors, schedule
        self.bond = tensors.bond
        row_bytes = tensors.n_values * tensors.planes * tensors.dtype.itemsize
        self.cost = Cost(
            row_seconds=tensors.row_seconds / N_THREADS + row_bytes / base.UPLOAD_RATE,
            pair_seconds=schedule.n_terms / base.VECTOR_RATE + base.RESULT_SECONDS,
            call_seconds=35 * base.LAUNCH_SECONDS + 1e-6 * len(schedule.lines),
            row_bytes=2 * row_bytes,
            scratch_bytes=base.STRIP_BYTES,
            compile_seconds=base.FIRST_USE_SECONDS
            + sum(2e-3 * step.n_terms for step in schedule.steps),
            most_rows=base.uploadable_rows(row_bytes),
        )

    @cached_property
    def _lines(self) -> torch.Tensor:
        return self._upload(self._schedule.lines)

    def embed(self, rows: Rows) -> torch.Tensor:
        """Return (n_rows, n_values), with the rows adjacent so that threads read together."""
        packed = self._upload(self._tensors.packed(rows))
        return packed.transpose(0, 1).contiguous().flatten(1).T[: len(rows)]

    def _fidelities(self, bras: torch.Tensor, kets: torch.Tensor) -> torch.Tensor:
        out = bras.new_empty((len(bras), len(kets)))
        size = self._schedule.environment_size
        height, width, warps = next(tile for most, tile in _TILES.items() if size <= most)
        n_tiles = -(-len(bras) // height) * -(-len(kets) // width)
        contraction_kernel(self._schedule.steps)[(n_tiles,)](
            *(self._lines, len(self._lines), bras, kets, out, *out.shape),
            *(bras.stride(1), kets.stride(1), height, width),
            num_warps=warps,
            enable_fp_fusion=True,
        )
        return out


class CudaDenseMps(base.CudaEngine):
    method = "mps"

    def __init__(self, tensors: Tensors, device: torch.device) -> None:
        super().__init__(tensors.dtype, device)
        self._tensors = tensors
        self.bond = tensors.bond
        products, pair_bytes, row_bytes = workload(tensors)
        n_sites = len(tensors.bonds) - 1
        self._tile_pairs = max(1, int(_TILE_BYTES / pair_bytes))
        site_seconds = 2 * pair_bytes / base.MEMORY_RATE + 1e-9 * tensors.n_slices**2
        self.cost = Cost(
            row_seconds=tensors.row_seconds + row_bytes / 1e9,
            pair_seconds=products / base.MATRIX_RATE + n_sites * site_seconds,
            call_seconds=25 * n_sites * base.LAUNCH_SECONDS,
            row_bytes=2 * row_bytes,
            scratch_bytes=2 * self._tile_pairs * pair_bytes + base.STRIP_BYTES,
            compile_seconds=base.FIRST_USE_SECONDS,
            most_rows=base.uploadable_rows(3 * row_bytes),
        )

    def embed(self, rows: Rows) -> torch.Tensor:
        """Return each row's site tensors end to end."""
        return torch.cat([self._upload(site).flatten(1) for site in self._tensors.dense(rows)], 1)

    def _sites(self, rows: torch.Tensor) -> list[torch.Tensor]:
        n_slices, bonds = self._tensors.n_slices, list(pairwise(self._tensors.bonds))
        pieces = rows.split([n_slices * left * 2 * right for left, right in bonds], 1)
        return [
            piece.unflatten(1, (n_slices, left, 2, right))
            for piece, (left, right) in zip(pieces, bonds, strict=True)
        ]

    def _fidelities(self, bras: torch.Tensor, kets: torch.Tensor) -> torch.Tensor:
        out = bras.new_empty((len(bras), len(kets)), dtype=bras.dtype.to_real())
        for rows, columns in tiles(len(bras), len(kets), self._tile_pairs, symmetric=False):
            out[rows, columns] = fidelities(self._sites(bras[rows]), self._sites(kets[columns]))
        return out
