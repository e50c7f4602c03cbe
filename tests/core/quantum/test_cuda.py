"""The torch engines: on a card, on CPU tensors through Triton's interpreter, and compiled."""

import os
import subprocess
import sys

import numpy as np
import pytest

from qad_core import QadError, gram
from qad_core.quantum.backends import candidates
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.mps.steps import schedule_of
from qad_core.quantum.mps.trellis import trellis_of
from qad_core.quantum.planner import plan
from qad_core.quantum.simplify import simplify

torch = pytest.importorskip("torch", reason="needs the torch extra")
triton = pytest.importorskip("triton", reason="needs Triton, which comes with torch on Linux")

NAMED = [("dense", 6, None), ("zz", 11, None), ("iqp", 5, "linear"), ("covariant", 4, None)]


def check_engines(device, circuits, precision, tolerance, shape, engine_grams):
    """Hold each affordable torch engine against the host's statevectors; return their names."""
    from qad_core.quantum.cuda.engines import cuda_engines

    used = set()
    for number, circuit in enumerate(circuits):
        rows = 1 + 0.1 * np.random.default_rng(number).normal(size=(sum(shape), circuit.n_features))
        train, query = np.split(rows, [shape[0]])
        host = candidates(circuit, "cpu", "statevector", "float64")["blas"]
        expected = engine_grams(host, train, query)
        for method in ("statevector", "mps"):
            engines = cuda_engines(simplify(circuit), method, np.dtype(precision), device)
            for name, engine in engines.items():
                if (engine.bond or 0) <= 32 and engine.cost.compile_seconds < 2:
                    got = engine_grams(engine, train, query)
                    message = f"circuit {number}, {name}"
                    np.testing.assert_allclose(got, expected, 0, tolerance, err_msg=message)
                    used.add(name)
    return used


@pytest.fixture
def circuits(random_circuit):
    named = [feature_circuit(name, n, 2, entanglement) for name, n, entanglement in NAMED]
    return named + [random_circuit(seed, max_qubits=7) for seed in range(24)]


def test_engines_on_cpu_tensors(circuits, engine_grams, request, monkeypatch):
    if os.environ.get("TRITON_INTERPRET") != "1":
        # Triton reads this variable when it is imported, so the test needs a process of its own.
        command = [sys.executable, "-m", "pytest", "-q", request.node.nodeid]
        environment = os.environ | {"TRITON_INTERPRET": "1"}
        result = subprocess.run(
            command, env=environment, cwd=request.config.rootpath, capture_output=True, text=True
        )
        assert "1 passed" in result.stdout, result.stdout
        return
    monkeypatch.setattr("qad_core.quantum.cuda.base._STRIP_PAIRS", 20)
    cpu = torch.device("cpu")
    used = check_engines(cpu, circuits, "float64", 1e-12, (7, 3), engine_grams)
    assert used == {"blas", "fused", "trellis", "gatewise"}
    assert check_engines(cpu, circuits[:3], "float32", 1e-4, (3, 2), engine_grams)


def test_kernels_compile_for_an_h100():
    """The interpreter accepts code that the compiler does not."""
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from qad_core.quantum.cuda.contraction import contraction_kernel
    from qad_core.quantum.cuda.phases import _multiply

    schedule = schedule_of(trellis_of(simplify(feature_circuit("hardware_efficient", 5))))
    phase_constants = {"HIGH": 8, "MIDDLE": 8, "LOW": 4, "BLOCK": 256, "FRESH": False}
    for kernel, types, constants in [
        (
            contraction_kernel(schedule.steps),
            ["*i64", "i32", *["*fp64"] * 3, *["i32"] * 4],
            {"HEIGHT": 2, "WIDTH": 64},
        ),
        (_multiply, ["*fp64"] * 4, phase_constants | {"COMPLEX": True}),
        (_multiply, ["*fp64"] * 4, phase_constants | {"COMPLEX": False}),
    ]:
        signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
        source = ASTSource(kernel, signature, constants)
        compiled = triton.compile(source, GPUTarget("cuda", 90, 32), {"enable_fp_fusion": True})
        assert ".f64" in compiled.asm["ptx"]


@pytest.mark.parametrize(
    "name, n_qubits, n_train, n_query, variant",
    [
        ("dense", 8, 60, 300, "fused"),
        ("dense", 64, 10_000, 10_000, "fused"),
        ("zz", 20, 1000, 1000, "blas"),
    ],
)
def test_the_cost_model_picks_the_engine_for_the_card(
    name, n_qubits, n_train, n_query, variant, monkeypatch
):
    from qad_core.quantum.cuda.engines import cuda_engines

    def on_cpu_tensors(circuit, device, method, precision, *_):
        return cuda_engines(simplify(circuit), method, np.dtype(precision), torch.device("cpu"))

    monkeypatch.setattr("qad_core.quantum.planner.candidates", on_cpu_tensors)
    assert plan(feature_circuit(name, n_qubits), n_train, n_query, "cuda").variant == variant


def test_cuda_without_a_card_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(QadError, match="no CUDA device"):
        gram([[0.0] * 3], reps=7, backend="cuda")


@pytest.mark.gpu
def test_engines_on_the_card(circuits, engine_grams):
    card = torch.device("cuda")
    used = check_engines(card, circuits, "float64", 1e-12, (70, 45), engine_grams)
    assert used == {"blas", "fused", "trellis", "gatewise"}
    assert check_engines(card, circuits[:3], "float32", 1e-4, (70, 45), engine_grams)


@pytest.mark.gpu
@pytest.mark.parametrize("name, n_qubits, n_rows", [("dense", 30, 3001), ("zz", 18, 700)])
def test_strips_and_blocks_on_the_card(name, n_qubits, n_rows, monkeypatch):
    rows = 1 + 0.01 * np.random.default_rng(0).normal(size=(n_rows, n_qubits))
    expected = gram(rows, feature_map=name, backend="mps" if name == "dense" else "statevector")
    np.testing.assert_allclose(gram(rows, feature_map=name, backend="cuda"), expected, 0, 1e-10)

    from qad_core.quantum.cuda.base import CudaEngine

    def small_card(engine, wanted):
        return engine.cost.scratch_bytes + n_rows / 2 * engine.cost.row_bytes

    monkeypatch.setattr(CudaEngine, "working_bytes", small_card)
    np.testing.assert_allclose(gram(rows, feature_map=name, backend="cuda"), expected, 0, 1e-10)


@pytest.mark.gpu
def test_auto_takes_the_card_for_large_jobs_only():
    torch.cuda.init()
    assert plan(feature_circuit("zz", 20), 1000, 1000).device == "cuda"
    assert plan(feature_circuit("dense", 4), 20, 20).device == "cpu"


@pytest.mark.gpu
def test_lightning_gpu_agrees():
    pytest.importorskip("pennylane_lightning.lightning_gpu_ops", reason="needs lightning-gpu")
    rows = 1 + 0.1 * np.random.default_rng(0).normal(size=(4, 6))
    for name in ("dense", "zz", "hardware_efficient"):
        got = gram(rows, feature_map=name, backend="lightning.gpu")
        np.testing.assert_allclose(got, gram(rows, feature_map=name), rtol=0, atol=1e-10)
