"""Circuits from Qiskit, OpenQASM and JSON, amplitude encoding, and the product twin."""

import json

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector

from qad_core import QadError, gram
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.maps import MAPS, feature_circuit
from qad_core.quantum.qiskit_io import to_qasm

HEAD = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'


def rows_of(width, count=4):
    return np.random.default_rng(width).uniform(-2, 2, (count, width))


def by_qiskit(circuit, rows):
    states = np.array([Statevector(circuit.assign_parameters(row)).data for row in rows])
    return np.abs(states.conj() @ states.T) ** 2


def with_features(seed):
    """A random circuit of Qiskit's standard gates, whose angles are formulas of 12 features."""
    rng, x = np.random.default_rng(seed), ParameterVector("θ", 12)
    circuit = QuantumCircuit(4)
    for i, feature in enumerate(x):
        circuit.ry(feature, i % 4)
    for instruction in random_circuit(4, 5, max_operands=3, seed=seed).data:
        gate = instruction.operation
        if gate.params:
            a, b = (x[i] for i in rng.integers(12, size=2).tolist())
            gate = gate.base_class(*(p * a - b * a / 3 for p in gate.params))
        circuit.append(gate, instruction.qubits)
    return circuit


@pytest.mark.parametrize("seed", range(8))
def test_random_circuits_agree_with_qiskit_as_objects_and_as_files(seed, tmp_path):
    circuit, rows = with_features(seed), rows_of(12)
    (tmp_path / "own.qasm").write_text(qasm3.dumps(circuit, disable_constants=True))
    (tmp_path / "own.json").write_text(feature_circuit(circuit, 12).to_json())
    for form in circuit, tmp_path / "own.qasm", str(tmp_path / "own.json"):
        np.testing.assert_allclose(
            gram(rows, feature_map=form), by_qiskit(circuit, rows), atol=1e-10
        )


@pytest.mark.parametrize(
    "circuit",
    [
        library.zz_feature_map(3),
        library.pauli_feature_map(3, paulis=["X", "YZ", "ZZZ"]),
        library.efficient_su2(3, reps=1),
    ],
)
def test_qiskits_own_maps(circuit):
    rows, measured = rows_of(circuit.num_parameters), circuit.measure_all(inplace=False)
    np.testing.assert_allclose(
        gram(rows, feature_map=measured), by_qiskit(circuit, rows), atol=1e-10
    )


def test_any_names_functions_and_a_gate_that_is_named_like_a_standard_one():
    a, b = Parameter("x[1] + a"), Parameter("β")
    own = QuantumCircuit(1, name="h")
    own.ry(0.3, 0)
    circuit = QuantumCircuit(2)
    circuit.rx((a * b).sin() ** 2 - abs(a).arctan(), 0)
    circuit.append(own.to_gate(), [0])
    circuit.cry(-(b**2) + a.exp() / 7, 0, 1, ctrl_state=0)
    rows = rows_of(2)
    np.testing.assert_allclose(
        gram(rows, feature_map=circuit), by_qiskit(circuit, rows), atol=1e-10
    )


def test_openqasm_as_people_write_it():
    text = """// A ladder.
    OPENQASM 3.0;
    include "stdgates.inc";
    const int n = 3;
    input array[float[64], n] x;
    input float last;
    qubit[n] q;
    bit[3] c;
    gate turn(t) a, b { cx a, b; rz(t / 2) b; cx a, b; }
    h q;
    for int i in [0:n - 1] { ry(arctan(x[i]) + pi / 4) q[i]; }
    for int i in [0:1] { turn(x[i] * last) q[i], q[i + 1]; }
    inv @ ctrl @ rx(sqrt(last ** 2)) q[0], q[2];
    c = measure q;
    """

    def same(x):
        for i in range(3):
            qml.H(i)
            qml.RY(np.arctan(x[i]) + np.pi / 4, i)
        for i in range(2):
            qml.IsingZZ(x[i] * x[3] / 2, [i, i + 1])
        qml.CRX(-abs(x[3]), [0, 2])

    rows = rows_of(4)
    np.testing.assert_allclose(
        gram(rows, feature_map=text), gram(rows, feature_map=same), atol=1e-12
    )


