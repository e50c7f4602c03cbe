"""Circuit records from and to PennyLane."""

from collections.abc import Callable, Iterable, Iterator
from inspect import signature
from numbers import Integral
from typing import Any

import autoray
import numpy as np
import pennylane as qml
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.quantum.circuit import GATES, Circuit, CircuitBuilder
from qad_core.quantum.expressions import Symbol, depends_on
from qad_core.quantum.weights import TracedWeights

# PennyLane picks its array library from each parameter's class.
autoray.register_backend(Symbol, "numpy")

_NAMES = {gate.pennylane: name for name, gate in GATES.items()}
_REVERSED_BY = {"RX": qml.Z, "RY": qml.X, "RZ": qml.X}
_UNOBSERVABLE = {"Identity", "GlobalPhase", "Barrier", "Snapshot"}


def from_pennylane(function: Callable[..., object], n_features: int) -> Circuit:
    """Trace `function(x)`, or `function(x, w)` with trainable weights, once on a symbolic row."""
    block = CircuitBuilder(n_features)
    quantum_function = function.func if isinstance(function, qml.QNode) else function
    weights = TracedWeights(block)
    try:
        arguments = (block.x.copy(), weights)[: 1 + _takes_weights(quantum_function)]
        tape = qml.tape.make_qscript(quantum_function)(*arguments)
        with qml.QueuingManager.stop_recording():
            gates = list(_decomposed(tape.operations))
    except QadError:
        raise
    except Exception as error:
        raise QadError(
            f"The feature map could not be traced on a row of {n_features} features "
            f"({type(error).__name__}: {error}). It must apply unitary gates whose angles are "
            "arithmetic or NumPy functions of x. To load x as amplitudes, use the map `amplitude`."
        ) from error
    labels = list(tape.wires)
    if all(isinstance(label, Integral) for label in labels):
        labels.sort()
    position = {label: index for index, label in enumerate(labels)}
    for name, wires, angle in gates:
        block.add(name, *(position[wire] for wire in wires), angle=angle)
    return weights.in_order(block.build(len(labels)))


def _takes_weights(function: Callable[..., object]) -> bool:
    """A second parameter with a default is a setting of the user's own, such as `reps=2`."""
    second = list(signature(function).parameters.values())[1:2]
    return any(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in second)


def _decomposed(operations: Iterable[Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yield (name, wires, angle) in the record's own gates."""
    for operation in operations:
        if operation.name in _NAMES:
            angle = np.asarray(operation.data[0]).item() if operation.data else None
            yield _NAMES[operation.name], operation.wires, angle
        elif operation.name == "MultiRZ" and len(operation.wires) == 2:
            yield from _decomposed([qml.IsingZZ(*operation.data, wires=operation.wires)])
        elif type(operation) is qml.ops.ControlledOp and operation.base.name in _REVERSED_BY:
            yield from _decomposed(_controlled_rotation(operation))
        elif operation.name not in _UNOBSERVABLE:
            if not operation.has_decomposition:
                raise QadError(
                    f"The feature map uses {operation.name}, which does not decompose into "
                    "unitary gates. Remove it: a fidelity kernel compares pure states."
                )
            yield from _decomposed(operation.decomposition())


def _controlled_rotation(operation: Any) -> list[Any]:
    """Two half turns cancel unless the controls flip one. PennyLane's own rule needs numbers."""
    rotation, (angle,), wires = type(operation.base), operation.base.data, operation.base.wires
    pauli = _REVERSED_BY[operation.base.name](wires)
    flip = qml.ctrl(pauli, operation.control_wires, operation.control_values)
    return [rotation(angle / 2, wires), flip, rotation(-angle / 2, wires), flip]


def to_pennylane(circuit: Circuit, row: NDArray[np.float64], weights: Any = ()) -> list[Any]:
    """Return the circuit's operations for one row, or broadcast over (n_rows, n_features).

    The `weights` reach their gates untouched, so PennyLane can differentiate by them.
    """
    rows = slice(None) if row.ndim == 2 else 0
    operations, weighted = [], depends_on(circuit.nodes, ("w",))
    for gate, angles in circuit.with_weights(np.zeros(len(weights))).bind(np.atleast_2d(row)):
        weight = circuit.weight_of(gate)
        if weight is None and gate.angle is not None and weighted[gate.angle]:
            raise QadError("An angle is a formula of weights. Call `with_weights` on it first.")
        values = [a[rows] for a in angles] if weight is None else [weights[weight]]
        operations.append(getattr(qml, GATES[gate.name].pennylane)(*values, wires=gate.wires))
    return operations
