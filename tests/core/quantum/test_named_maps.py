"""The named maps against circuits written directly in PennyLane and Qiskit."""

from itertools import combinations, product

import numpy as np
import pennylane as qml
import pytest

from qad_core import gram
from qad_core.quantum.maps import ENTANGLEMENTS, MAPS

BACKENDS = ["auto", "statevector", "mps", "default.qubit", "lightning.qubit"]
DEFAULTS = {
    "dense": "ring",
    "dense_all": "full",
    "angle": "none",
    "dense_no_ent": "none",
    "iqp": "full",
    "zz": "full",
    "covariant": "ring",
    "hardware_efficient": "linear",
}


def apply_block(name, entanglement, x):
    n = x.shape[1]
    line = [(i, i + 1) for i in range(n - 1)]
    closing = [(n - 1, 0)] if n > (2 if name in ("iqp", "zz") else 1) else []
    full = list(combinations(range(n), 2))
    pairs = {"none": [], "linear": line, "ring": line + closing, "full": full}
    pairs = (pairs | {"brick": line[::2] + line[1::2]})[entanglement]
    if name == "iqp":
        qml.IQPEmbedding(x, range(n), pattern=pairs)
        return
    for i in range(n):
        if name == "zz":
            qml.Hadamard(i)
            qml.PhaseShift(2 * x[:, i], i)
        elif name == "hardware_efficient":
            qml.RZ(x[:, i], i)
            qml.SX(i)
            qml.RZ(x[:, i], i)
        else:
            qml.RY(x[:, i], i)
    for i, j in pairs:
        if name == "zz":
            qml.IsingZZ(2 * (np.pi - x[:, i]) * (np.pi - x[:, j]), (i, j))
        else:
            qml.CNOT((i, j))
    if name == "covariant":
        qml.AngleEmbedding(x, range(n), rotation="Z")


def pennylane_gram(name, entanglement, reps, rows):
    @qml.qnode(qml.device("default.qubit", wires=rows.shape[1]))
    def states():
        for _ in range(reps):
            apply_block(name, entanglement, rows)
        return qml.state()

    psi = states()
    return np.abs(psi.conj() @ psi.T) ** 2


def near_rows(rng, n):
    """Rows close enough for large fidelities, so that an absolute tolerance means something."""
    return rng.uniform(-np.pi, np.pi, n) + rng.normal(size=(3, n)) * [[0], [0.1 / n], [1]]


@pytest.mark.parametrize("entanglement", ENTANGLEMENTS)
@pytest.mark.parametrize("name", ["dense", "iqp", "zz", "covariant", "hardware_efficient"])
def test_every_back_end_agrees_with_pennylane(name, entanglement):
    rng = np.random.default_rng(0)
    for n, reps in product(range(1, 13), range(1, 5)):
        rows = near_rows(rng, n)
        expected = pennylane_gram(name, entanglement, reps, rows)
        for backend in BACKENDS:
            got = gram(
                rows, feature_map=name, reps=reps, entanglement=entanglement, backend=backend
            )
            np.testing.assert_allclose(
                got, expected, rtol=0, atol=1e-10, err_msg=f"{n=} {reps=} {backend=}"
            )


@pytest.mark.parametrize("name", [name for name in MAPS if name != "amplitude"])
def test_each_name_has_its_default_and_takes_every_entanglement(name):
    rows = near_rows(np.random.default_rng(1), 5)
    for entanglement in [None, *ENTANGLEMENTS]:
        expected = pennylane_gram(name, entanglement or DEFAULTS[name], 2, rows)
        got = gram(rows[:2], rows, feature_map=name, entanglement=entanglement)
        np.testing.assert_allclose(got, expected[:2], rtol=0, atol=1e-10)


@pytest.mark.parametrize("entanglement", ["linear", "ring", "full"])
def test_zz_agrees_with_qiskit(entanglement):
    library = pytest.importorskip("qiskit.circuit.library")
    from qiskit.quantum_info import Statevector

    rng = np.random.default_rng(2)
    for n, reps in product(range(1, 13), range(1, 5)):
        rows = near_rows(rng, n)
        pattern = {"ring": "circular"}.get(entanglement, entanglement)
        circuit = (
            library.zz_feature_map(n, reps=reps, entanglement=pattern)
            if n > 1
            else library.z_feature_map(1, reps=reps)
        )
        psi = np.array([Statevector(circuit.assign_parameters(row)).data for row in rows])
        got = gram(rows, feature_map="zz", reps=reps, entanglement=entanglement)
        np.testing.assert_allclose(got, np.abs(psi.conj() @ psi.T) ** 2, rtol=0, atol=1e-10)


def test_one_rotation_per_feature_gives_the_product_of_cosines():
    assert gram([[0, 0]], [[np.pi / 2, np.pi / 3]], feature_map="angle", reps=1) == pytest.approx(
        0.375
    )
    wide = gram(np.zeros((1, 100)), np.full((1, 100), 0.1), feature_map="angle", reps=1)
    assert wide == pytest.approx(0.778720, abs=1e-6)
