import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler

from qad_core import gram, run
from qad_core.base.errors import QadError
from qad_core.encoders.angles import TanhAngles, default_max_angle, fit_angles, sensitivity
from qad_core.noise.shots import concentration
from qad_core.quantum.maps import MAPS, feature_circuit
from qad_core.runs.presets import load_spec

ANGLE_MAPS = [name for name in MAPS if name != "amplitude"]
TRAIN = np.random.default_rng(0).normal(size=(60, 6))


def test_the_reference_settings_give_pi_tanh_of_half():
    angles = fit_angles(TRAIN, feature_circuit("dense", 6), "tanh", np.pi / 2, np.pi)
    np.testing.assert_allclose(angles.transform(TRAIN), np.pi * np.tanh(TRAIN / 2))


def test_minmax_clips_to_the_training_range():
    angles = fit_angles(TRAIN, feature_circuit("zz", 6), "minmax", max_angle=2 * np.pi)
    oracle = MinMaxScaler((0, 2 * np.pi), clip=True).fit(TRAIN)
    np.testing.assert_allclose(angles.transform(3 * TRAIN), oracle.transform(3 * TRAIN), atol=1e-12)


@pytest.mark.parametrize("reps", [1, 2, 3, 4])
def test_repeated_rotations_do_not_wrap(reps):
    circuit = feature_circuit("angle", 6, reps)
    assert sensitivity(circuit) == pytest.approx(reps**2 / 4)
    assert default_max_angle(circuit) == pytest.approx(np.pi / (2 * reps))


def test_entanglers_leave_room_for_larger_angles():
    assert default_max_angle(feature_circuit("dense", 8)) == pytest.approx(np.pi / 2, abs=0.01)


@pytest.mark.parametrize("reps", [1, 2, 3])
@pytest.mark.parametrize("name", ANGLE_MAPS)
def test_far_rows_stay_apart_from_normal_rows_and_from_the_opposite_tail(name, reps):
    angles = fit_angles(TRAIN, feature_circuit(name, 6, reps))
    tails = 1e6 * np.vstack([np.eye(6), np.ones(6)])
    rows = angles.transform(np.vstack([np.zeros(6), tails, -tails]))
    found = gram(rows, feature_map=name, reps=reps)
    assert found[0, 1:].max() < 0.9
    assert found[1:7, 8:14].diagonal().max() < (0.01 if name in ("dense", "angle") else 0.8)


@pytest.mark.parametrize("name", ANGLE_MAPS)
def test_every_map_falls_with_distance_like_its_rbf_twin(name):
    angles = fit_angles(TRAIN, feature_circuit(name, 6))
    near = TRAIN / 10
    quantum = gram(angles.transform(near), feature_map=name)
    assert 1 - quantum.mean() == pytest.approx(1 - rbf_kernel(near).mean(), rel=0.3)


def test_a_map_that_only_turns_the_phase_is_refused():
    import pennylane as qml

    with pytest.raises(QadError, match="does not change with its features"):
        fit_angles(TRAIN[:, :1], feature_circuit(lambda x: qml.RZ(x[0], wires=0), 1))


def test_a_bandwidth_scales_the_rotation_kernel():
    found = gram(np.zeros((1, 100)), np.full((1, 100), 0.1), feature_map="angle", reps=1)
    assert found[0, 0] == pytest.approx(0.778720, abs=1e-6)


@pytest.mark.parametrize("name", ["dense", "iqp", "hardware_efficient"])
def test_the_automatic_bandwidth_spreads_the_kernel_values_most(name):
    auto = fit_angles(TRAIN, feature_circuit(name, 6))

    def variance(factor):
        angles = TanhAngles(factor * auto.bandwidth, auto.max_angle).transform(TRAIN)
        return concentration(gram(angles, feature_map=name))[1]

    assert variance(1) > max(variance(0.4), variance(2))


def test_kdd_loses_nothing_with_more_qubits(test_data):
    def roc_aucs(qubits):
        data = {"path": test_data / "kdd99" / "kddcup.data_10_percent.gz"}
        given = {"seeds": 2, "data": data, "quantum.qubits": qubits, "baselines": ["knn"]}
        results = run(load_spec("kdd", given), out=None).results
        return np.array(
            [one.roc_auc for name, one in results.items() if name.startswith("quantum")]
        )

    assert (roc_aucs(24) >= roc_aucs(8) - 0.01).all()
