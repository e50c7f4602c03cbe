"""The learner against Qiskit, and against dense matrices that torch differentiates."""

from functools import reduce

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, Operator, Pauli, Statevector

from qad_core.base.errors import QadError
from qad_core.quantum.qiskit_io import to_qiskit
from qad_core.variational.learner import model as model_module
from qad_core.variational.learner.ansatz import Ansatz
from qad_core.variational.learner.density import DensityModel
from qad_core.variational.learner.pruning import prune
from qad_core.variational.learner.pure import PureModel

ANSATZES = [Ansatz(), Ansatz(1, 3), Ansatz(3, 3, "ring", products=True), Ansatz(4, 2, "full")]


def drawn(model, n_rows=11, seed=0):
    """A fit far from the start with about half its terms, and rows that fill no whole vector."""
    rng, ansatz = np.random.default_rng(seed), model.ansatz
    fit = model.start(seed)
    fit = fit._replace(parameters=rng.normal(size=len(fit.parameters)))
    rows = rng.uniform(size=(n_rows, ansatz.n_qubits))
    batch = model.batch(rows, rng.integers(2, size=n_rows), rng.uniform(size=n_rows))
    return model.masked(fit, rng.random(len(ansatz.terms)) < 0.5), rows, batch


def qiskit_layers(ansatz, fit, x):
    """The published circuit, written out without the circuit record."""
    n, split = ansatz.n_qubits, ansatz.n_rotations
    rotations = fit.parameters[:split].reshape(ansatz.layers, n, 2)
    shape = ansatz.layers, len(ansatz.pairs), 3
    entanglers = (fit.parameters[split : ansatz.n_weights] * fit.mask).reshape(shape)
    for d in range(ansatz.layers):
        layer = QuantumCircuit(n)
        for q in range(n):
            if d in (0, 2):
                layer.ry(np.pi * x[q], q)
                layer.rz(np.pi * x[q], q)
            layer.rx(rotations[d, q, 0], q)
            layer.rz(rotations[d, q, 1], q)
        for pair, angles in zip(ansatz.pairs, entanglers[d], strict=True):
            for gate, angle in zip((layer.rxx, layer.ryy, layer.rzz), angles, strict=True):
                gate(angle, *pair)
        yield layer


def read(state, ansatz):
    return [state.expectation_value(Pauli(pauli[::-1])).real for pauli in ansatz.observables]


def test_the_published_sizes():
    assert Ansatz().observables == ("ZI", "IZ", "XI", "IX")
    assert len(Ansatz(entanglement="ring").terms) == 12
    assert len(PureModel(Ansatz()).start(0).parameters) == 33
    assert len(DensityModel(Ansatz()).start(0).parameters) == 42


@pytest.mark.parametrize("ansatz", ANSATZES, ids=str)
def test_the_pure_model_and_its_exported_circuit_match_qiskit(ansatz):
    model = PureModel(ansatz)
    fit, rows, batch = drawn(model)
    exported = to_qiskit(model.circuit(fit))
    assert exported.num_nonlocal_gates() == fit.n_terms
    for x, found in zip(rows, model.expectations(fit.parameters, batch.rows), strict=True):
        state = Statevector(reduce(QuantumCircuit.compose, qiskit_layers(ansatz, fit, x)))
        np.testing.assert_allclose(found, read(state, ansatz), rtol=0, atol=1e-12)
        np.testing.assert_allclose(
            Statevector(exported.assign_parameters(x)), state, rtol=0, atol=1e-12
        )


def density_matrices(model, parameters, encoded):
    """Return each row's ρ as (n_rows, 2ⁿ, 2ⁿ), with wire 0 as the leftmost factor."""
    n = model.ansatz.n_qubits
    everything = model._program._replace(reads=np.arange(4**n))
    rho = model._read(parameters, encoded, everything)[:, 1:].reshape(-1, *[4] * n)
    basis = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, -1j, 1j, 0], [1, 0, 0, -1]]) / 2
    for wire in range(n):
        rho = np.tensordot(rho, basis.reshape(4, 2, 2), (n - wire, 0))
    order = [0, *range(1, 2 * n, 2), *range(2, 2 * n + 1, 2)]
    return rho.transpose(order).reshape(-1, 2**n, 2**n)


