"""The back ends that a user can name, and the engines behind them."""

import shutil
import sys
from functools import cache, lru_cache
from importlib.util import find_spec

import numpy as np

from qad_core.base.errors import QadError, require
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Engine
from qad_core.quantum.simplify import Program, simplify

KERNELS = dict.fromkeys(("fidelity", "projected"))
METHODS = ("statevector", "mps")

# name: (device, the methods that the planner chooses from)
BACKENDS = {
    "auto": ("cpu", METHODS),
    "statevector": ("cpu", ("statevector",)),
    "mps": ("cpu", ("mps",)),
    "cuda": ("cuda", METHODS),
    **{
        name: (name, ("statevector",))
        for name in ("default.qubit", "lightning.qubit", "lightning.gpu")
    },
}
PRECISIONS: dict[str, np.dtype] = {"float64": np.dtype(np.float64), "float32": np.dtype(np.float32)}

# Importing torch and creating a CUDA context; the least that any job on the card takes.
_CUDA_COLD_SECONDS, _CUDA_WARM_SECONDS = 4.0, 1e-3


@lru_cache(maxsize=128)
def candidates(
    circuit: Circuit, device: str, method: str, precision: str, kernel: str = "fidelity"
) -> dict[str, Engine]:
    """Return the engines of one method that can take the circuit, by name."""
    dtype = PRECISIONS[precision]
    if kernel == "fidelity":
        return _engines(circuit, simplify(circuit), device, method, dtype)
    from qad_core.quantum.bloch.projector import Projector
    from qad_core.quantum.bloch.sources import mps_sources, state_source

    program = simplify(circuit, overlaps_only=False)
    if method == "mps":
        # An MPS is measured once per row, not per pair, which leaves a card nothing to do.
        sources = mps_sources(program, dtype) if device == "cpu" else {}
    else:
        engines = _engines(circuit, program, device, method, dtype)
        sources = {name: state_source(e, program, device) for name, e in engines.items()}
    return {name: Projector(source, circuit.n_qubits) for name, source in sources.items()}


def _engines(
    circuit: Circuit, program: Program, device: str, method: str, dtype: np.dtype
) -> dict[str, Engine]:
    if device == "cuda":
        torch = require("torch", extra="torch", purpose="The back end cuda")
        if not torch.cuda.is_available():
            raise QadError("The back end cuda is missing: torch finds no CUDA device. Use `auto`.")
        require("triton", extra="torch", purpose="The back end cuda")
        from qad_core.quantum.cuda.engines import cuda_engines

        return cuda_engines(program, method, dtype, torch.device("cuda"))
    if device != "cpu":
        from qad_core.quantum.statevector.devices import DeviceStatevector

        return {"device": DeviceStatevector(circuit, device, dtype)}
    if method == "statevector":
        from qad_core.quantum.statevector.host import HostStatevector

        return {"blas": HostStatevector(program, dtype)}
    from qad_core.quantum.mps.host import host_engines

    return host_engines(program, dtype)


def cuda_start_seconds(worth: float) -> float | None:
    """Return the time to get CUDA going, or None if it is absent or that is more than `worth`."""
    if worth <= _CUDA_WARM_SECONDS or not _could_have_cuda():
        return None
    if worth <= _CUDA_COLD_SECONDS and "torch" not in sys.modules:
        return None
    import torch

    if not torch.cuda.is_available():
        return None
    return 0.0 if torch.cuda.is_initialized() else _CUDA_COLD_SECONDS


@cache
def _could_have_cuda() -> bool:
    """Look for the driver's own program and the packages, since importing torch takes seconds."""
    return bool(shutil.which("nvidia-smi") and find_spec("torch") and find_spec("triton"))
