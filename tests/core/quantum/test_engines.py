"""Every host engine on random circuits, and the blocks that they work in."""

import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pennylane as qml
import pytest

from qad_core import gram
from qad_core.quantum import engine as engine_module
from qad_core.quantum.backends import candidates
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.pennylane_io import to_pennylane
from qad_core.quantum.planner import block_rows


def host_engines(circuit, precision="float64"):
    engines = {
        **candidates(circuit, "cpu", "statevector", precision),
        **candidates(circuit, "cpu", "mps", precision),
    }
    return {
        name: engine
        for name, engine in engines.items()
        if engine.cost.pair_seconds < 1e-3 and engine.cost.compile_seconds < 0.3
    }


def pennylane_states(circuit, rows):
    device = qml.device("default.qubit", wires=circuit.n_qubits)
    tapes = [qml.tape.QuantumScript(to_pennylane(circuit, row), [qml.state()]) for row in rows]
    return np.array(qml.execute(tapes, device))


def test_every_engine_agrees_with_pennylane_on_random_circuits(random_circuit, engine_grams):
    used = []
    for seed in range(200):
        circuit = random_circuit(seed)
        rows = np.random.default_rng(seed).normal(size=(5, 3))
        psi = pennylane_states(circuit, rows)
        expected = np.abs(psi.conj() @ psi[:3].T) ** 2
        for name, engine in host_engines(circuit).items():
            got = engine_grams(engine, rows[:3], rows[3:])
            np.testing.assert_allclose(got, expected, rtol=0, atol=1e-11, err_msg=f"{seed} {name}")
            used.append(name)
    assert min(map(used.count, ["blas", "fused", "trellis", "gatewise"])) >= 20


@pytest.mark.parametrize("precision, tolerance", [("float64", 1e-12), ("float32", 2e-5)])
@pytest.mark.parametrize("name", ["dense", "hardware_efficient"])
@pytest.mark.parametrize("n_train, n_query", [(1, 1), (7, 50), (33, 17), (1100, 530)])
def test_engines_agree_at_any_number_of_rows(
    name, n_train, n_query, precision, tolerance, engine_grams
):
    circuit = feature_circuit(name, 4)
    rows = np.random.default_rng(0).normal(size=(n_train + n_query, 4))
    states = candidates(circuit, "default.qubit", "statevector", "float64")["device"].embed(rows)
    psi = states[:, 0] + 1j * states[:, 1]
    expected = np.abs(psi.conj() @ psi[:n_train].T) ** 2
    for engine in host_engines(circuit, precision).values():
        got = engine_grams(engine, rows[:n_train], rows[n_train:])
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)
        assert (got[:n_train] == got[:n_train].T).all()
        assert (got.diagonal() == 1).all() and got.min() >= 0 and got.max() <= 1


@pytest.mark.parametrize("name", ["dense", "zz", "covariant", "hardware_efficient"])
def test_states_larger_than_the_cache_agree_with_the_mps(name):
    rows = 1 + 0.05 * np.random.default_rng(0).normal(size=(4, 17))
    settings = {"feature_map": name, "reps": 3, "entanglement": "ring"}
    expected = gram(rows, backend="mps", **settings)
    assert expected.min() > 1e-6
    np.testing.assert_allclose(gram(rows, backend="statevector", **settings), expected, rtol=1e-9)


def test_a_small_memory_allowance_changes_nothing_but_the_blocks(monkeypatch, engine_grams):
    rows = np.random.default_rng(0).normal(size=(100, 6))
    for engine in host_engines(feature_circuit("covariant", 6, entanglement="linear")).values():
        expected = engine_grams(engine, rows[:61], rows[61:])
        with monkeypatch.context() as patch:
            room = engine.cost.scratch_bytes + 25 * engine.cost.row_bytes
            patch.setattr(engine_module, "HOST_BYTES", room)
            assert block_rows(engine, 61, 61) == (16, 9)
            got = engine_grams(engine, rows[:61], rows[61:])
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("name, n_qubits, n_rows", [("zz", 20, 90), ("dense", 784, 30_000)])
def test_memory_is_the_result_plus_a_gigabyte(name, n_qubits, n_rows):
    rows = np.random.default_rng(0).normal(size=(n_rows, n_qubits))
    tracemalloc.start()
    try:
        result = gram(rows[:2], rows, feature_map=name)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result[1, 1] == pytest.approx(1)
    assert peak < result.nbytes + 1e9  # all the embedded rows would take 1.5 GB


def test_threads_and_forked_processes_can_compute_at_once():
    rows = np.random.default_rng(0).normal(size=(300, 14))
    expected = gram(rows)
    with ThreadPoolExecutor(4) as pool:
        assert all((got == expected).all() for got in pool.map(gram, [rows] * 8))
    child = os.fork()
    if not child:
        os._exit(int(not (gram(rows) == expected).all()))
    assert os.waitpid(child, 0)[1] == 0
