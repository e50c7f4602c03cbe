"""The CUDA engines that can take a program."""

import numpy as np
import torch

from qad_core.quantum.cuda.mps import MAX_ENVIRONMENT, CudaDenseMps, CudaFusedMps
from qad_core.quantum.cuda.statevector import CudaStatevector
from qad_core.quantum.engine import Engine
from qad_core.quantum.mps.host import tensor_sources
from qad_core.quantum.simplify import Program


def cuda_engines(
    program: Program, method: str, dtype: np.dtype, device: torch.device
) -> dict[str, Engine]:
    if method == "statevector":
        return {"blas": CudaStatevector(program, dtype, device)}
    sources, fused = tensor_sources(program, dtype)
    engines: dict[str, Engine] = {name: CudaDenseMps(s, device) for name, s in sources.items()}
    if fused and fused[1].environment_size <= MAX_ENVIRONMENT:
        engines["fused"] = CudaFusedMps(*fused, device)
    return engines
