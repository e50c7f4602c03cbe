"""What can be asked of a device, and the executors that answer. None of them can spend."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.noise.expectations import bloch_words
from qad_core.noise.source import OverlapRequest, OverlapSource
from qad_core.numerics.distances import rbf_gram
from qad_core.quantum.circuit import Circuit

LEVEL = 2  # of the transpiler, for kernels


@dataclass(frozen=True, eq=False)
class Expectations:
    """Pauli observables of each row's state. Letter i of an observable acts on wire i."""

    circuit: Circuit
    rows: Floats  # (n_rows, n_features)
    paulis: Sequence[str]
    shots: int | None = None  # of each circuit; None asks for the values themselves
    level: int = 1  # the transpiler's
    scale: int = 1  # of the folds
    repeat: int = 0  # tells apart tasks that are otherwise the same

    def __post_init__(self) -> None:
        n_qubits, n_features = self.circuit.n_qubits, self.circuit.n_features
        object.__setattr__(self, "rows", rows := np.asarray(self.rows, dtype=np.float64))
        if rows.ndim != 2 or rows.shape[1] != n_features or not len(rows):
            raise QadError(f"The circuit takes rows of {n_features} features, got {rows.shape}.")
        if not self.paulis or any(len(p) != n_qubits or set(p) - set("IXYZ") for p in self.paulis):
            raise QadError(f"Each observable is {n_qubits} of I, X, Y and Z, got {self.paulis!r}.")
        if self.shots is not None and self.shots < 1:
            raise QadError(f"A circuit takes at least one shot, got {self.shots}.")

    @property
    def bases(self) -> dict[str, list[int]]:
        """Group the observables' positions by a basis in which one circuit measures them all."""
        groups: list[tuple[list[str], list[int]]] = []
        for position, pauli in enumerate(self.paulis):
            for basis, members in groups:
                if all("I" in (a, b) or a == b for a, b in zip(basis, pauli, strict=True)):
                    basis[:] = map(max, basis, pauli)  # I sorts first.
                    members.append(position)
                    break
            else:
                groups.append((list(pauli), [position]))
        return {"".join(basis): members for basis, members in groups}


Task = OverlapRequest | Expectations


@dataclass(frozen=True, eq=False)
class TaskResult:
    """`values` is (n_rows, n_paulis), or for overlaps (n_scales, n_pairs, tolerances from 0)."""

    values: Floats
    two_qubit_gates: int | None = None  # of the transpiled circuit, before any fold
    job_ids: tuple[str, ...] = ()


class Executor(OverlapSource, Protocol):
    """A paid device as the core sees it. Only a flow makes one, after approval."""

    @property
    def facts(self) -> Mapping[str, Any]:
        """What a record should keep, as JSON: the device, its jobs and their seconds."""

    def observe(self, tasks: Sequence[Expectations]) -> list[TaskResult]: ...


class Observer(ABC):
    """Gives the projected kernel its Bloch vectors, from whatever measures Pauli observables."""

    @abstractmethod
    def observe(self, tasks: Sequence[Expectations]) -> list[TaskResult]: ...

    def expectations(self, request: OverlapRequest) -> Floats:
        """Return (n_scales, n_rows, n_qubits, 3), from three circuits a row and scale."""
        n, rows = request.circuit.n_qubits, request.rows
        paulis = bloch_words(n)
        tasks = [
            Expectations(request.circuit, rows, paulis, request.shots, LEVEL, scale, request.seed)
            for scale in request.scales
        ]
        return np.array([found.values.reshape(-1, n, 3) for found in self.observe(tasks)])


def level_of(task: Task) -> int:
    return LEVEL if isinstance(task, OverlapRequest) else task.level


def digest(task: Task) -> str:
    """Identify a task across processes, whose arithmetic may differ in the last digits.

    A tolerance is no part of it, since it reads the same shots.
    """
    settings: tuple[Any, ...]
    if isinstance(task, OverlapRequest):
        settings = len(task.train), tuple(map(int, task.scales)), int(task.seed)
    else:
        settings = tuple(task.paulis), task.level, int(task.scale), int(task.repeat)
    about = repr((task.circuit.digest(), task.shots, settings)).encode()
    return hashlib.sha256(about + (task.rows.round(6) + 0.0).tobytes()).hexdigest()


@dataclass
class Rehearsal(Observer):
    """Notes all that a piece of work asks, and answers with made-up values of the right shape."""

    tasks: dict[str, Task] = field(default_factory=dict)
    name: str = "rehearsal"
    facts: Mapping[str, Any] = field(default_factory=dict)

    def measure(self, request: OverlapRequest) -> Floats:
        self._note(request)
        first, second = request.pairs()
        values, apart = np.ones(len(first)), first != second
        values[apart] = rbf_gram(request.train, request.rows, 0.25)[first[apart], second[apart]]
        return np.tile(values, (len(request.scales), 1))

    def self_matches(self, request: OverlapRequest) -> Floats:
        self._note(request)
        return np.ones(request.bit_flips + 1)

    def _note(self, request: OverlapRequest) -> None:
        """Of requests that differ only in their tolerance, keep one that needs counts of ones."""
        if request.bit_flips or digest(request) not in self.tasks:
            self.tasks[digest(request)] = request

    def observe(self, tasks: Sequence[Expectations]) -> list[TaskResult]:
        self.tasks |= {digest(task): task for task in tasks}
        sizes = [(len(task.rows), len(task.paulis)) for task in tasks]
        return [TaskResult(np.random.default_rng(0).uniform(-0.5, 0.5, size), 0) for size in sizes]


@dataclass(frozen=True)
class Collected(Observer):
    """Answers from results that a device has already returned, by their tasks' digests."""

    name: str
    facts: Mapping[str, Any]
    results: Mapping[str, TaskResult]

    def measure(self, request: OverlapRequest) -> Floats:
        return self._find(request).values[..., request.bit_flips].copy()

    def self_matches(self, request: OverlapRequest) -> Floats:
        own = self._find(request).values[0, -len(request.rows) :]
        return own[: len(request.train), : request.bit_flips + 1].mean(axis=0)

    def observe(self, tasks: Sequence[Expectations]) -> list[TaskResult]:
        return [self._find(task) for task in tasks]

    def _find(self, task: Task) -> TaskResult:
        if (found := self.results.get(digest(task))) is None:
            raise QadError(
                "The work asks for other circuits than those that were approved and measured. "
                "Has its data changed meanwhile? Nothing more was spent."
            )
        return found
