import numpy as np
import pytest

from qad_core import run
from qad_core.diagnostics.spectrum import entropy_rank
from qad_core.runs.diagnosis import _both_classes
from qad_core.runs.presets import load_spec
from qad_core.runs.store import find_run


def diagnostics(**quantum):
    spec = load_spec("demo", {"seeds": 1, "baselines": ["knn"], "quantum": quantum})
    return run(spec, out=None).diagnostics


def test_a_run_stores_and_draws_its_diagnostics(tmp_path):
    summary = run(load_spec("demo", {"seeds": 2}), out=tmp_path)
    saved, found = find_run("latest", tmp_path), summary.diagnostics
    assert saved.summary().diagnostics == found
    assert list(found.kernels) == [k for k in summary.kernels if not k.endswith(":detector")]
    assert [entropy_rank(values) for values in saved.arrays()["spectra"]] == pytest.approx(
        [kernel.effective_dimension for kernel in found.kernels.values()]
    )
    assert found.circuit.bond_dimension == 4
    assert "Eigenspectrum" in (saved.folder / "report.html").read_text("utf-8")


def test_they_tell_a_product_map_from_a_concentrated_one():
    plain, wild = diagnostics(feature_map="angle"), diagnostics(feature_map="zz", bandwidth=3.0)
    assert plain.circuit.entanglement == pytest.approx(0, abs=1e-12)
    assert plain.circuit.bond_dimension == 1 and wild.circuit.bond_dimension == 16
    assert wild.circuit.expressibility < plain.circuit.expressibility
    own, other = plain.kernels["quantum:angle"], wild.kernels["quantum:zz"]
    assert own.effective_dimension < other.effective_dimension
    assert own.alignment > other.alignment


def test_a_rare_class_is_always_sampled():
    labels = np.zeros(5000, dtype=int)
    labels[-1] = 1
    assert np.bincount(labels[_both_classes(labels)]).tolist() == [99, 1]


@pytest.mark.parametrize(
    "given",
    [
        {"quantum.qubits": 1, "data.n_train": 6},
        {"quantum.kernel": "projected", "quantum.precision": "float32"},
        {"quantum.angles": "minmax", "encoder.kind": "none"},
        {"quantum.bandwidth": 1e-9},
    ],
)
def test_unusual_runs_are_diagnosed(given):
    found = run(load_spec("demo", {"seeds": 1, "baselines": ["knn"]} | given), out=None).diagnostics
    assert 0.9 < found.circuit.geometric_difference <= found.train_rows**0.5
    for kernel in found.kernels.values():
        assert 1 - 1e-9 <= kernel.participation_ratio <= kernel.effective_dimension + 1e-9
        assert 0 <= kernel.alignment <= 1


def test_shots_leave_the_diagnostics_exact():
    assert diagnostics(qubits=3, shots=50) == diagnostics(qubits=3)
