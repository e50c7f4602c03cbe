"""Noisy chains against Qiskit Aer and against density matrices, and the choice between the two."""

from dataclasses import replace

import numpy as np
import pytest

from qad_core.base.errors import QadError
from qad_core.noise import density, planner
from qad_core.noise.chains.engines import StateChain, chain_engines
from qad_core.noise.kernel import noisy_grams
from qad_core.noise.settings import NoiseSpec
from qad_core.noise.simulators import NoiseModel
from qad_core.noise.source import OverlapRequest
from qad_core.quantum import engine as engine_module
from qad_core.quantum.circuit import CircuitBuilder
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.projected import bloch_vectors
from tests.core.noise import oracle
from tests.core.noise.oracle import RATES, random_circuit, request_for

IDLE = RATES.model_copy(update={"idle": 0.004})
DEPOLARISING = NoiseSpec(error=0.002)


def small_angles(circuit, n_train, n_query):
    rows = np.random.default_rng(0).normal(size=(n_train + n_query, circuit.n_features))
    rows /= circuit.n_features**0.5
    return OverlapRequest(circuit, rows[:n_train], rows[n_train:], (1,), None, 0)


def quick_engines(overlap, bit_flips=0):
    engines = chain_engines(overlap, bit_flips)
    return [e for e in engines if e.cost.compile_seconds < 0.5 and e.cost.pair_seconds < 1e-3]


@pytest.mark.parametrize(
    ("name", "n_qubits", "reps", "pairs", "scale"),
    [
        ("dense", 10, 2, "linear", 1),
        ("dense", 5, 2, "ring", 3),
        ("dense", 5, 1, "full", 1),
        ("zz", 5, 2, "brick", 3),
        ("iqp", 4, 2, "linear", 1),
        ("covariant", 6, 2, "brick", 1),
        ("hardware_efficient", 5, 3, "linear", 1),
    ],
)
def test_chains_match_aers_density_matrices_with_idle_decay(name, n_qubits, reps, pairs, scale):
    request = small_angles(feature_circuit(name, n_qubits, reps, pairs), 1, 1)
    expected = oracle.aer_tolerant_overlaps(replace(request, scales=(scale,)), IDLE)[0]
    overlap = NoiseModel(IDLE).noisy_overlap(request.circuit, scale)
    for flips in (0, 2):
        engine = min(chain_engines(overlap, flips)[:2], key=lambda each: each.cost.pair_seconds)
        found = engine.overlaps(request.train, request.query)
        np.testing.assert_allclose(found, expected[:, flips], rtol=0, atol=1e-10)
    own = engine.self_overlaps(request.rows)
    np.testing.assert_allclose(own.T, expected[1:, :3], rtol=0, atol=1e-10)


@pytest.mark.parametrize("n_qubits", [1, 2, 4])
def test_density_matrices_count_ones_as_aer_does(n_qubits):
    request = request_for(random_circuit(n_qubits, 12, n_qubits), 1, 1)
    expected = oracle.aer_tolerant_overlaps(request, IDLE)[0]
    overlap = NoiseModel(IDLE).noisy_overlap(request.circuit, 1)
    for flips in range(n_qubits + 1):
        matrices = density.DensityMatrices(overlap, flips)
        np.testing.assert_allclose(
            matrices.overlaps(request.train, request.query), expected[:, flips], atol=1e-10
        )
    np.testing.assert_allclose(matrices.self_overlaps(request.rows).T, expected[1:], atol=1e-10)


def test_40_qubits_match_aers_trajectories():
    from qiskit_aer import AerSimulator

    rates, shots = NoiseSpec(error=0.001), 1000
    request = small_angles(feature_circuit("dense", 40, 2, "brick"), 1, 1)
    circuit = oracle.overlap_circuits(request, rates)[0].measure_all(inplace=False)
    aer = AerSimulator(method="matrix_product_state", noise_model=oracle.aer_model(rates))
    outcomes = aer.run(circuit, shots=shots, memory=True, seed_simulator=0).result().get_memory()
    ones = np.array([outcome.count("1") for outcome in outcomes])
    for flips in (0, 2, 5):
        chance = NoiseModel(rates).measure(replace(request, bit_flips=flips))[0, 0]
        assert 0.03 < chance < 0.97
        assert abs((ones <= flips).mean() - chance) < 3.5 * np.sqrt(chance * (1 - chance) / shots)


@pytest.mark.parametrize("seed", range(16))
def test_every_contraction_of_a_random_circuit_matches_density_matrices(seed):
    request = request_for(random_circuit(1 + seed % 7, 4 + seed, seed), 18, 5, seed=seed)
    rates, flips = (IDLE, DEPOLARISING)[seed % 2], seed % 3 * (seed % 7 > 1)
    overlap = NoiseModel(rates).noisy_overlap(request.circuit, 1 + 2 * (seed % 4 == 0))
    expected = density.DensityMatrices(overlap, flips).overlaps(request.train, request.query)
    engines = quick_engines(overlap, flips)
    assert engines
    for engine in engines:
        found = engine.overlaps(request.train, request.query)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    letters = np.random.default_rng(seed).choice([*"IIIXYZ"], (20, request.circuit.n_qubits))
    words = ["".join(word) for word in letters]
    np.testing.assert_allclose(
        StateChain(overlap.prepare).pauli_values(request.rows, words),
        density.pauli_values(overlap.prepare, request.rows, words),
        atol=1e-12,
    )


