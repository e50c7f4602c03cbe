import pickle
import subprocess
import sys

import numpy as np
import pytest

from qad_core import QadError, gram
from qad_core.quantum.circuit import CircuitBuilder
from qad_core.quantum.kernel import grams
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.mps.fused import FusedMps
from qad_core.quantum.planner import plan


@pytest.mark.parametrize(
    "name, reps, entanglement, bond",
    [
        ("angle", 4, None, 1),
        ("dense", 1, None, 1),
        ("dense", 2, None, 4),
        ("dense", 3, None, 16),
        ("dense_all", 2, None, 2),
        ("hardware_efficient", 2, None, 2),
        ("covariant", 2, None, 16),
        ("zz", 2, "linear", 4),
    ],
)
def test_shallow_circuits_have_a_bond_that_does_not_grow_with_width(name, reps, entanglement, bond):
    plans = [plan(feature_circuit(name, n, reps, entanglement), 200, 200) for n in (40, 120)]
    assert [(chosen.method, chosen.bond) for chosen in plans] == [("mps", bond)] * 2


def test_deep_circuits_get_statevectors():
    chosen = plan(feature_circuit("zz", 10), 200, 200)
    assert (chosen.method, chosen.bond) == ("statevector", None)


def test_a_plan_still_runs_after_pickling():
    rows = np.random.default_rng(0).normal(size=(20, 20))
    chosen = pickle.loads(pickle.dumps(plan(feature_circuit("dense", 20), 15, 5)))
    np.testing.assert_allclose(
        np.vstack(grams(chosen, rows[:15], rows[15:])), gram(rows, rows[:15])
    )


@pytest.mark.parametrize(
    "shape, settings, message",
    [
        ((60, 40), {"feature_map": "zz"}, "40-qubit.* GB"),
        ((60, 300), {"feature_map": "zz"}, "300-qubit.* GB"),
        ((2, 5000), {"feature_map": "zz"}, "limit of 200,000 gates"),
        ((2, 2000), {"backend": "statevector"}, "back end `auto`"),
        ((2, 40), {"backend": "default.qubit"}, "40-qubit.* GB"),
        ((20_000, 24), {"feature_map": "zz", "backend": "statevector"}, "24 hours"),
        ((2_000_000, 2), {}, "more memory"),
        ((2, 2), {"feature_map": "dens"}, "Did you mean 'dense'"),
        ((2, 2), {"entanglement": "rings"}, "Did you mean 'ring'"),
        ((2, 2), {"backend": "lightning"}, "Did you mean 'lightning"),
        ((2, 2), {"precision": "float16"}, "Unknown precision"),
        ((2, 2), {"reps": 0}, "at least 1"),
        ((2, 2), {"feature_map": print, "entanglement": "ring"}, "places its own gates"),
    ],
)
def test_a_job_that_cannot_run_is_refused_with_its_cause(shape, settings, message):
    with pytest.raises(QadError, match=message):
        gram(np.zeros(shape), **settings)


@pytest.mark.parametrize(
    "a, b, message",
    [
        ([1, 2], None, r"shape \(2,\)"),
        ([[1, 2]], [[1, 2, 3]], "2 features in B, got 3"),
        ([[1, 2], [3, np.nan]], None, "row 1, column 1 of A is nan"),
        ([[1, 2]], [[np.inf, 0]], "row 0, column 0 of B is inf"),
        ([["a", "b"]], None, "real numbers"),
        ([[1j, 2]], None, "complex"),
    ],
)
def test_bad_rows_are_refused(a, b, message):
    with pytest.raises(QadError, match=message):
        gram(a, b)


def test_no_rows_give_an_empty_block():
    none, some = np.zeros((0, 3)), np.zeros((2, 3))
    assert [gram(*pair).shape for pair in [(none,), (none, some), (some, none)]] == [
        (0, 0),
        (0, 2),
        (2, 0),
    ]


def run_without(modules, code):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))"
    script = f"{blocked}\nfrom qad_core import gram\n{code}"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


def test_kernels_need_only_numpy_scipy_and_numba():
    others = ["pennylane", "sklearn", "pydantic", "pandas", "psutil", "threadpoolctl", "torch"]
    result = run_without(others, "print(gram([[0.0] * 30]), gram([[0, 1]], feature_map='zz'))")
    assert result.stdout == "[[1.]] [[1.]]\n", result.stderr


@pytest.mark.parametrize(
    "backend, module, extra",
    [
        ("cuda", "torch", "torch"),
        ("lightning.gpu", "pennylane_lightning.lightning_gpu_ops", "lightning-gpu"),
    ],
)
def test_a_missing_back_end_gives_the_install_command(backend, module, extra):
    result = run_without([module], f"gram([[0]], backend={backend!r})")
    assert "QadError" in result.stderr and f"--extra {extra}" in result.stderr


def test_compiling_is_counted_against_the_uses_of_a_circuit():
    circuit = feature_circuit("dense", 10)
    variants = [plan(circuit, 200, 200, uses=uses).variant for uses in (1, 200)]
    assert variants == ["blas", "fused"]
    assert plan(feature_circuit("dense", 40), 200, 200, uses=1).variant == "fused"


def test_gram_compiles_a_small_job_of_a_named_map_and_not_of_a_new_circuit(monkeypatch):
    def chain(weight):
        block = CircuitBuilder(10)
        for wire in [*range(10), *range(10)]:
            block.add("ry", wire, angle=weight * block.x[wire])
            block.add("cx", wire, wire + 1)
        return block.build(11)

    used, fill = [], FusedMps.fill
    monkeypatch.setattr(FusedMps, "fill", lambda *given: used.append(fill(*given)))
    rows = np.random.default_rng(0).normal(size=(120, 10))
    first = gram(rows, feature_map=chain(0.3))
    for _ in range(50):
        assert np.array_equal(gram(rows, feature_map=chain(0.3)), first)
    assert not used
    gram(rows)
    assert used