@pytest.mark.parametrize("prior", ["zero", "mixed"])
@pytest.mark.parametrize("ansatz", ANSATZES[:3], ids=str)
def test_density_matrices_and_acceptance_match_qiskit(ansatz, prior):
    model, n = DensityModel(ansatz, prior), ansatz.n_qubits
    fit, rows, batch = drawn(model)
    alpha, rest = np.split(fit.parameters[ansatz.n_weights :][: 1 + 4 * n], [1])
    a, c, u, v = rest.reshape(4, n)
    states = density_matrices(model, fit.parameters, batch.rows)
    np.testing.assert_allclose(np.trace(states, axis1=1, axis2=2), 1, rtol=0, atol=1e-12)
    np.testing.assert_allclose(states, states.conj().mT, rtol=0, atol=1e-12)
    assert np.linalg.eigvalsh(states).min() > -1e-12
    expectations = model.expectations(fit.parameters, batch.rows)
    acceptance = model.acceptance(fit.parameters, batch.rows)
    for at, x in enumerate(rows):
        rho = DensityMatrix.from_int(0, 2**n) if prior == "zero" else DensityMatrix(np.eye(2**n))
        rho, accepted = rho / rho.trace(), 1.0
        for layer in qiskit_layers(ansatz, fit, x):
            rho = rho.evolve(layer)
            for q, t in enumerate(alpha * (a * x + c)):
                rho = rho.evolve(Operator(np.diag(np.exp([-t / 2, t / 2] - abs(t) / 2))), [q])
            rho, accepted = rho / rho.trace(), accepted * rho.trace().real
            for q, rate in enumerate(1 / (1 + np.exp(-u * x - v))):
                kraus = [np.diag([1, (1 - rate) ** 0.5]), np.array([[0, rate**0.5], [0, 0]])]
                rho = rho.evolve(Kraus(kraus), [q])
        np.testing.assert_allclose(states[at], rho.reverse_qargs().data, rtol=0, atol=1e-10)
        np.testing.assert_allclose(expectations[at], read(rho, ansatz), rtol=0, atol=1e-10)
        assert acceptance[at] == pytest.approx(accepted, rel=1e-9)


@pytest.mark.parametrize("ansatz", ANSATZES, ids=str)
def test_the_density_model_is_the_pure_one_with_its_channel_off(ansatz):
    found = []
    for model in PureModel(ansatz), DensityModel(ansatz, channel=False):
        fit, _, batch = drawn(model)
        loss, gradient = model.loss_and_gradient(fit.parameters, batch)
        logits = model.logits(fit.parameters, batch.rows)
        found.append(np.r_[loss, gradient, logits, model.acceptance(fit.parameters, batch.rows)])
    np.testing.assert_allclose(*found, rtol=0, atol=1e-12)


