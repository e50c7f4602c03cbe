import numpy as np
import pytest

from qad_core import QadError
from qad_core.base.trees import parse_grid
from qad_core.sweeps.grid import expand, make_cells, rbf_scale


def test_values_are_yaml_and_a_repeated_key_adds_to_its_list():
    assert parse_grid(["a=1, 0.5,auto", "b=[x,y],z", "a=2"]) == {
        "a": [1, 0.5, "auto", 2],
        "b": [["x", "y"], "z"],
    }


def test_the_order_of_keys_and_repeated_values_change_nothing():
    one = expand("demo", {"quantum.reps": [1, 2, 1], "quantum.qubits": np.array([2, 4])})
    assert one == expand("demo", {"quantum.qubits": [2, 4], "quantum.reps": [1, 2]})
    assert [(s.quantum.qubits, s.quantum.reps) for s in one[1]] == [(2, 1), (2, 2), (4, 1), (4, 2)]


def test_each_dataset_keeps_the_sizes_that_fit_it():
    _, specs = expand("demo", {"data.name": ["demo", "sanity"]})
    assert [spec.data.n_train for spec in specs] == [100, 500]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"qubits": [2]}, "Did you mean 'quantum.qubits'"),
        ({"quantum.feature_map": ["dense", "dens"]}, "Unknown feature map 'dens'"),
        ({"quantum.qubits": []}, "no values"),
        ({"quantum.feature_map": "dense"}, "a list of values"),
        ({"seeds": [1, 2]}, "--set seeds"),
        ({"quantum.qubits": range(1, 4000), "quantum.reps": range(1, 101)}, "399,900 cells"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(QadError, match=message):
        expand("demo", grid)


def test_too_many_results_are_refused():
    with pytest.raises(QadError, match="110,000 results, and the limit is 100,000"):
        expand({"seeds": 10_000}, {"quantum.qubits": range(1, 12)})


def test_every_further_quantum_kernel_brings_a_new_rbf_width():
    grid = {
        "quantum.qubits": [2, 4],
        "quantum.feature_map": ["dense", "iqp", "zz"],
        "quantum.scorers": ["gp", "knn"],
    }
    scales = [cell.rbf_scale for cell in make_cells(expand("demo", grid)[1])]
    assert scales == [1, 1, 1 / 8, 1 / 8, 8, 8] * 2
    ladder = {rbf_scale(trial) for trial in range(2000)}
    assert len(ladder) == 2000
    assert 1 / 64 < min(ladder) < max(ladder) < 64


def test_different_circuits_of_one_name_are_told_apart():
    from qiskit.circuit.library import zz_feature_map

    maps = [zz_feature_map(2, 1), zz_feature_map(2, 2), "iqp"]
    _, specs = expand("demo", {"quantum.feature_map": maps, "quantum.bandwidth": [0.5, 1]})
    names = [cell.setting("quantum.feature_map") for cell in make_cells(specs)]
    assert names[::2] == names[1::2] == ["ZZFeatureMap #1", "ZZFeatureMap #2", "iqp"]
