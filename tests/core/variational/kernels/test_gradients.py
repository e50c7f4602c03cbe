import numpy as np
import pennylane as qml
import pytest
import torch

from qad_core.base.errors import QadError
from qad_core.quantum.circuit import GATES, ROTATIONS, CircuitBuilder
from qad_core.quantum.expressions import UFUNCS, Evaluator
from qad_core.quantum.kernel import gram
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.mps.gradients import DenseChainGradient, FusedChainGradient
from qad_core.quantum.slopes import feature_slopes
from qad_core.variational.kernels.engines import FidelityGradient
from qad_core.variational.kernels.gradients import GramGradient, gradient_engines

ANGLES = (
    lambda x, w: x[0],
    lambda x, w: 0.7,
    lambda x, w: w[0],
    lambda x, w: w[1] * x[1] + w[2],
    lambda x, w: (x[0] - w[3]) * x[2] / (2 + w[0] ** 2),
)


def random_gates(seed):
    """Return the width, and each gate's name, wires and formula for its angle."""
    rng = np.random.default_rng(seed)
    n = 1 + seed % 5
    names = ["h", "ry", "ry", "cx", "cz"] if seed % 3 == 0 else list(GATES)
    names = [name for name in names if len(GATES[name].axes) <= n]
    gates = [("ry", [wire], ANGLES[3 + wire % 2]) for wire in range(n)]
    for name in rng.choice(names, 4 + 2 * n):
        wires = rng.permutation(n)[: len(GATES[name].axes)].tolist()
        gates.append((str(name), wires, rng.choice(ANGLES) if name in ROTATIONS else None))
    return n, [*gates, ("ry", [0], ANGLES[4]), ("rx" if seed % 3 else "ry", [n - 1], ANGLES[2])]


def record(n, gates):
    block = CircuitBuilder(3)
    w = [block.weight(i) for i in range(4)]
    for name, wires, angle in gates:
        block.add(name, *wires, angle=angle and angle(block.x, w))
    return block.build(n)


def by_pennylane(n, gates, rows, weights, slopes, gamma=None):
    """Return the Gram K, and the gradient of Σ slopes·K by backpropagation."""
    weights = torch.tensor(weights, requires_grad=True)

    @qml.qnode(qml.device("default.qubit", wires=n), interface="torch")
    def node(x, w):
        for name, wires, angle in gates:
            getattr(qml, GATES[name].pennylane)(*([angle(x, w)] if angle else []), wires=wires)
        paulis = (pauli(wire) for wire in range(n) for pauli in (qml.X, qml.Y, qml.Z))
        return qml.state() if gamma is None else list(map(qml.expval, paulis))

    found = node(torch.tensor(rows.T), weights)
    if gamma is None:
        overlaps = found.conj() @ found.T
        kernel = overlaps.real**2 + overlaps.imag**2
    else:
        bloch = torch.stack(found, dim=1)
        kernel = torch.exp(-gamma * ((bloch[:, None] - bloch) ** 2).sum(dim=2))
    (torch.tensor(slopes) * kernel).sum().backward()
    return kernel.detach().numpy(), weights.grad.numpy()


def problem(seed, n_rows, n_features=3, n_weights=4):
    rng = np.random.default_rng(seed)
    shapes = (n_rows, n_features), n_weights, (n_rows, n_rows)
    return [rng.normal(size=shape) for shape in shapes]


def test_every_engine_has_pennylanes_gram_and_gradient_on_random_circuits():
    seen = set()
    for seed in range(12):
        n, gates = random_gates(seed)
        rows, weights, slopes = problem(seed, [3, 19, 8][seed % 3])
        expected = by_pennylane(n, gates, rows, weights, slopes)
        gradient = GramGradient(record(n, gates), len(rows))
        for engine in gradient_engines(gradient.circuit):
            if engine.cost(len(rows)).compile_seconds < 0.5:
                gradient.engine = engine
                kernel, pullback = gradient(rows, weights)
                np.testing.assert_allclose(kernel, expected[0], rtol=0, atol=1e-12)
                np.testing.assert_allclose(pullback(slopes), expected[1], rtol=0, atol=1e-11)
                seen.add(type(engine))
    assert seen == {FidelityGradient, FusedChainGradient, DenseChainGradient}


@pytest.mark.parametrize("seed", range(4))
def test_the_projected_kernel_has_pennylanes_gradient(seed):
    (n, gates), (rows, weights, slopes) = random_gates(seed), problem(seed, 11)
    expected = by_pennylane(n, gates, rows, weights, slopes, gamma=0.3)
    kernel, pullback = GramGradient(record(n, gates), len(rows), gamma=0.3)(rows, weights)
    np.testing.assert_allclose(kernel, expected[0], rtol=0, atol=1e-12)
    np.testing.assert_allclose(pullback(slopes), expected[1], rtol=0, atol=1e-11)


def scaled(name, n, entanglement):
    circuit = feature_circuit(name, n, entanglement=entanglement)
    return circuit.with_features(lambda block: [x * block.weight(i) for i, x in enumerate(block.x)])


@pytest.mark.parametrize(("name", "entanglement"), [("dense", "ring"), ("iqp", "linear")])
def test_wide_chains_follow_differences_of_the_exact_kernel(name, entanglement):
    circuit, (rows, direction, slopes) = scaled(name, 40, entanglement), problem(0, 21, 40, 40)
    weights, step = np.full(40, 0.1), 1e-6 * direction
    ends = [gram(rows, feature_map=circuit.with_weights(weights + s)) for s in (step, -step)]
    expected = (slopes * (ends[0] - ends[1])).sum() / 2e-6
    gradient = GramGradient(circuit, len(rows))
    assert gradient.engine.method == "mps"
    assert gradient(rows, weights)[1](slopes) @ direction == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", UFUNCS)
def test_every_function_of_an_angle_has_its_derivative(name):
    angles = Evaluator([("x", 0), ("x", 1), (name, *range(UFUNCS[name].nin))], [2])
    rows = np.array([[0.7, 0.3], [0.2, 0.9]])
    expected = [(angles(rows + step) - angles(rows - step))[0] / 2e-6 for step in 1e-6 * np.eye(2)]
    found = feature_slopes(angles, angles.values(rows), np.ones((1, 2)), 2)
    np.testing.assert_allclose(found.T, expected, atol=1e-8)


@pytest.mark.parametrize(("entanglement", "gamma"), [("full", None), ("linear", 1.0)])
def test_what_no_engine_can_train_is_refused(entanglement, gamma):
    with pytest.raises(QadError, match=r"Use fewer qubits|Lower quantum\.train\.rows"):
        GramGradient(scaled("zz", 40, entanglement), 200, gamma=gamma)
