"""The ways to get and to contract a program's MPS."""

import numpy as np

from qad_core.quantum.engine import Engine
from qad_core.quantum.mps.dense import DenseMps, Tensors
from qad_core.quantum.mps.fused import FusedMps
from qad_core.quantum.mps.gatewise import GatewiseTensors
from qad_core.quantum.mps.ordering import reordered
from qad_core.quantum.mps.sparse import SparseTensors
from qad_core.quantum.mps.steps import ContractionSchedule, schedule_of
from qad_core.quantum.mps.trellis import trellis_of
from qad_core.quantum.simplify import Program

_WIDE = 14  # Narrower circuits are quick as statevectors, in any order.


def tensor_sources(
    program: Program, dtype: np.dtype
) -> tuple[dict[str, Tensors], tuple[SparseTensors, ContractionSchedule] | None]:
    """Return the sources of dense tensors by name, and the fused form if the bonds are small."""
    trellis = trellis_of(program)
    if program.n_qubits >= _WIDE and (trellis is None or schedule_of(trellis) is None):
        other = trellis_of(reordered(program))
        if trellis is None or (other and other.bond < trellis.bond):
            program, trellis = reordered(program), other
    if trellis is None:
        return {"gatewise": GatewiseTensors(program, dtype)}, None
    sparse, schedule = SparseTensors(trellis, dtype), schedule_of(trellis)
    if schedule is None:
        return {"trellis": sparse, "gatewise": GatewiseTensors(program, dtype)}, None
    return {"trellis": sparse}, (sparse, schedule)


def host_engines(program: Program, dtype: np.dtype) -> dict[str, Engine]:
    sources, fused = tensor_sources(program, dtype)
    engines: dict[str, Engine] = {name: DenseMps(source) for name, source in sources.items()}
    return engines | ({"fused": FusedMps(*fused)} if fused else {})
