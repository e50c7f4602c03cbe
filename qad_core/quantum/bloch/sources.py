"""The ways to get a circuit's Bloch vectors on each device."""

import numpy as np

from qad_core.numerics.threads import N_THREADS
from qad_core.quantum.bloch.chains import SparseChains, of_dense_sites
from qad_core.quantum.bloch.projector import Bloch, BlochSource
from qad_core.quantum.bloch.states import measure_seconds, of_amplitudes, of_host_states
from qad_core.quantum.engine import Engine, Rows
from qad_core.quantum.mps.dense import Tensors, workload
from qad_core.quantum.mps.host import tensor_sources
from qad_core.quantum.mps.sparse import SparseTensors
from qad_core.quantum.simplify import Program
from qad_core.quantum.statevector.layers import state_size

_CARD_BYTES_PER_SECOND = 2e11  # of states, per wire, through torch's unfused operations


def state_source(engine: Engine, program: Program, device: str) -> BlochSource:
    """Measure the states that a statevector engine embeds."""
    n, cost = program.n_qubits, engine.cost

    def vectors(rows: Rows) -> Bloch:
        states = engine.embed(rows)
        if device == "cpu":
            return of_host_states(states, n)
        if device == "cuda":
            return of_amplitudes(states, n)
        # PennyLane's first wire is the highest bit.
        return of_amplitudes(states[:, 0] + 1j * states[:, 1], n)[:, ::-1]

    if device == "cpu":
        seconds = cost.row_seconds + measure_seconds(n, program.planes, state_size(n)) / N_THREADS
        return BlochSource("statevector", vectors, seconds, cost.row_bytes, cost.scratch_bytes)
    rate = _CARD_BYTES_PER_SECOND if device == "cuda" else 1e9
    return BlochSource(
        "statevector",
        vectors,
        cost.row_seconds + n * cost.row_bytes / rate,
        3 * cost.row_bytes,
        cost.scratch_bytes,
        cost.call_seconds + 2e-4 * n,
        card=engine if device == "cuda" else None,
    )


def mps_sources(program: Program, dtype: np.dtype) -> dict[str, BlochSource]:
    return {name: _mps_source(t) for name, t in tensor_sources(program, dtype)[0].items()}


def _mps_source(tensors: Tensors) -> BlochSource:
    sites = list(tensors.program.sites)
    if isinstance(tensors, SparseTensors):
        chains = SparseChains(tensors)
        return BlochSource(
            "mps",
            lambda rows: chains(rows)[:, sites],
            (tensors.row_seconds + chains.row_seconds) / N_THREADS,
            chains.row_bytes,
            chains.scratch_bytes,
            bond=tensors.bond,
        )
    products, _, row_bytes = workload(tensors)
    return BlochSource(
        "mps",
        lambda rows: of_dense_sites(tensors.dense(rows))[:, sites],
        tensors.row_seconds + 2 * products / 25e9 + 2e-6 * len(sites),
        5 * row_bytes,
        call_seconds=3e-5 * len(tensors.program.operations),
        bond=tensors.bond,
    )
