"""Transpiled circuits and calibrations, against Qiskit's statevectors and Aer's own simulation."""

import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

pytest.importorskip("qiskit_ibm_runtime")
pytest.importorskip("qiskit_aer")

from qiskit import transpile
from qiskit.circuit import Delay, Instruction
from qiskit.quantum_info import Statevector
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import RelaxationNoisePass
from qiskit_aer.noise.device import basic_device_gate_errors

from qad_core.base.errors import QadError
from qad_core.devices.backends import expectations
from qad_core.devices.calibration import Calibration
from qad_core.devices.cost import device_time, gram_circuits
from qad_core.devices.programs import programs
from qad_core.devices.snapshots import snapshot
from qad_core.devices.sources import device_source
from qad_core.devices.tasks import Expectations, Rehearsal, digest
from qad_core.devices.transpiling import (
    compile_for,
    count_two_qubit,
    folded,
    two_qubit_gates,
    with_delays,
)
from qad_core.noise.chains.engines import chain_engines
from qad_core.noise.settings import MitigationSpec
from qad_core.noise.source import OverlapRequest
from qad_core.quantum.circuit import CircuitBuilder
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.maps import feature_circuit
from qad_core.runs.planning import plan_methods
from qad_core.runs.spec import RunSpec
from tests.core.noise.oracle import up_to_ones
from tests.core.quantum.conftest import random_circuit  # noqa: F401


def request_for(circuit, scales=(1,), shots=None, seed=0):
    rows = np.random.default_rng(seed).uniform(-1, 1, (3, circuit.n_features))
    return OverlapRequest(circuit, rows[:2], rows[2:], scales, shots, seed)


def bound(program, width):
    circuit = program.to_qiskit(width).remove_final_measurements(inplace=False)
    return [circuit.assign_parameters(angles) for angles in program.angles(0, program.size)]


def without_idle_qubits(program):
    return type(program)(**vars(program) | {"qubits": tuple(range(len(program.qubits)))})


@cache
def aer_error(backend, name, qubits):
    """Return Aer's error of one gate as one channel. As a mixture, Aer drops its rarest terms."""
    whole = backend.target
    part = Target(qubit_properties=whole.qubit_properties)
    part.add_instruction(whole.operation_from_name(name), {qubits: whole[name][qubits]})
    ((*_, error),) = basic_device_gate_errors(target=part)
    return Instruction("superop", len(qubits), 0, [error.to_quantumchannel().data])


def states_by_aer(program, backend):
    """Return each circuit's chance of every outcome before readout, as Qiskit schedules it."""
    sent = program.to_qiskit(backend.num_qubits)
    sent.data = [step for step in sent.data if step.name != "measure"]
    noisy = sent.copy_empty_like()
    for step in with_delays(sent, backend.target).data:
        noisy.append(step)
        if step.name not in ("rz", "barrier", "delay"):
            where = tuple(sent.find_bit(qubit).index for qubit in step.qubits)
            noisy.append(aer_error(backend, step.name, where), where)
    t1, t2 = np.transpose([(q.t1, q.t2) for q in backend.target.qubit_properties])
    noisy = RelaxationNoisePass([*t1], [*np.minimum(t2, 2 * t1)], backend.dt, Delay)(noisy)
    noisy.save_probabilities([program.qubits[wire] for wire in program.measured])
    circuits = [noisy.assign_parameters(angles) for angles in program.angles(0, program.size)]
    result = AerSimulator(method="density_matrix").run(circuits).result()
    return np.array([result.data(i)["probabilities"] for i in range(len(circuits))])


def misread(program, backend):
    return [backend.target["measure"][(program.qubits[w],)].error for w in program.measured]


def read_by_aer(program, backend):
    """Return each circuit's chance of every outcome, with the calibration's readout errors."""
    confusion = np.ones((1, 1))
    for error in misread(program, backend):
        confusion = np.kron([[1 - error, error], [error, 1 - error]], confusion)
    return states_by_aer(program, backend) @ confusion


@pytest.mark.parametrize("device", ["fake_lima", "fake_fez", "fake_sherbrooke"])
def test_transpiled_and_folded_overlaps_are_the_kernel(device, random_circuit):  # noqa: F811
    for circuit in [*(random_circuit(seed, 4) for seed in range(4)), feature_circuit("zz", 3)]:
        request = request_for(circuit, scales=(1, 3))
        exact = circuit_gram(circuit, request.rows, request.rows, "auto", "float64")
        for program in programs(request, compile_for(circuit, snapshot(device))):
            small = bound(without_idle_qubits(program), len(program.qubits))
            got = [Statevector(one).probabilities(list(program.measured))[0] for one in small]
            np.testing.assert_allclose(got, exact[request.pairs()], atol=1e-9)


