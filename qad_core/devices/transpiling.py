"""A circuit record in a device's own gates. It is transpiled once, and rows are bound later."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import pi
from typing import Any

import numpy as np

from qad_core.base.errors import QadError
from qad_core.devices.layout import line_layout
from qad_core.devices.snapshots import snapshot
from qad_core.devices.tasks import LEVEL
from qad_core.quantum.circuit import Circuit, Gate
from qad_core.quantum.expressions import Node
from qad_core.quantum.qiskit_io import bound_qiskit, with_angle_parameters

SEED = 42
NATIVE = ("rz", "sx", "x", "cx", "cz", "ecr")

# Up to this width a calibration can be simulated, unless routing brings in spare qubits.
_NO_SPARES_UP_TO = 10


@dataclass(frozen=True)
class Compiled:
    """A circuit of `NATIVE` gates and barriers, whose wire w is the device's qubit `qubits[w]`.

    The original's qubits start on the wires `inputs`, and its qubit i ends on wire `outputs[i]`.
    """

    circuit: Circuit
    qubits: tuple[int, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def compile_for(circuit: Circuit, backend: Any, level: int = LEVEL) -> Compiled:
    _check_width(circuit, backend)
    logical, sources = with_angle_parameters(circuit)
    logical.measure_all()  # So that readout errors count in the choice of qubits.
    placed = _run(_placing(logical, backend, level), logical, backend)
    inputs = placed.layout.initial_index_layout(filter_ancillas=True)
    if len(_used(placed)) > circuit.n_qubits <= _NO_SPARES_UP_TO:
        from qiskit import transpile
        from qiskit.transpiler import CouplingMap

        # Route on a line, and then place that where the errors are lowest.
        routed = transpile(
            logical,
            coupling_map=CouplingMap.from_line(circuit.n_qubits),
            basis_gates=["rz", "sx", "x", "cx"],
            optimization_level=level,
            seed_transpiler=SEED,
        )
        placing = _placing(routed, backend, LEVEL)
        placing.init = None  # It would take the swaps out again.
        placed = _run(placing, routed, backend)
        line = placed.layout.initial_index_layout(filter_ancillas=True)
        inputs = [line[position] for position in routed.layout.initial_index_layout()]
    qubits = tuple(dict.fromkeys([*inputs, *_used(placed)]))
    wire = {placed.qubits[qubit]: position for position, qubit in enumerate(qubits)}
    nodes, gates, outputs = list(circuit.nodes), [], {}
    for step in placed.data:
        if step.name == "measure":
            outputs[placed.find_bit(step.clbits[0]).index] = wire[step.qubits[0]]
        elif step.name in NATIVE:
            angles = (_affine(angle, sources, nodes) for angle in step.params)
            gates.append(Gate(step.name, tuple(wire[qubit] for qubit in step.qubits), *angles))
        elif step.name != "barrier":
            raise QadError(
                f"{backend.name} uses the gate {step.name}, and qad knows only devices with "
                f"{', '.join(NATIVE)}. Choose another."
            )
    return Compiled(
        Circuit(len(qubits), circuit.n_features, tuple(nodes), tuple(gates)),
        qubits,
        tuple(map(qubits.index, inputs)),
        tuple(outputs[bit] for bit in range(circuit.n_qubits)),
    )


def two_qubit_gates(
    circuit: Circuit,
    device: str = "fake_manila",
    level: int = 1,
    seed: int = SEED,
    row: Sequence[float] | None = None,
) -> int:
    """Count after transpiling. With `row` bound first, levels 2 and 3 can merge more gates."""
    _check_width(circuit, backend := snapshot(device))
    logical = with_angle_parameters(circuit)[0] if row is None else bound_qiskit(circuit, row)
    return _run(_pass_manager(backend, level, seed), logical, backend).num_nonlocal_gates()


def with_delays(circuit: Any, target: Any) -> Any:
    """Have Qiskit run each gate as late as possible, and write the waits out."""
    from qiskit.transpiler import PassManager
    from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay

    passes = [ALAPScheduleAnalysis(target=target), PadDelay(fill_very_end=False, target=target)]
    return PassManager(passes).run(circuit)


def count_two_qubit(circuit: Circuit) -> int:
    return sum(len(gate.wires) == 2 and gate.name != "barrier" for gate in circuit.gates)


def undone(circuit: Circuit) -> Circuit:
    """Return the inverse of a circuit of native gates, in native gates."""
    nodes = list(circuit.nodes)
    gates = [part for gate in reversed(circuit.gates) for part in _inverse(gate, nodes)]
    return replace(circuit, nodes=tuple(nodes), gates=tuple(gates))


def folded(circuit: Circuit, scale: int) -> Circuit:
    """Run each pulse G as G(G†G)^((scale − 1)/2). Barriers keep any later pass from undoing it.

    RZ is a change of frame, which takes no time and has no error, so it is left as it is.
    """
    if scale < 1 or scale % 2 == 0:
        raise QadError(f"A fold's scale is an odd number from 1, got {scale}.")
    nodes, gates = list(circuit.nodes), []
    for gate in circuit.gates:
        gates.append(gate)
        if gate.name != "rz" and scale > 1:
            fence = Gate("barrier", gate.wires)
            gates += [fence, *_inverse(gate, nodes), fence, gate] * (scale // 2)
    return replace(circuit, nodes=tuple(nodes), gates=tuple(gates))


def in_basis(circuit: Circuit, wires: Sequence[int], letters: str) -> Circuit:
    """Add the pulses after which measuring `wires[i]` measures `letters[i]`."""
    nodes, gates = list(circuit.nodes), list(circuit.gates)
    for letter, wire in zip(letters, wires, strict=True):
        if letter == "X":
            gates.append(Gate("rz", (wire,), _add(nodes, "const", pi / 2)))
        if letter in "XY":
            gates.append(Gate("sx", (wire,)))
    return replace(circuit, nodes=tuple(nodes), gates=tuple(gates))


def _inverse(gate: Gate, nodes: list[Node]) -> list[Gate]:
    if gate.angle is not None:
        if nodes[gate.angle][0] == "const":
            return [gate._replace(angle=_add(nodes, "const", -nodes[gate.angle][1]))]
        return [
            gate._replace(angle=_add(nodes, "multiply", _add(nodes, "const", -1.0), gate.angle))
        ]
    if gate.name == "sx":
        turn = Gate("rz", gate.wires, _add(nodes, "const", pi))
        return [turn, gate, turn]
    return [gate]


def _affine(angle: Any, sources: dict[Any, int], nodes: list[Node]) -> int:
    """Add a transpiled angle to the table: a constant plus multiples of the original angles."""
    parameters = sorted(getattr(angle, "parameters", ()), key=sources.__getitem__)
    offset = angle.bind(dict.fromkeys(parameters, 0.0)) if parameters else angle
    total = _add(nodes, "const", float(offset))
    for parameter in parameters:
        slope = _add(nodes, "const", float(np.real(angle.gradient(parameter))))
        total = _add(nodes, "add", total, _add(nodes, "multiply", slope, sources[parameter]))
    return total


def _add(nodes: list[Node], *node: Any) -> int:
    nodes.append(node)
    return len(nodes) - 1


def _used(placed: Any) -> tuple[int, ...]:
    touched = {qubit for step in placed.data if step.name != "barrier" for qubit in step.qubits}
    return tuple(sorted(placed.find_bit(qubit).index for qubit in touched))


def _check_width(circuit: Circuit, backend: Any) -> None:
    if circuit.n_qubits > backend.num_qubits:
        raise QadError(
            f"The circuit has {circuit.n_qubits} qubits and {backend.name} has "
            f"{backend.num_qubits}. Use fewer qubits, or a larger device such as fake_fez."
        )


def _run(manager: Any, circuit: Any, backend: Any) -> Any:
    from qiskit.transpiler import TranspilerError

    try:
        return manager.run(circuit)
    except TranspilerError as error:
        raise QadError(f"Qiskit cannot transpile this for {backend.name}: {error}") from error


def _placing(circuit: Any, backend: Any, level: int) -> Any:
    """Place a line of gates on the best path of qubits, and leave any other circuit to Qiskit."""
    return _new_pass_manager(backend, level, SEED, line_layout(circuit, backend.target))


@lru_cache(maxsize=32)
def _pass_manager(backend: Any, level: int, seed: int) -> Any:
    return _new_pass_manager(backend, level, seed, None)


def _new_pass_manager(backend: Any, level: int, seed: int, layout: list[int] | None) -> Any:
    from qiskit import generate_preset_pass_manager

    if level not in range(4):
        raise QadError(f"The transpiler's level is 0, 1, 2 or 3, got {level!r}.")
    return generate_preset_pass_manager(level, backend, initial_layout=layout, seed_transpiler=seed)
