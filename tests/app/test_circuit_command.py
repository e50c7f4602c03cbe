import numpy as np
import pytest

pytest.importorskip("qiskit_ibm_runtime")
pytest.importorskip("qiskit_qasm3_import")

import openqasm3
from qiskit import qasm3
from qiskit.quantum_info import Statevector

from qad_core import gram
from qad_core.base.errors import QadError
from qad_core.quantum.circuit import CircuitBuilder
from qad_core.quantum.maps import MAPS
from qad_core.quantum.qiskit_io import to_qasm

X, Y = [0.1, -0.7, np.pi / 4 + 1e-7], [0.5, 0.2, -0.3]
ROW = ",".join(map(str, X + Y))


def all_zeros(text, **inputs):
    circuit = qasm3.loads(text).remove_final_measurements(inplace=False)
    return Statevector(circuit.assign_parameters(inputs)).probabilities()[0]


@pytest.mark.parametrize("name", sorted(MAPS))
def test_an_exported_overlap_gives_the_kernel(qad, name):
    expected = pytest.approx(gram([X], [Y], feature_map=name)[0, 0], abs=1e-10)
    command = "circuit", name, "--qubits", 3, "--overlap"
    inputs = {f"{letter}{i}": row[i] for letter, row in (("x", X), ("y", Y)) for i in range(3)}
    if name == "amplitude":  # OpenQASM has no two-argument arctangent.
        assert "Give the row's values" in qad(*command).err
    else:
        assert all_zeros(qad(*command).out, **inputs) == expected
    assert all_zeros(qad(*command, "--row", ROW, "--json").json()["qasm"]) == expected


def test_a_device_gets_its_own_gates_and_folds(qad):
    command = "circuit", "--qubits", 3, "--overlap", "--row", ROW, "--device", "fake_manila"
    plain, folded = qad(*command).out, qad(*command, "--scale", 3).out
    assert all_zeros(folded) == pytest.approx(gram([X], [Y])[0, 0], abs=1e-10)
    assert folded.count("cx ") == 3 * plain.count("cx ") > 0
    assert "ry(" not in plain


def test_weights_and_functions():
    builder = CircuitBuilder(1)
    builder.add("ry", 0, angle=np.sin(builder.x[0]) ** 2)
    builder.add_trainable("rxx", 0, 1, weight=0)
    text = to_qasm(builder.build(2, 1))
    assert openqasm3.parse(text).version == "3.0"
    assert "input float[64] w0;" in text and "sin(x0)" in text
    builder.add("rz", 0, angle=np.tanh(builder.x[0]))
    with pytest.raises(QadError, match="tanh"):
        to_qasm(builder.build(2, 1))
    assert str(np.tanh(0.5)) in to_qasm(builder.build(2, 1).with_weights([1.0]), [0.5])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("circuit dens", "Did you mean 'dense'"),
        ("circuit --row 1,2", "takes 8 angles; got 2"),
        ("circuit --row 1;2", "finite numbers"),
        ("circuit --qubits 1 --row nan", "finite numbers"),
        ("circuit --scale 3", "needs --device"),
        ("circuit --device fake_fez", "give a row"),
        ("circuit --qubits 1 --row 1 --device ibm_fez", "Did you mean 'fake_fez'"),
        ("devices --cancel nothing", "no request 'nothing'"),
    ],
)
def test_bad_input(qad, arguments, message):
    result = qad(*arguments.split())
    assert (result.code, result.out) == (2, "") and message in result.err


def test_listing(qad):
    assert qad("devices", "--calibrations", "--json").json()["fake_manila"] == 5
    assert qad("devices", "--json").json()["jobs"] == []
