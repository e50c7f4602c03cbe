"""The statevector method on the card."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from qad_core.quantum.bits import xor_table
from qad_core.quantum.cuda import base
from qad_core.quantum.cuda.phases import PhaseLayer, multiply
from qad_core.quantum.engine import Cost, Rows
from qad_core.quantum.factors import factor_seconds, factor_values
from qad_core.quantum.simplify import Kind, Operation, Program
from qad_core.quantum.statevector.layers import layers_of, source_masks, state_size

_BATCH_BYTES = 2**29
# The Kronecker product of this many gates is applied at about the speed of a copy.
_GROUP_WIRES = 5


def _groups(n_qubits: int, count: int) -> list[range]:
    """Split the wires evenly, highest first."""
    edges = [n_qubits * k // count for k in range(count, -1, -1)]
    return [range(low, high) for high, low in pairwise(edges)]


class CudaStatevector(base.CudaEngine):
    method = "statevector"

    def __init__(self, program: Program, dtype: np.dtype, device: torch.device) -> None:
        super().__init__(dtype, device)
        self._program = program
        n, planes = program.n_qubits, program.planes
        real_type = getattr(torch, dtype.name)
        self._state_type = real_type if planes == 1 else real_type.to_complex()
        self._gate_groups, self._thirds = _groups(n, -(-n // _GROUP_WIRES)), _groups(n, 3)
        layers = layers_of(program)
        passes = sum(len(self._gate_groups) if k == Kind.MATRIX else 1 for k, _ in layers[1:])
        row_bytes, factor_bytes = state_size(n) * planes * dtype.itemsize, 64 * program.n_factors
        self._batch = max(1, int(_BATCH_BYTES / (row_bytes + 8 * factor_bytes + 2**15)))
        host_seconds = factor_seconds(program) + factor_bytes / base.UPLOAD_RATE
        self.cost = Cost(
            row_seconds=host_seconds + (2 * passes + 1) * row_bytes / base.MEMORY_RATE,
            pair_seconds=planes**2 * state_size(n) / base.MATRIX_RATE + base.RESULT_SECONDS,
            call_seconds=(40 + 25 * len(layers)) * base.LAUNCH_SECONDS,
            row_bytes=row_bytes,
            scratch_bytes=2 * max(_BATCH_BYTES, row_bytes) + base.STRIP_BYTES,
            compile_seconds=base.FIRST_USE_SECONDS,
        )

    @cached_property
    def _layers(self) -> list[tuple[Kind, Any]]:
        """Put each layer's row-independent tables on the card."""
        build = {
            Kind.MATRIX: self._factor_per_wire,
            Kind.PHASE: lambda operations: PhaseLayer(operations, self._thirds, self._device),
            Kind.CNOT: self._source_halves,
        }
        return [(kind, build[kind](operations)) for kind, operations in layers_of(self._program)]

    def _factor_per_wire(self, operations: list[Operation]) -> torch.Tensor:
        factors = np.full(self._program.n_qubits, self._program.n_factors)  # the identity
        factors[[op.wires[0] for op in operations]] = [op.factor for op in operations]
        return self._upload(factors)

    def _source_halves(self, cnots: list[Operation]) -> list[torch.Tensor]:
        n = self._program.n_qubits
        masks = source_masks(cnots, n)
        return [self._upload(np.array(xor_table(m))) for m in (masks[n // 2 :], masks[: n // 2])]

    def embed(self, rows: Rows) -> torch.Tensor:
        size = 1 << self._program.n_qubits
        states = torch.empty((len(rows), size), dtype=self._state_type, device=self._device)
        scratch = torch.empty_like(states[: self._batch])
        for start in range(0, len(rows), self._batch):
            batch = slice(start, start + self._batch)
            self._prepare(self._values(rows[batch]), states[batch], scratch[: len(rows[batch])])
        return states

    def _values(self, rows: Rows) -> torch.Tensor:
        """Return (n_rows, n_factors + 1, 2, 2), the last factor being the identity."""
        identity = np.broadcast_to(np.eye(2).reshape(1, 4, 1), (1, 4, len(rows)))
        values = np.concatenate([factor_values(self._program, rows), identity])
        uploaded = self._upload(values if self._program.planes == 2 else values.real.copy())
        return uploaded.permute(2, 0, 1).unflatten(2, (2, 2))

    def _prepare(self, values: torch.Tensor, state: torch.Tensor, spare: torch.Tensor) -> None:
        (_, first), *layers = self._layers
        moves = {Kind.MATRIX: len(self._gate_groups), Kind.PHASE: 0, Kind.CNOT: 1}
        if sum(moves[kind] for kind, _ in layers) % 2:
            state, spare = spare, state  # so that the last move ends in the caller's `state`
        columns = values[:, first, :, :1]
        high, middle, low = (_kronecker(columns, group) for group in self._thirds)
        if layers and layers[0][0] == Kind.PHASE:
            tables = layers.pop(0)[1].tables(values)
            multiply(state, [tables[0] * high, tables[1] * middle, tables[2] * low.mT], fresh=True)
        else:
            upper = (high * middle.mT).view(len(state), -1, 1).to(state.dtype)
            torch.mul(upper, low.mT.to(state.dtype), out=state.view(*upper.shape[:2], -1))
        for kind, layer in layers:
            if kind == Kind.PHASE:
                multiply(state, layer.tables(values), fresh=False)
            elif kind == Kind.CNOT:
                sources = (layer[0][:, None] ^ layer[1]).view(1, -1).expand_as(state)
                state, spare = torch.gather(state, 1, sources, out=spare), state
            else:
                gates = values[:, layer]
                # Each product moves the highest bits to the bottom; after the last all are back.
                for group in self._gate_groups:
                    matrix = _kronecker(gates, group).to(state.dtype)
                    source = state.view(len(state), matrix.shape[1], -1).mT
                    torch.bmm(source, matrix.mT, out=spare.view(source.shape))
                    state, spare = spare, state

    def _fidelities(self, bras: torch.Tensor, kets: torch.Tensor) -> torch.Tensor:
        return (bras @ kets.mH).abs().square_().clamp_(max=1)


def _kronecker(matrices: torch.Tensor, wires: range) -> torch.Tensor:
    """Multiply out (n_rows, n_qubits, height, width) over some wires; the lowest runs fastest."""
    if not wires:
        return matrices.new_ones((len(matrices), 1, 1))
    product = matrices[:, wires[0]]
    for wire in wires[1:]:
        product = matrices[:, wire, :, None, :, None] * product[:, None, :, None, :]
        product = product.flatten(3).flatten(1, 2)
    return product
