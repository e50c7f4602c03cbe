"""What a circuit's states are like (Sim, Johnson and Aspuru-Guzik, arXiv:1905.10876)."""

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.mps.host import tensor_sources
from qad_core.quantum.simplify import simplify

BINS = 75
# Beyond this, nearly all fidelities of any circuit fall into the first bin, as Haar's do.
MAX_EXPRESSIBILITY_QUBITS = 10


def haar_divergence(fidelities: Floats, n_qubits: int) -> float:
    """Return KL(histogram of the fidelities ‖ that of Haar-random states), in nats."""
    counts, edges = np.histogram(fidelities.clip(0, 1), BINS, (0, 1))
    seen = counts > 0
    shares = counts[seen] / counts.sum()
    power = 2.0**n_qubits - 1
    with np.errstate(divide="ignore"):
        # A bin [a, b] holds (1 − a)^(D−1) − (1 − b)^(D−1), which underflows unless in logarithms.
        low, high = power * np.log1p(-edges[:-1][seen]), power * np.log1p(-edges[1:][seen])
    log_haar = low + np.log(-np.expm1(high - low))
    return float(shares @ (np.log(shares) - log_haar))


def expressibility(circuit: Circuit, n_rows: int = 100) -> float:
    """Return `haar_divergence` over all pairs of rows of uniform angles; 0 is most expressive."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (n_rows, circuit.n_features))
    fidelities = circuit_gram(circuit, angles, angles, "auto", "float64")
    return haar_divergence(fidelities[np.tril_indices(n_rows, -1)], circuit.n_qubits)


def meyer_wallach(bloch: Floats) -> Floats:
    """Return each row's Q = 2(1 − mean purity) from its (n_rows, 3·n_qubits) Bloch vectors."""
    return (1 - 3 * (bloch**2).mean(axis=1)).clip(0, 1)


def bond_dimension(circuit: Circuit, kernel: str = "fidelity") -> int:
    """Return the bond at which an MPS computes the kernel exactly, whatever the angles.

    Fixed gates at the end cancel in a fidelity, and then do not count.
    """
    program = simplify(circuit) if kernel == "fidelity" else simplify(circuit, overlaps_only=False)
    sources, _ = tensor_sources(program, np.dtype(np.float64))
    return min(2 ** (circuit.n_qubits // 2), *(tensors.bond for tensors in sources.values()))