def test_all_contractions_agree_on_a_long_chain_in_blocks_of_rows(monkeypatch):
    request = small_angles(feature_circuit("dense", 30, 2, "linear"), 20, 19)
    engines = chain_engines(NoiseModel(DEPOLARISING).noisy_overlap(request.circuit, 1), 0)
    whole = engines[0].overlaps(request.train, request.query)
    assert len(engines) == 3
    for engine in engines:
        room = engine.cost.scratch_bytes + 18 * engine.cost.row_bytes
        monkeypatch.setattr(engine_module, "HOST_BYTES", room)
        np.testing.assert_allclose(engine.overlaps(request.train, request.query), whole, rtol=1e-10)


@pytest.mark.parametrize("pairs", ["linear", "brick", "ring"])
def test_without_noise_100_qubits_give_the_exact_kernels(pairs):
    request = small_angles(circuit := feature_circuit("dense", 100, 2, pairs), 3, 2)
    exact = circuit_gram(circuit, request.rows, request.rows.copy(), "auto", "float64")
    model = NoiseModel(NoiseSpec())
    np.testing.assert_allclose(model.measure(request)[0], exact[request.pairs()], atol=1e-12)
    vectors = model.expectations(request).reshape(5, -1)
    np.testing.assert_allclose(vectors, bloch_vectors(circuit, request.rows), atol=1e-12)


def test_a_line_in_any_order_keeps_its_bond_and_tiny_chances_keep_their_digits():
    wires, block = np.random.default_rng(0).permutation(120).tolist(), CircuitBuilder(120)
    for wire in range(120):
        block.add("ry", wire, angle=block.x[wire])
    for start in range(0, 120, 4):  # Lines of four, which density matrices take one by one.
        for place in range(start, start + 3):
            block.add("cx", *wires[place : place + 2])
    request = small_angles(block.build(120, 2), 2, 1)
    overlap = NoiseModel(NoiseSpec(error=0.02)).noisy_overlap(request.circuit, 1)
    expected = density.DensityMatrices(overlap).overlaps(request.train, request.query)
    engine = chain_engines(overlap, 0)[0]
    assert engine.bond <= 25 and expected.max() < 1e-20
    np.testing.assert_allclose(engine.overlaps(request.train, request.query), expected, rtol=1e-9)
    blocks = noisy_grams(request.circuit, request.train, request.query, noise=0.02)
    assert blocks.query.min() > 0.01


@pytest.mark.parametrize(
    ("name", "n_qubits", "pairs", "bond"),
    [
        ("dense", 4, "ring", None),
        ("zz", 8, "full", None),
        ("dense", 11, "linear", 16),
        ("zz", 156, "linear", 16),
        ("dense", 156, "brick", 20),
    ],
)
def test_the_planner_takes_chains_where_they_are_cheaper(name, n_qubits, pairs, bond):
    overlap = NoiseModel(DEPOLARISING).noisy_overlap(feature_circuit(name, n_qubits, 2, pairs), 1)
    assert planner.plan_overlaps(overlap, 100, 200)[1].bond == bond


def test_a_ring_that_cannot_beat_density_matrices_is_not_planned(monkeypatch):
    monkeypatch.delattr(planner.engines, "chain_engines")
    overlap = NoiseModel(DEPOLARISING).noisy_overlap(feature_circuit("covariant", 8), 1)
    for sizes in (200, 100), (500, 1500):
        assert planner.plan_overlaps(overlap, *sizes)[1].bond is None


def test_a_job_too_large_is_refused_with_its_estimate(monkeypatch):
    def plan(name, n_qubits, reps, pairs, n_rows=100):
        circuit = feature_circuit(name, n_qubits, reps, pairs)
        return planner.plan_overlaps(NoiseModel(RATES).noisy_overlap(circuit, 1), n_rows, n_rows)

    with pytest.raises(QadError, match=r"40-qubit.*at least .* with chains of bond dimension"):
        plan("dense", 40, 2, "full")
    with pytest.raises(QadError, match=r"needs about .* GB and .* days with chains.*24 hours"):
        plan("dense", 100, 5, "linear", 1000)
    monkeypatch.setattr(planner, "free_host_bytes", lambda: 2 * 10**9)
    with pytest.raises(QadError, match=r"12-qubit.*density matrices; 2 GB are free"):
        plan("zz", 12, 2, "full")


def test_a_ladder_loses_more_to_idle_decay_than_bricks_do():
    def own_overlap(pairs):
        request = small_angles(feature_circuit("dense", 30, 2, pairs), 5, 0)
        return NoiseModel(NoiseSpec(idle=0.005)).self_matches(request)[0]

    assert own_overlap("linear") < 0.7 and own_overlap("brick") > 0.95
