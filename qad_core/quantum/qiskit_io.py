"""Circuit records to Qiskit and to OpenQASM 3. Wire q is qubit q."""

from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from qad_core.base.errors import QadError, require
from qad_core.quantum.circuit import Circuit, Gate
from qad_core.quantum.expressions import Evaluator, depends_on

# What Qiskit writes of a parameter under a name that OpenQASM 3 has too.
_IN_QASM = {"x", "w", "const", "add", "subtract", "multiply", "divide", "power"}
_IN_QASM |= {"sin", "cos", "tan", "exp", "log"}


def to_qiskit(circuit: Circuit) -> Any:
    """Return a `QuantumCircuit` whose parameter `x[i]` is feature i, and `w[i]` weight i."""
    vector = _qiskit().circuit.ParameterVector
    return _symbolic(circuit, vector("x", circuit.n_features), vector("w", circuit.n_weights))


def bound_qiskit(circuit: Circuit, row: Sequence[float]) -> Any:
    values = np.asarray(row, dtype=np.float64)
    if values.shape != (circuit.n_features,):
        raise QadError(f"The circuit takes {circuit.n_features} angles, got {values.size}.")
    bound = circuit.bind(values[None])
    return _build(circuit, ((gate, [angle[0] for angle in angles]) for gate, angles in bound))


def with_angle_parameters(circuit: Circuit) -> tuple[Any, dict[Any, int]]:
    """Make each angle that depends on the row one parameter, and say which node each stands for.

    NumPy then computes the angles, so a map may use functions that Qiskit's parameters lack.
    """
    nodes = circuit.nodes
    varies = depends_on(nodes, ("x", "w"))
    used = sorted({gate.angle for gate in circuit.gates if gate.angle is not None})
    Evaluator(nodes, used)  # It refuses weights without values.
    fixed, free = ([node for node in used if varies[node] == kind] for kind in (False, True))
    numbers = Evaluator(nodes, fixed)(np.zeros((1, circuit.n_features)))[:, 0]
    parameters = _qiskit().circuit.ParameterVector("angle", len(free))
    angles = dict(zip(fixed + free, [*numbers, *parameters], strict=True))
    gates = ((gate, [] if gate.angle is None else [angles[gate.angle]]) for gate in circuit.gates)
    return _build(circuit, gates), dict(zip(parameters, free, strict=True))


def to_qasm(circuit: Circuit, row: Sequence[float] | None = None, *, overlap: bool = False) -> str:
    """Write the circuit as OpenQASM 3, with inputs `x0`, `x1`, … unless `row` gives their values.

    From eleven on they are `x00`, `x01`, …, because Qiskit binds a row in alphabetical order.
    With `overlap` it is U(x), then U†(y), then a measurement, and `row` holds x and then y.
    """
    qiskit, n = _qiskit(), circuit.n_features
    if row is None:
        _check_functions(circuit)
        x, y, w = (
            [qiskit.circuit.Parameter(f"{letter}{i:0{len(str(count - 1))}}") for i in range(count)]
            for letter, count in (("x", n), ("y", n), ("w", circuit.n_weights))
        )
        halves = [_symbolic(circuit, inputs, w) for inputs in (x, y)[: 1 + overlap]]
    else:
        halves = [bound_qiskit(circuit, part) for part in split_row(row, n, overlap)]
    whole = halves[0]
    if overlap:
        whole.barrier()
        whole.compose(halves[1].inverse(), inplace=True)
        whole.measure_all()
    return write_qasm(whole)


def split_row(row: Sequence[float], n_features: int, overlap: bool) -> Any:
    """Return the one row, or an overlap's two, as an array."""
    if len(row) != n_features * (1 + overlap):
        wanted = f"2 × {n_features} angles, x and then y" if overlap else f"{n_features} angles"
        raise QadError(f"The circuit takes {wanted}; got {len(row)}.")
    return np.reshape(np.asarray(row, dtype=np.float64), (-1, n_features))


def write_qasm(circuit: Any) -> str:
    from qiskit import qasm3

    return qasm3.dumps(circuit, disable_constants=True)  # Or it rounds angles near π/k to those.


def _check_functions(circuit: Circuit) -> None:
    if others := sorted({node[0] for node in circuit.nodes} - _IN_QASM):
        raise QadError(
            f"The circuit applies {', '.join(others)} to its row, which cannot be exported as a "
            "formula. Give the row's values."
        )


def _symbolic(circuit: Circuit, features: Iterable[Any], weights: Iterable[Any]) -> Any:
    row = np.array([[*features, *weights]], dtype=object)
    try:
        bound = circuit.weights_as_features().bind(row)
    except TypeError as error:
        raise QadError(f"Qiskit's parameters lack a function of this circuit: {error}.") from error
    return _build(circuit, ((gate, [angle[0] for angle in angles]) for gate, angles in bound))


def _build(circuit: Circuit, gates: Iterable[tuple[Gate, list[Any]]]) -> Any:
    converted = _qiskit().QuantumCircuit(circuit.n_qubits)
    for gate, angles in gates:
        getattr(converted, gate.name)(*angles, *gate.wires)
    return converted


def _qiskit() -> ModuleType:
    return require("qiskit", extra="qiskit", purpose="Converting a circuit to Qiskit")