def torch_loss(ansatz, parameters, rows, batch, prior):
    """The loss from dense matrices, normalised after every filter. `prior` None has no channel."""
    import torch

    n, x = ansatz.n_qubits, torch.tensor(rows)

    def on(wires, *letters):
        label = "".join(dict(zip(wires, letters, strict=True)).get(q, "I") for q in range(n))
        return torch.tensor(Pauli(label).to_matrix())

    def rotate(rho, angle, pauli):
        half = angle[..., None, None] / 2
        gate = torch.cos(half) * one - 1j * torch.sin(half) * pauli
        return gate @ rho @ gate.mH

    one = on(())
    rho = one / 2**n if prior == "mixed" else torch.outer(one[0], one[0])
    rotations = iter(parameters[: ansatz.n_rotations])
    entanglers = iter(parameters[ansatz.n_rotations :])
    for d in range(ansatz.layers):
        for q in range(n):
            for letter in "" if d % 2 else "YZ":
                rho = rotate(rho, torch.pi * x[:, q], on([q], letter))
            for letter in "XZ":
                rho = rotate(rho, next(rotations), on([q], letter))
        for pair in ansatz.pairs:
            for letter in "XYZ":
                rho = rotate(rho, next(entanglers), on(pair, letter, letter))
        if prior:
            a, c, u, v = parameters[ansatz.n_weights + 1 :][: 4 * n].reshape(4, n)
            signs = torch.stack([on([q], "Z").diagonal().real for q in range(n)])
            k = torch.exp(-parameters[ansatz.n_weights] / 2 * (a * x + c) @ signs)
            rho = k[:, :, None] * rho * k[:, None, :]
            rho = rho / torch.einsum("rii->r", rho)[:, None, None]
            for q, rate in enumerate(torch.sigmoid(u * x + v).T[..., None, None]):
                stay = (one + on([q], "Z") + (1 - rate).sqrt() * (one - on([q], "Z"))) / 2
                fall = rate.sqrt() * (on([q], "X") + 1j * on([q], "Y")) / 2
                rho = stay @ rho @ stay.mH + fall @ rho @ fall.mH
    paulis = torch.stack([on(range(n), *pauli) for pauli in ansatz.observables])
    head = parameters[-len(paulis) - 1 :]
    logits = torch.einsum("rij,kji->rk", rho, paulis).real @ head[:-1] + head[-1]
    labels, shares = torch.tensor(batch.labels * 1.0), torch.tensor(batch.shares)
    entropy = torch.nn.functional.binary_cross_entropy_with_logits
    return entropy(logits, labels, shares, reduction="sum")


@pytest.mark.parametrize("prior", [None, "zero", "mixed"])
@pytest.mark.parametrize("ansatz", ANSATZES[:3], ids=str)
def test_losses_and_gradients_match_torch(ansatz, prior):
    import torch

    model = DensityModel(ansatz, prior) if prior else PureModel(ansatz)
    fit, rows, batch = drawn(model)
    parameters = torch.tensor(fit.parameters, requires_grad=True)
    expected = torch_loss(ansatz, parameters, rows, batch, prior)
    expected.backward()
    loss, gradient = model.loss_and_gradient(fit.parameters, batch)
    assert [loss, model.score(fit.parameters, batch)[1]] == pytest.approx([expected.item()] * 2)
    np.testing.assert_allclose(gradient, parameters.grad, rtol=0, atol=1e-10)


@pytest.mark.parametrize("kind", [PureModel, DensityModel])
def test_training_keeps_masked_terms_at_zero_in_either_loop(kind, monkeypatch):
    model = kind(Ansatz())
    fit, _, batch = drawn(model)
    compiled = model.train(fit, batch, 20, 0.05)
    monkeypatch.setattr(model_module, "_LONGEST_COMPILED_FIT", 0)
    np.testing.assert_allclose(model.train(fit, batch, 20, 0.05)[0], compiled[0], atol=1e-7)
    np.testing.assert_array_equal(compiled.parameters[16:28] != 0, fit.mask)
    assert model.score(compiled.parameters, batch)[1] < model.score(fit.parameters, batch)[1]


def test_pruning_first_drops_the_term_that_does_nothing():
    model = PureModel(Ansatz())
    _, _, batch = drawn(model, n_rows=60)
    useless = np.arange(12) == 7
    fit = model.train(model.start(0, ~useless), batch, 400, 0.05)._replace(mask=np.full(12, True))
    fits = list(prune(model, fit, batch, 5, 0.05))
    assert [each.n_terms for each in fits] == list(range(12, -1, -1))
    np.testing.assert_array_equal(fits[1].mask, ~useless)


def test_what_cannot_run_is_refused():
    with pytest.raises(QadError, match=r"12 qubits.*pure model"):
        DensityModel(Ansatz(12))
    with pytest.raises(QadError, match="Did you mean 'mixed'"):
        DensityModel(Ansatz(), "mix")
    with pytest.raises(QadError, match="2 features"):
        DensityModel(Ansatz()).encode(np.zeros((3, 3)))
    with pytest.raises(QadError, match="0 or 1"):
        DensityModel(Ansatz()).batch(np.zeros((2, 2)), [0, 2])