def test_a_ring_takes_no_spare_qubits_on_a_large_device():
    circuit = feature_circuit("dense", 8)
    compiled = compile_for(circuit, snapshot("fake_fez"))
    assert len(compiled.qubits) == 8
    task = Expectations(circuit, request_for(circuit).rows[:1], ["ZIIIIIII", "IIIIIIZI"])
    (program,) = programs(task, compiled)
    state = Statevector(bound(without_idle_qubits(program), 8)[0])
    got = [state.probabilities([program.measured[qubit]]) @ [1, -1] for qubit in (0, 6)]
    np.testing.assert_allclose(got, expectations([task])[0].values[0], atol=1e-9)


def test_folds_survive_another_pass_of_the_transpiler():
    backend, circuit = snapshot("fake_manila"), feature_circuit("dense", 3)
    compiled = compile_for(circuit, backend)
    once = count_two_qubit(compiled.circuit)
    request = request_for(circuit, scales=(1, 3, 5))
    for scale, program in zip(request.scales, programs(request, compiled), strict=True):
        sent = bound(program, 5)[-1]
        assert sent.count_ops()["cx"] == 2 * scale * once
        if scale > 1:
            again = transpile(sent, backend, optimization_level=3, initial_layout=range(5))
            assert again.count_ops()["cx"] == 2 * scale * once
    with pytest.raises(QadError, match="odd"):
        folded(compiled.circuit, 2)


@pytest.mark.parametrize(("device", "name"), [("fake_manila", "dense"), ("fake_sherbrooke", "zz")])
def test_a_calibration_matches_aer_pair_by_pair(device, name):
    backend, circuit = snapshot(device), feature_circuit(name, 3, reps=1)
    request = request_for(circuit, scales=(1, 3))
    each = programs(request, compile_for(circuit, backend))
    expected = [read_by_aer(program, backend)[:, 0] for program in each]
    source = pickle.loads(pickle.dumps(device_source(device, 1, None)))
    got = source.measure(request)
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-10)
    assert (got[1, -3:] < got[0, -3:]).all() and (got[0, -3:] < 0.99).all()

    task = Expectations(circuit, request.rows, ["XIZ", "ZYI", "IIZ"])
    signs = np.array([[(-1) ** (i & mask).bit_count() for mask in (5, 3, 4)] for i in range(8)])
    each = programs(task, compile_for(circuit, backend, level=1))
    first, second = (read_by_aer(program, backend) @ signs for program in each)
    expected = np.column_stack([first[:, 0], second[:, 1], first[:, 2]])
    np.testing.assert_allclose(source.observe([task])[0].values, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("device", "n_qubits", "pairs", "scale"),
    [
        ("fake_fez", 8, "linear", 1),
        ("fake_fez", 5, "brick", 3),
        ("fake_sherbrooke", 5, "linear", 1),
    ],
)
def test_chains_match_aer_on_a_calibration_with_idle_decay(device, n_qubits, pairs, scale):
    backend, circuit = snapshot(device), feature_circuit("dense", n_qubits, 2, pairs)
    rows = np.random.default_rng(0).normal(scale=0.3, size=(2, n_qubits))
    request = OverlapRequest(circuit, rows[:1], rows[1:], (scale,), None, 0)
    (program,) = programs(request, compile_for(circuit, backend))
    expected = up_to_ones(states_by_aer(program, backend), misread(program, backend))
    overlap = Calibration(device).noisy_overlap(circuit, scale)
    for flips in (0, 1):
        for engine in chain_engines(overlap, flips)[:2]:
            found = engine.overlaps(request.train, request.query)
            np.testing.assert_allclose(found, expected[:, flips], rtol=0, atol=1e-10)


def test_the_slices_of_a_ring_share_their_steps_and_lose_nothing():
    overlap = Calibration("fake_fez").noisy_overlap(feature_circuit("dense", 12), 1)
    rows = np.random.default_rng(0).normal(scale=0.3, size=(2, 1, 12))
    dense, interpreted, compiled = chain_engines(overlap, 0)
    np.testing.assert_allclose(interpreted.overlaps(*rows), dense.overlaps(*rows), rtol=1e-10)
    assert compiled.cost.compile_seconds < 30  # an estimate, from the steps' sizes


def test_a_long_ring_is_refused_as_a_default_and_announced_if_asked_for(capsys):
    def plan(**quantum):
        quantum |= {"qubits": 20, "device": "fake_fez", "mitigation": "none"}
        plan_methods(RunSpec(data={"n_train": 500}, quantum=quantum, seeds=700), 20)

    with pytest.raises(QadError, match=r"ring.* 20 qubits for 700 seeds .*about \d.*`brick`"):
        plan()
    plan(entanglement="ring")
    plan(entanglement="ring")
    said = capsys.readouterr()
    assert not said.out and said.err.count("20 qubits for 700 seeds takes about") == 1