def test_qiskits_exports_with_gates_whose_arguments_are_named_like_the_inputs():
    x, a = ParameterVector("x", 2), Parameter("a")
    block = QuantumCircuit(2, name="block", global_phase=0.4)
    block.ry((a**2) ** 1.5, 0)
    block.cx(0, 1)
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    circuit.append(library.zz_feature_map(2, 1).assign_parameters(x).to_gate(), [0, 2])
    circuit.append(block.to_gate({a: x[1]}).control(1), [2, 1, 0])
    rows = rows_of(2)
    for form in circuit, qasm3.dumps(circuit):
        np.testing.assert_allclose(
            gram(rows, feature_map=form), by_qiskit(circuit, rows), atol=1e-10
        )


@pytest.mark.parametrize(
    "call",
    [
        "inv @ own(a, b) q[0], q[1];",
        "pow(-2) @ own(1.1, 0.3) q[2], q[0];",
        "negctrl @ inv @ own(a, b) q[1], q[2], q[0];",
        "ctrl @ U(a, b, 0.2) q[0], q[2]; ctrl(2) @ x q[0], q[1], q[2];",
        "ctrl @ negctrl @ rz(a) q[2], q[0], q[1];",
        "pow(0.5) @ x q[0]; ctrl @ gphase(a) q[1]; gphase(1);",
        "let ends = q[{0, 2}]; own(a, b) q[1], ends; phase(b) q[1:]; CX q[-1], q[0];",
    ],
)
def test_modifiers_and_registers_agree_with_qiskits_importer(call):
    text = HEAD + (
        "gate own(k, m) i, j { ry(k) i; gphase(m); cx i, j; rx(k - m) j; }"
        f"input float a; input float b; qubit[3] q; h q; rz(b) q; {call} ry(a) q;"
    )
    # The importer has no controlled phase, and no mix of qubits and registers.
    spelt = text.replace("q[1], ends;", "q[1], q[0]; own(a, b) q[1], q[2];")
    circuit, rows = qasm3.loads(spelt.replace("ctrl @ gphase", "p")), rows_of(2)
    np.testing.assert_allclose(gram(rows, feature_map=text), by_qiskit(circuit, rows), atol=1e-10)


def test_openqasm_with_variables_arrays_resets_and_gates_that_only_qiskit_defines():
    text = (
        HEAD
        + """
    const int n = 2;
    input array[float, n] x;
    input array[float, 2, n] w;
    array[float, n] scale = {0.5, 2};
    gate squash(t) r { ry(n * arctan(t)) r; }
    qubit[n] q;
    bit[n] c;
    reset q;
    for uint i in {0, 1} { float t = scale[i] * x[i]; squash(t + w[1, i]) q[i]; }
    rzz(x[0] * x[1]) q[0], q[n - 1];
    for int i in [0:n - 1] { barrier q[i]; c[i] = measure q[i]; }
    """
    )

    def same(x):
        qml.RY(2 * np.arctan(0.5 * x[0] + 0.3), 0)
        qml.RY(2 * np.arctan(2 * x[1] + 0.4), 1)
        qml.IsingZZ(x[0] * x[1], [0, 1])

    rows, circuit = rows_of(2), feature_circuit(text, 2).with_weights([0.1, 0.2, 0.3, 0.4])
    np.testing.assert_allclose(gram(rows, feature_map=circuit), gram(rows, feature_map=same))


