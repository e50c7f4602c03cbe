"""Exact expectations, adjoint gradients and the metric tensor of a circuit with weights."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.statevector.lanes import LANES
from qad_core.variational import passes
from qad_core.variational.passes import PassBuffers
from qad_core.variational.program import Compiler, GradientProgram
from qad_core.variational.settings import MAX_QUBITS

SECONDS_PER_AMPLITUDE = 1.5e-9  # for one step of eight rows
_PIECE_SECONDS = 1e-3  # Below this, a second thread costs about as much as it saves.


class Simulator:
    """Runs one circuit on many rows and reads Pauli observables such as "Z0" or "X0 Y1".

    Rows go through `encode` once, and may then be indexed like any array. `parameters` are the
    circuit's weights followed by a linear head: for each class but the first, a coefficient per
    observable and a bias. Several threads may use one simulator at once.
    """

    def __init__(self, circuit: Circuit, observables: Sequence[str]) -> None:
        if circuit.n_qubits > MAX_QUBITS:
            raise QadError(
                f"A trainable circuit can have at most {MAX_QUBITS} qubits, got {circuit.n_qubits}."
            )
        self.circuit, self.observables = circuit, tuple(observables)
        compiler = Compiler(circuit, observables)
        self.program, self._angles = compiler.program, compiler.angles
        self._n_columns = self.encode(np.empty((0, circuit.n_features))).shape[1]
        self._local = threading.local()

    def __reduce__(self) -> tuple[type, tuple[Circuit, tuple[str, ...]]]:
        return Simulator, (self.circuit, self.observables)

    def encode(self, rows: ArrayLike) -> Floats:
        """Return the cosine and sine of half of every angle that is not a weight, for each row."""
        rows = np.asarray(rows, dtype=np.float64)
        if rows.shape[1:] != (self.circuit.n_features,):
            raise QadError(
                f"Expected rows of {self.circuit.n_features} features, got the shape {rows.shape}."
            )
        return np.ascontiguousarray(np.exp(0.5j * self._angles(rows).T)).view(np.float64)

    def expectations(self, weights: Floats, encoded: Floats) -> Floats:
        """Return (n_rows, n_observables)."""
        return self._read(self.program, weights, encoded)

    def logits(self, parameters: Floats, encoded: Floats) -> Floats:
        """Return (n_rows, n_classes − 1): each class's log-odds against the first."""
        head = self._head(parameters)
        values = self.expectations(parameters[: self.circuit.n_weights], encoded)
        return values @ head[:, :-1].T + head[:, -1]

    def loss_and_gradient(
        self, parameters: Floats, encoded: Floats, labels: Integers, shares: Floats | None = None
    ) -> tuple[float, Floats]:
        """Return the cross-entropy and its gradient by all parameters, in one pass.

        The loss is the mean over rows, or the sum of each row's loss times its entry in `shares`.
        """
        n_rows, n_logits = len(encoded), len(self._head(parameters))
        shares = np.full(n_rows, 1 / n_rows) if shares is None else shares
        self._check(encoded)
        if not len(labels) == len(shares) == n_rows or labels.min() < 0 or labels.max() > n_logits:
            raise QadError(f"Expected a share and a label in 0…{n_logits} for all {n_rows} rows.")
        parts: dict[int, tuple[float, Floats]] = {}

        def work(rows: slice) -> None:
            gradient = np.empty(len(parameters))
            loss = passes.loss_and_gradient(
                *(self.program, self.workspace(), parameters),
                *(encoded[rows], labels[rows], shares[rows], np.empty(n_logits), gradient),
            )
            parts[rows.start] = loss, gradient

        _share_rows(work, self.program, n_rows, sweeps=3)
        # Adding in the order of the rows makes the rounding independent of the threads.
        loss, gradient = parts.pop(0)
        for start in sorted(parts):
            loss, gradient = loss + parts[start][0], gradient + parts[start][1]
        return loss, gradient

    def metric(self, weights: Floats, encoded: Floats) -> Floats:
        """Return the block-diagonal Fubini–Study metric of the weights, averaged over rows.

        A block is a run of trainable gates on distinct wires. Its entries are
        (⟨PᵢPⱼ⟩ − ⟨Pᵢ⟩⟨Pⱼ⟩)/4 in the state that enters it (Stokes et al. 2020, Quantum 4, 269).
        """
        program, (i, j, first, second, both) = self._probing
        read = np.ascontiguousarray(self._read(program, weights, encoded).T)
        entries = (read[both] - read[first] * read[second]).mean(axis=1) / 4
        n = len(weights)
        return np.bincount(i * n + j, entries, n * n).astype(np.float64, copy=False).reshape(n, n)

    def workspace(self, n_probed: int = 0) -> PassBuffers:
        """Return this thread's memory for the functions of `passes`."""
        spaces = vars(self._local)
        if f"space{n_probed}" not in spaces:
            program = self._probing[0] if n_probed else self.program
            n_slots = program.n_weights + len(program.constants) + self._n_columns // 2
            size, n_observables = 2 << program.n_qubits, len(program.observables)
            counts = (size, size, 2 * n_slots, 4 * len(program.steps), n_slots)
            arrays = (
                aligned_empty(count * LANES, np.float64)
                for count in (*counts, n_probed + n_observables, n_observables)
            )
            spaces[f"space{n_probed}"] = PassBuffers(*arrays)
        return spaces[f"space{n_probed}"]

    @cached_property
    def _probing(self) -> tuple[GradientProgram, Integers]:
        compiler = Compiler(self.circuit, (), probe=True)
        return compiler.program, np.array(compiler.covariances, np.int64).reshape(-1, 5).T.copy()

    def _read(self, program: GradientProgram, weights: Floats, encoded: Floats) -> Floats:
        self._check(encoded)
        weights = np.ascontiguousarray(weights, dtype=np.float64)
        if weights.shape != (program.n_weights,):
            raise QadError(f"Expected {program.n_weights} weights, got the shape {weights.shape}.")
        out = np.empty((len(encoded), program.n_probed + len(program.observables)))

        def work(rows: slice) -> None:
            space = self.workspace(program.n_probed)
            passes.read_rows(program, space, weights, encoded[rows], out[rows])

        _share_rows(work, program, len(encoded), sweeps=1)
        return out

    def _head(self, parameters: Floats) -> Floats:
        head, width = parameters[self.circuit.n_weights :], len(self.observables) + 1
        if not len(head) or len(head) % width:
            raise QadError(
                f"Expected {self.circuit.n_weights} weights and then {width} numbers for each "
                f"logit, got {len(parameters)} parameters."
            )
        return head.reshape(-1, width)

    def _check(self, encoded: Floats) -> None:
        if encoded.shape[1:] != (self._n_columns,):
            raise QadError(f"Expected rows from `encode`, got the shape {encoded.shape}.")


def _share_rows(
    work: Callable[[slice], None], program: GradientProgram, n_rows: int, sweeps: int
) -> None:
    """Call `work` on pieces of the rows whose bounds depend on the job alone."""
    block_seconds = sweeps * (len(program.steps) + 1) * SECONDS_PER_AMPLITUDE
    block_seconds *= 1 << program.n_qubits
    size = LANES * max(1, int(_PIECE_SECONDS / block_seconds))
    if n_rows <= size:
        return work(slice(0, n_rows))
    in_pieces(
        lambda piece, _: work(slice(piece * size, (piece + 1) * size)),
        -(-n_rows // size),
        _PIECE_SECONDS,
        most=1,
        threads=min(N_THREADS, 2 << (MAX_QUBITS - program.n_qubits)),
    )
