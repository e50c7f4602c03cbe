import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector

from qad_core import QuantumKernel, gram, run
from qad_core.base.errors import QadError
from qad_core.pipeline.kernel_steps import RbfStep
from qad_core.pipeline.methods import methods_of
from qad_core.quantum.own_circuits import own_circuit
from qad_core.quantum.pennylane_io import to_pennylane
from qad_core.quantum.qiskit_io import to_qasm
from qad_core.runs.presets import load_spec
from qad_core.sweeps.grid import expand
from qad_core.variational.kernels.losses import alignment
from qad_core.variational.settings import KernelTraining

SMALL = {
    "data": {"n_train": 40, "n_val": 40, "n_test": 40},
    "seeds": 2,
    "quantum": {"qubits": 3, "scorers": ["gp"], "train": {"steps": 5, "rows": 30}},
    "baselines": ["knn"],
}


def weighted(x, w):
    for wire in reversed(range(3)):
        qml.RY(w[0, wire] * x[wire], wire)
        qml.RZ(w[1, wire], wire)
    qml.CNOT([0, 1])
    qml.CNOT([1, 2])
    for wire in range(3):
        qml.RX(x[wire], wire)


def in_qiskit(name="θ"):
    x, w, circuit = ParameterVector("x", 3), ParameterVector(name, 6), QuantumCircuit(3)
    for wire in range(3):
        circuit.ry(w[wire] * x[wire], wire)
        circuit.rz(w[3 + wire], wire)
    circuit.cx([0, 1], [1, 2])
    for wire in range(3):
        circuit.rx(x[wire], wire)
    return circuit, x, w


@pytest.mark.parametrize("form", ["function", "θ", "w", "their OpenQASM", "our OpenQASM"])
def test_each_form_of_a_circuit_has_the_same_weights(form):
    circuit, x, w = in_qiskit()
    source = {
        "function": lambda: weighted,
        "their OpenQASM": lambda: qasm3.dumps(circuit),
        "our OpenQASM": lambda: to_qasm(own_circuit(weighted, 3).circuit),
    }.get(form, lambda: in_qiskit(form)[0])()
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(4, 3)), rng.normal(size=6)
    states = np.array([Statevector(circuit.assign_parameters({x: r, w: weights})) for r in rows])
    record = own_circuit(source, 3).circuit
    found = gram(rows, feature_map=record.with_weights(weights))
    np.testing.assert_allclose(found, abs(states.conj() @ states.T) ** 2, atol=1e-12)
    with pytest.raises(QadError, match=r"quantum\.train"):
        gram(rows, feature_map=source)


def test_weights_have_the_shape_that_a_function_reads():
    def template(x, w):
        qml.StronglyEntanglingLayers(w[:12].reshape(2, 2, 3), range(2))
        qml.AngleEmbedding(x * w[12:14], range(2))

    def with_a_setting(x, reps=2):
        qml.RY(reps * x[0], 0)

    assert own_circuit(template, 2).circuit.n_weights == 14
    assert own_circuit(with_a_setting, 2).circuit.n_weights == 0
    with pytest.raises(QadError, match=r"w\[:24\]"):
        own_circuit(lambda x, w: qml.AngleEmbedding(x * w, range(2)), 2)
    with pytest.raises(QadError, match="with_weights"):
        to_pennylane(own_circuit(template, 2).circuit, np.zeros(2), np.ones(14))


def test_the_alignments_slopes_are_its_derivative():
    rng = np.random.default_rng(0)
    kernel, step, labels = (
        gram(rng.normal(size=(9, 2))),
        rng.normal(size=(9, 9)),
        rng.random(9) > 0.5,
    )
    step = 1e-6 * (step + step.T)
    change = alignment(kernel + step, labels)[0] - alignment(kernel - step, labels)[0]
    assert (alignment(kernel, labels)[1] * step).sum() == pytest.approx(change / 2, rel=1e-6)


def one_telling_column(seed):
    rows = np.random.default_rng(seed).normal(size=(120, 3))
    return rows, abs(rows[:, 1]) > 1


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
@pytest.mark.parametrize("feature_map", ["dense", weighted])
def test_training_raises_the_alignment_on_new_rows(feature_map, kernel):
    (rows, labels), (new, truth) = map(one_telling_column, range(2))

    def aligned(steps):
        own = QuantumKernel(feature_map, kernel=kernel, train={"steps": steps})
        own.fit_transform(rows, labels)
        options = {"gamma": own.gamma_} if own.gamma_ else {}
        plain = {"feature_map": own.circuit_, "kernel": kernel, **options}
        np.testing.assert_allclose(own.transform(new), gram(new, rows, **plain), atol=1e-12)
        return alignment(gram(new, **plain), truth)[0]

    assert aligned(40) > aligned(1) + 0.1


def test_the_rbf_twin_finds_the_columns_that_matter_with_and_without_labels():
    rows, labels = one_telling_column(0)
    step = RbfStep(train=KernelTraining(loss="auto"))
    scales = step.fit(rows[~labels], rows[labels]).scales
    assert scales[1] > 2 * max(scales[0], scales[2])
    rows[:, 2] = rows[:, 1] ** 2 - 1
    scales = step.fit(rows).scales
    assert min(scales[1:]) > 2 * scales[0]


def test_every_twin_is_trained_as_the_quantum_kernel_is():
    spec = load_spec(SMALL, {"quantum.bandwidth": 0.4})
    kernels = [method.kernel for method in methods_of(spec, 3, 8.0).values() if method.kernel]
    assert len(kernels) == 6
    assert {getattr(own, "settings", own).train for own in kernels} == {spec.quantum.train}


def test_a_trained_run_gives_a_circuit_for_noise_and_for_export(qad, tmp_path):
    noisy = {"quantum.feature_map": weighted, "quantum.noise": 0.001, "quantum.shots": 10**6}
    summary = run(load_spec(SMALL, noisy), out=tmp_path)
    assert 0 < summary.simulation.measured.error < 0.05
    assert "trained for 5 steps" in summary.data.notes[-1]
    assert qad("circuit", summary.folder, "--out", "trained.qasm").code == 0
    saved = own_circuit(tmp_path / "trained.qasm").circuit
    assert (saved.n_features, saved.n_weights) == (3, 0)


def test_a_grid_may_turn_training_on_and_off():
    keys, specs = expand("demo", {"quantum.train": [False, True]})
    assert keys == ["quantum.train.loss"]
    assert [spec.quantum.train.loss for spec in specs] == ["none", "auto"]
    assert specs[0].scorer_names == specs[1].scorer_names


def test_bad_training_is_refused():
    rows, labels = one_telling_column(0)
    with pytest.raises(QadError, match="labelled anomalies"):
        QuantumKernel(train="alignment").fit(rows)
    with pytest.raises(QadError, match="3 classes"):
        QuantumKernel(train=True).fit(rows, labels + (rows[:, 0] > 0) * 1)
    with pytest.raises(QadError, match="Unknown loss"):
        QuantumKernel(train="hard").fit(rows)
    with pytest.raises(QadError, match=r"data\.n_labelled"):
        load_spec("demo", {"quantum.train": "alignment"})