@pytest.mark.parametrize("pairs", ["linear", "brick"])
def test_a_line_of_100_qubits_runs_on_working_gates_without_a_swap(pairs):
    backend, circuit = snapshot("fake_fez"), feature_circuit("dense", 100, 2, pairs)
    compiled = compile_for(circuit, backend)
    assert len(compiled.qubits) == 100 and count_two_qubit(compiled.circuit) == 2 * 99
    assert max(backend.target["cz"][link].error for link in pairwise(compiled.qubits)) < 0.1


def test_expectations_of_a_known_state():
    builder = CircuitBuilder(1)
    builder.add("rx", 0, angle=np.tanh(builder.x[0]))
    builder.add("ry", 1, angle=0.7)
    rows, paulis = np.array([[0.3], [-2.0]]), ("ZI", "YI", "IX", "YX", "II")
    angles = np.tanh(rows)
    one = np.ones_like(angles)
    known = np.hstack(
        [np.cos(angles), -np.sin(angles), np.sin(0.7) * one, -np.sin(angles) * np.sin(0.7), one]
    )
    task = Expectations(builder.build(2, 1), rows, paulis, shots=20_000)
    assert task.bases == {"ZX": [0, 2, 4], "YX": [1, 3]}
    np.testing.assert_allclose(expectations([task])[0].values, known, atol=1e-12)
    noisy, same, other = (expectations([task], "noisy", seed=s)[0].values for s in (0, 0, 1))
    np.testing.assert_allclose(noisy, known, atol=0.1)
    assert (noisy == same).all() and (noisy != other).any()
    with pytest.raises(QadError, match=r"4 circuits × 20,000 shots.*qad up"):
        expectations([task], "ibm", "ibm_fez")


def test_bloch_vectors_for_the_projected_kernel():
    request = request_for(feature_circuit("angle", 2, reps=1), scales=(1, 3))
    vectors = Calibration("fake_manila").expectations(request)
    known = np.stack([np.sin(request.rows), 0 * request.rows, np.cos(request.rows)], axis=-1)
    np.testing.assert_allclose(vectors, [known, known], atol=0.08)
    rehearsal = Rehearsal()
    assert rehearsal.expectations(request).shape == vectors.shape
    assert [len(task.bases) for task in rehearsal.tasks.values()] == [3, 3]


def test_two_qubit_gates_are_counted_after_transpiling():
    builder = CircuitBuilder(1)
    for name in ("rxx", "ryy", "rzz"):
        builder.add(name, 0, 1, angle=builder.x[0])
        builder.add("ry", 0, angle=0.3)
    circuit = builder.build(2, 2)
    assert two_qubit_gates(circuit, "FakeManilaV2") == 12
    assert two_qubit_gates(circuit, level=3, row=[0.4]) == 3


def test_a_task_is_known_by_its_content():
    request = request_for(feature_circuit("dense", 2), shots=10)

    def changed(**changes):
        return digest(OverlapRequest(**vars(request) | changes))

    assert changed(train=request.train + 1e-15) == digest(request)
    others = {"shots": 11}, {"seed": 1}, {"scales": (3,)}, {"query": request.query + 1e-4}
    assert len({digest(request), *(changed(**each) for each in others)}) == 5


def test_device_time_is_ibms_baseline():
    assert gram_circuits(3, 2, scales=2) == 2 * len(
        OverlapRequest(None, np.zeros((3, 1)), np.zeros((2, 1)), (1,), 1, 0).pairs()[0]
    )
    assert device_time(10, 1000).seconds == pytest.approx(2 + 0.00035 * 10_000)
    assert [device_time(n, 1000).jobs for n in (0, 10_000, 10_001)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("device", "qubits", "message"),
    [
        ("fake_manilla", 2, "Did you mean 'fake_manila'"),
        ("fake_manila", 6, "6 qubits and fake_manila has 5"),
        ("fake_fez", 30, "needs at least .* with chains.*`brick`.*30 qubits do not fit"),
        ("fake_guadalupe", 16, "longest path of working qubits on fake_guadalupe has 13"),
        ("ibm_fez", 2, "only a person can approve.*fake_fez"),
    ],
)
def test_refusals(device, qubits, message):
    with pytest.raises(QadError, match=message):
        circuit = feature_circuit("dense", qubits)
        device_source(device, 1, None).check_fits(circuit, 1000, 1000, MitigationSpec())