def test_a_qiskit_circuit_may_start_from_a_state_hold_loops_and_be_edited_between_calls():
    x, rows = Parameter("lambda"), rows_of(1)
    circuit, plain = QuantumCircuit(1), QuantumCircuit(1)
    circuit.initialize([0.6, 0.8], 0)
    plain.ry(2 * np.arccos(0.6), 0)
    for turns in 2, 3:
        with circuit.for_loop(range(turns)):
            circuit.rx(x, 0)
        plain.rx(turns * x, 0)
        np.testing.assert_allclose(gram(rows, feature_map=circuit), by_qiskit(plain, rows))


def test_openqasm_2_is_told_how_to_declare_its_features():
    with pytest.raises(QadError, match=r"OpenQASM 2, .* `input float x0;`"):
        gram([[0.0]], feature_map='OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; h q[0];')


def test_exported_inputs_bind_in_order_and_come_back():
    text, rows = to_qasm(feature_circuit("dense", 12)), rows_of(12)
    np.testing.assert_allclose(by_qiskit(qasm3.loads(text), rows), gram(rows), atol=1e-10)
    bound = qasm3.loads(to_qasm(feature_circuit("dense", 12), rows[0]))
    assert Statevector(qasm3.loads(text).assign_parameters(rows[0])).equiv(Statevector(bound))
    unpadded = HEAD + "".join(f"input float {n};" for n in sorted(f"x{i}" for i in range(12)))
    unpadded += "qubit[12] q;" + "".join(f"ry({i + 1} * x{i}) q[{i}];" for i in range(12))
    expected = gram(rows * np.arange(1, 13), feature_map="angle", reps=1)
    np.testing.assert_allclose(gram(rows, feature_map=unpadded), expected, atol=1e-12)


def test_an_own_circuit_is_applied_once():
    def embedding(x):
        qml.AngleEmbedding(x, range(2))

    rows = [[0, 0], [np.pi / 2, 0]]
    assert gram(rows, feature_map=embedding)[0, 1] == pytest.approx(0.5)
    assert gram(rows, feature_map=embedding, reps=2)[0, 1] == pytest.approx(0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("qubit q; h q;", "no parameters"),
        ("input float x; qubit q;\nry(x q;", "line 4"),
        ("input float x; qubit q; ry(y) q;", "y is not known"),
        ("input float x; qubit q; ry(1/2*x) q;", "Write 1.0/2"),
        ("input float x; qubit q;\nry(x ^ 2) q;", r"line 4 .* written \*\*"),
        ("input float x; qubit[2] q; ry(x) q[2];", "from 0 to 1"),
        ("input float x; qubit[2] q; ry(x) q[0], q[1];", "takes 1 angle and 1 qubit"),
        ("input float x; qubit q; ry(x) q; cx q, q;", "same qubit twice"),
        ("input float x; qubit q; ry(x) x;", "no qubit"),
        ("input float x; qubit q; ry(1e999 * x) q;", "finite"),
        ("input float x; qubit q; float t = x; t = 2 * x; ry(t) q;", "does not read `t = 2"),
        ("input float x; qubit q; gate g a { g a; } g q;", "g is not defined"),
        ("input float x; qubit q; pow(1000000000) @ ry(x) q;", "limit of 200,000"),
        ("input float x; qubit q; nope(x) q;", "nope"),
        ("input float x; qubit q; ry(x) q; reset q;", "reset"),
        ("input float x; qubit q; bit c; c = measure q; ry(x) q;", "a measurement"),
        ("input float x; qubit[1000000000] q;", "1 to 4,096"),
        ("input float x; qubit q; for int i in [0:1000000000] {}", "limit of 200,000"),
        (
            "input float x; input float y; qubit q; ry(x + y) q;",
            "takes 2 features a row, and got 1",
        ),
        (
            "input float x; qubit q; gate g0 a { h a; }"
            + "".join(f"gate g{i + 1} a {{ g{i} a; g{i} a; }}" for i in range(40))
            + "g40 q;",
            "limit of 200,000",
        ),
    ],
)
def test_bad_openqasm_gets_its_cause(body, message):
    with pytest.raises(QadError, match=message):
        gram([[0.0]], feature_map=HEAD + body)


