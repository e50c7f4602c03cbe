"""A user's own circuit, in whatever form it comes, as a record with a name."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from qad_core.base.circuit_files import CIRCUIT_SUFFIXES, QASM_TEXT, is_circuit_file
from qad_core.base.errors import QadError
from qad_core.quantum.circuit import Circuit

MAX_BYTES = 20 * 10**6


@dataclass(frozen=True)
class OwnCircuit:
    name: str
    """It stands in the names of methods, as in `quantum:ladder.qasm:gp`."""
    circuit: Circuit

    def as_json(self) -> dict[str, Any]:
        """Return the form in which a spec holds the circuit itself."""
        return {"name": self.name, "circuit": json.loads(self.circuit.to_json())}


def is_own(source: Any) -> bool:
    """Tell a user's circuit from the name of a map."""
    return not isinstance(source, str) or is_circuit_file(source) or bool(QASM_TEXT.search(source))


def own_circuit(source: Any, n_features: int = 0) -> OwnCircuit:
    """Read a PennyLane function, a Qiskit circuit, a `Circuit`, a file, or what a file holds.

    Only a function needs `n_features`. It is traced on every call, because it may read values that
    have changed since.
    """
    if isinstance(source, OwnCircuit):
        return source
    name, circuit = _read(source, n_features)
    if not circuit.gates:
        raise QadError("The feature map applies no gates.")
    plain = re.sub(r"[^\w.()<>+-]+", "_", name or f"circuit-{circuit.digest()[:6]}")
    return OwnCircuit(plain[:60], circuit)


def _read(source: Any, n_features: int) -> tuple[str | None, Circuit]:
    if is_circuit_file(source):
        return Path(source).name, _from_file(Path(source).expanduser())
    match source:
        case Circuit():
            return None, source
        case str():
            return None, _from_text(source, qasm=True)
        case {"name": str(name), "circuit": listed} if len(source) == 2:
            return name, Circuit.from_json(json.dumps(listed, default=str))
        case list() | Mapping():
            return None, Circuit.from_json(json.dumps(source, default=str))
    if any(kind.__module__.startswith("qiskit.") for kind in type(source).__mro__):
        from qad_core.quantum.qiskit_import import from_qiskit

        circuit = from_qiskit(source)
        # Qiskit numbers the circuits that have no name, differently in each process.
        return None if re.fullmatch(r"circuit-[\d-]+", source.name) else source.name, circuit
    if callable(source):
        from qad_core.quantum.pennylane_io import from_pennylane

        return function_name(source), from_pennylane(source, n_features)
    raise QadError(
        "A feature map is a name, a PennyLane function, a Qiskit circuit, a Circuit, or a .qasm "
        f"or .json file. Got {source!r:.80}."
    )


def function_name(function: Any) -> str:
    return f"{getattr(function, '__name__', 'function')}()"


def _from_file(path: Path) -> Circuit:
    if path.suffix.lower() not in CIRCUIT_SUFFIXES:
        raise QadError(f"A circuit's file ends in .qasm or .json, got {path}.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise QadError(f"It is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return _from_text(path.read_text("utf-8-sig"), qasm=path.suffix.lower() != ".json")
    except OSError as error:
        raise QadError(f"Cannot read the circuit {path}: {error.strerror}.") from error
    except (QadError, UnicodeError) as error:
        raise QadError(f"Cannot read the circuit {path}. {error}") from error


@lru_cache(maxsize=32)  # A grid reads its file once for each cell.
def _from_text(text: str, qasm: bool) -> Circuit:
    if not qasm:
        return Circuit.from_json(text)
    from qad_core.quantum.qasm_import import from_qasm

    return from_qasm(text)
