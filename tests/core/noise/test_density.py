"""Noisy overlaps against Qiskit Aer's density-matrix simulation of each pair's own circuit."""

import numpy as np
import pytest

from qad_core.base.errors import QadError
from qad_core.noise import density
from qad_core.noise.channels import Channel, NoisyCircuit, damping
from qad_core.noise.settings import NoiseSpec
from qad_core.noise.simulators import NoiseModel
from qad_core.noise.source import Blocks, OverlapRequest, n_pairs
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.maps import MAPS, feature_circuit
from tests.core.noise.oracle import (
    RATES,
    aer_overlaps,
    aer_states,
    bound,
    folded,
    random_circuit,
    request_for,
)


@pytest.mark.parametrize(
    "name", [name for name in MAPS if name not in ("dense_no_ent", "amplitude")]
)
def test_every_map_matches_aer(name):
    request = request_for(feature_circuit(name, 4), 2, 1)
    measured = NoiseModel(RATES).measure(request)
    np.testing.assert_allclose(measured, aer_overlaps(request, RATES), rtol=0, atol=1e-10)


@pytest.mark.parametrize(("n_qubits", "n_gates"), [(1, 8), (2, 14), (3, 25), (5, 9), (5, 30)])
def test_random_folded_circuits_match_aer(n_qubits, n_gates):
    request = request_for(random_circuit(n_qubits, n_gates, n_gates), 2, 1, scales=(1, 3))
    measured = NoiseModel(RATES).measure(request)
    np.testing.assert_allclose(measured, aer_overlaps(request, RATES), rtol=0, atol=1e-10)


def test_expectations_match_aer():
    request = request_for(feature_circuit("zz", 3), 2, 0, scales=(1, 3))
    circuits = []
    for scale in request.scales:
        for row in request.rows:
            for turn in ("h", "sx", None):
                circuits.append(folded(bound(request.circuit, row), scale))
                if turn:
                    getattr(circuits[-1], turn)(range(3))
    signs = 1 - 2 * (np.arange(8)[:, None] >> np.arange(3) & 1)
    expected = (aer_states(circuits, RATES) @ signs).reshape(2, 2, 3, 3).mT * (1 - 2 * 0.02)
    np.testing.assert_allclose(NoiseModel(RATES).expectations(request), expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_without_noise_any_fold_gives_the_exact_kernel(seed):
    circuit = random_circuit(1 + seed % 6, 4 * seed + 1, seed)
    request = request_for(circuit, 11, 10, scales=(1, 5), seed=seed)
    exact = circuit_gram(circuit, request.rows, request.rows.copy(), "auto", "float64")
    for measured in NoiseModel(NoiseSpec()).measure(request):
        np.testing.assert_allclose(measured, exact[request.pairs()], atol=1e-12)


def test_blocks_of_rows_give_the_same_values(monkeypatch):
    request = request_for(feature_circuit("covariant", 3), 29, 19)
    whole = NoiseModel(RATES).measure(request)
    monkeypatch.setattr(density, "HOST_BYTES", 1)
    np.testing.assert_allclose(NoiseModel(RATES).measure(request), whole, atol=1e-14)


def test_pairs_and_blocks_agree():
    request = request_for(feature_circuit("angle", 1), 5, 3)
    first, second = request.pairs()
    values = 10.0 * first + second
    blocks = Blocks.from_pairs(values, 5, 3)
    assert len(values) == n_pairs(5, 3)
    assert blocks.train[1, 3] == blocks.train[3, 1] == 13
    assert (blocks.train[2, 2], blocks.query[1, 4], blocks.query_diagonal[2]) == (22, 46, 77)
    np.testing.assert_array_equal(blocks.to_pairs(), values)


def test_channels_and_readout_may_differ_by_qubit():
    flip_second = Channel((2, 0), np.kron(np.eye(4), np.diag([1, 1, -1, -1])))
    decay = Channel((0,), damping(0.25, 0))
    prepare, undo = NoisyCircuit(3, (), (flip_second,)), NoisyCircuit(3, (), (decay,))
    readout, rows = [[0.9, 0.2], [0.7, 0.0], [1.0, 1.0]], np.zeros((1, 1))
    chances = density.overlaps(prepare, undo, readout, rows, rows)
    np.testing.assert_allclose(chances, (0.25 * 0.9 + 0.75 * 0.2) * 0.7)


def test_unconnected_qubits_work_at_any_width():
    wide = request_for(feature_circuit("angle", 40))
    one = feature_circuit("angle", 1)
    singles = [
        NoiseModel(RATES).measure(
            OverlapRequest(one, wide.train[:, [q]], wide.query[:, [q]], (1,), None, 0)
        )
        for q in range(40)
    ]
    np.testing.assert_allclose(NoiseModel(RATES).measure(wide), np.prod(singles, axis=0))


def test_density_matrices_alone_refuse_a_wide_circuit():
    overlap = NoiseModel(RATES).noisy_overlap(feature_circuit("dense", 13), 1)
    with pytest.raises(QadError, match="Gates connect 13 qubits, and density matrices hold 12"):
        density.overlaps(overlap.prepare, overlap.undo, overlap.readout, *np.zeros((2, 1, 13)))