@pytest.mark.parametrize(
    ("nodes", "gate"),
    [
        ([["x", 1]], ["ry", [0], 0]),
        ([["sin", 0]], ["ry", [0], 0]),
        ([["x", 0], ["eval", 0]], ["ry", [0], 1]),
        ([["x", 0]], ["ry", [2], 0]),
        ([["x", 0]], ["ry", [0], None]),
        ([["x", 0]], ["rzz", [1, 1], 0]),
        ([["x", 0]], ["h", [0], 0]),
        ([["x", 0]], ["u", [0], 0]),
    ],
)
def test_a_record_that_compiled_code_could_not_trust_is_refused(nodes, gate):
    with pytest.raises(QadError, match="not a circuit"):
        Circuit.from_json(json.dumps([2, 1, nodes, [gate]]))


@pytest.mark.parametrize("width", [1, 2, 3, 5, 8, 19])
def test_amplitudes_agree_with_pennylane(width):
    rows, wires = rows_of(width, 6), range(max((width - 1).bit_length(), 1))
    rows[0, 1:], rows[1, :-1] = 0, -0.0

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def state(row):
        qml.AmplitudeEmbedding(row, wires, pad_with=0, normalize=True)
        return qml.state()

    states = np.array(list(map(state, rows))).real
    np.testing.assert_allclose(
        gram(rows, feature_map="amplitude"), (states @ states.T) ** 2, atol=1e-12
    )
    first = np.eye(1, width)
    assert gram(-0.0 * first, first, feature_map="amplitude") == pytest.approx(1)


def twin_gram(feature_map, rows, **settings):
    twin = feature_circuit(feature_map, rows.shape[1], **settings).without_entanglers()
    return gram(rows, feature_map=twin)


def test_the_product_twin_does_not_depend_on_how_entanglers_are_spelt():
    def iqp(couple):
        def circuit(x):
            for i in range(3):
                qml.H(i)
                qml.RZ(x[i], i)
            for i, j in (0, 1), (0, 2), (1, 2):
                couple(x[i] * x[j], i, j)

        return circuit

    spellings = [
        lambda t, i, j: qml.IsingZZ(t, [i, j]),
        lambda t, i, j: (qml.CNOT([i, j]), qml.RZ(t, j), qml.CNOT([i, j])),
        lambda t, i, j: (qml.H(j), qml.CZ([i, j]), qml.RX(t, j), qml.CZ([i, j]), qml.H(j)),
        lambda t, i, j: (
            qml.IsingZZ(t, [i, j]),
            qml.MultiRZ(t, [0, 1, 2]),
            qml.MultiRZ(-t, [0, 1, 2]),
        ),
        lambda t, i, j: qml.PauliRot(t, "XY", [i, j]),
    ]
    rows = rows_of(3)
    for couple in spellings:
        np.testing.assert_allclose(twin_gram(iqp(couple), rows, reps=2), twin_gram("iqp", rows))
    np.testing.assert_allclose(twin_gram(library.zz_feature_map(3), rows), twin_gram("zz", rows))


@pytest.mark.parametrize("name", [name for name in MAPS if MAPS[name].entanglement])
@pytest.mark.parametrize("entanglement", ["linear", "ring", "full"])
def test_a_named_maps_twin_is_that_map_with_no_pairs(name, entanglement):
    for width in 2, 3, 5:
        twin = feature_circuit(name, width, 3, entanglement).without_entanglers()
        rows = rows_of(width)
        plain = gram(rows, feature_map=name, reps=3, entanglement="none")
        np.testing.assert_allclose(gram(rows, feature_map=twin), plain)


def test_a_template_that_gets_all_the_weights_is_told_how_to_size_them():
    def layers(x, w):
        qml.StronglyEntanglingLayers(w, range(2))

    with pytest.raises(QadError, match=r"w\[:24\].reshape"):
        feature_circuit(layers, 2)
