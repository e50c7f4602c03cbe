"""Shots, noise, devices and the projected kernel, as settings of a run and of a sweep."""

import logging

import numpy as np
import pytest

from qad_core import QadError, run, sweep
from qad_core.data.datasets import load_table
from qad_core.noise.settings import NoiseSpec
from qad_core.noise.simulators import NoiseModel
from qad_core.noise.source import Blocks
from qad_core.pipeline.scoring import ScorerStep
from qad_core.runs.execution import Execution
from qad_core.runs.presets import load_spec
from qad_core.runs.store import find_run
from qad_core.runs.text import cost_sentence
from qad_core.scorers.kernel import SCORERS
from qad_core.scorers.settings import ScoringSpec
from qad_core.studies.four_maps import Draw, Maps
from qad_flows.cache import CachedStages

QUANTUM, PRODUCT = "quantum:dense", "twin:product"
PAIRS = 40 * 41 // 2 + 100 * 41


def small(**quantum):
    return load_spec(
        {
            "seeds": 2,
            "data": {"n_train": 40, "n_val": 40, "n_test": 60},
            "quantum": {"qubits": 3} | quantum,
            "baselines": ["knn"],
        }
    )


class Executor(NoiseModel):
    """Stands in for a device, and keeps its requests."""

    def __init__(self):
        super().__init__(NoiseSpec(error=0.003))
        vars(self).update(requests=[], facts={"jobs": ["a"]})

    def measure(self, request):
        self.requests.append(request)
        return super().measure(request)


def test_noise_reaches_the_circuits_scores_and_no_classical_ones(tmp_path):
    exact = run(small(), out=None)
    noisy = run(small(noise=0.005, shots=1001), out=tmp_path)
    assert exact.simulation.measured is None
    for method, result in noisy.results.items():
        if not method.startswith((QUANTUM, PRODUCT)):
            assert result == exact.results[method]
    done, own, twin = noisy.simulation.measured, noisy.kernels[QUANTUM], noisy.kernels[PRODUCT]
    assert done.noise == {"error": 0.005, "two_qubit": 0.05, "readout": 0.01}
    assert (done.shots, done.circuits, done.total_shots) == (1000, 4 * PAIRS, 2000 * PAIRS)
    assert done.error == own.error < own.raw_error / 3
    assert 0 < twin.raw_error < own.raw_error and own.diagonal < twin.diagonal < 1
    assert own.shots_needed > exact.kernels[QUANTUM].shots_needed

    saved = find_run(noisy.run_id, tmp_path)
    assert saved.summary() == noisy
    truth, raw, mitigated = saved.arrays()["measured_values"]
    assert np.abs(mitigated - truth).mean() < np.abs(raw - truth).mean() / 2
    page = (saved.folder / "report.html").read_text("utf-8")
    assert "Measured against exact" in page and f"{2000 * PAIRS:,} shots" in page


def test_a_seed_gives_the_same_shots_whatever_seeds_run_beside_it(tmp_path):
    def scores(seeds):
        spec = small(noise=0.002, shots=100).model_copy(update={"seeds": seeds})
        return find_run(run(spec, out=tmp_path).run_id, tmp_path).arrays()["test_scores"]

    np.testing.assert_array_equal(scores((3, 7))[1], scores((7, 5))[0])


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
@pytest.mark.parametrize("settings", [{"shots": 10**12}, {"noise": 1e-9}])
def test_endless_shots_or_vanishing_noise_give_the_exact_run(kernel, settings):
    exact = run(small(kernel=kernel, scorers=list(SCORERS)), out=None)
    near = run(small(kernel=kernel, scorers=list(SCORERS), **settings), out=None)
    assert near.simulation.kernel == kernel and near.simulation.measured.error < 1e-5
    for method, result in exact.results.items():
        assert near.results[method].roc_auc == pytest.approx(result.roc_auc, abs=0.002)


def test_shots_alone_spend_nothing_on_folds_and_work_at_width():
    done = run(small(qubits=24, shots=500), out=None).simulation.measured
    assert (done.source, done.circuits, done.mitigation["zne"]) == ("shots", 2 * PAIRS, "none")


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
def test_noise_works_at_width(kernel):
    spec = small(qubits=24, entanglement="brick", kernel=kernel, noise=0.001, shots=4000)
    summary = run(spec, out=None)
    assert 0 < summary.simulation.measured.error < 0.2
    assert summary.results[f"{QUANTUM}:knn"].roc_auc > 0.8


def test_a_run_says_how_many_bit_flips_it_tolerated():
    spec = small(qubits=24, entanglement="brick", noise=0.003, shots=1000, mitigation="bit_flips")
    summary = run(spec, out=None)
    done, own = summary.simulation.measured, summary.kernels[QUANTUM]
    assert done.circuits == 2 * PAIRS and done.mitigation["zne"] == "none"
    assert done.mitigation["bit_flips"] == own.bit_flips > summary.kernels[PRODUCT].bit_flips
    assert 0.5 < own.diagonal < 0.7
    assert f"{own.bit_flips:.0f} bit flips tolerated" in cost_sentence(summary.simulation)


def test_the_projected_kernel_takes_three_circuits_a_row():
    summary = run(small(kernel="projected", noise=0.005, shots=2000), out=None)
    assert summary.simulation.measured.circuits == 2 * 3 * 140
    assert summary.results[f"{QUANTUM}:knn"].roc_auc > 0.85
    folded = run(small(kernel="projected", noise=0.005, mitigation="exponential"), out=None)
    assert folded.simulation.measured.error < folded.simulation.measured.raw_error / 2


@pytest.mark.parametrize("repair", ["none", "clip", "shift", "flip"])
def test_every_scorer_stays_sound_on_an_indefinite_shrunken_gram(repair):
    mitigation = {"zne": "none", "diagonal": "none", "repair": repair}
    spec = small(noise=0.005, shots=300, mitigation=mitigation, scorers=list(SCORERS))
    results = run(spec, out=None).results
    assert min(results[f"{QUANTUM}:{name}"].roc_auc for name in SCORERS) > 0.8


@pytest.mark.parametrize("scorer", ["qkmeans", "qkmedians", "kpca", "gp", "knn"])
def test_scorers_use_the_measured_diagonal(scorer):
    """A training row scored again is near; with k(x, x) taken as 1, its score would be above ½."""
    rows = np.random.default_rng(0).normal(size=(30, 1))
    shrunken = 0.3 * np.exp(-((rows - rows.T) ** 2) / 4)
    blocks, drawn = (
        Blocks(shrunken, shrunken, shrunken.diagonal()),
        Draw(load_table("demo"), small().data, Maps(), 0),
    )
    assert drawn.score_blocks(blocks, ScorerStep.scorer(scorer, ScoringSpec())).mean() < 0.25


def test_only_the_quantum_kernel_goes_to_an_executor(tmp_path):
    executor, spec = Executor(), small(device="ibm_fez", shots=200)
    summary = run(spec, out=tmp_path, execution=Execution(executor=executor))
    assert spec.paid_device
    assert [(r.seed, r.scales, r.shots) for r in executor.requests] == [
        (seed, (1, 3), 100) for seed in (0, 1)
    ]
    sent = sum(len(r.scales) * len(r.pairs()[0]) for r in executor.requests)
    assert (summary.simulation.measured.source, summary.simulation.measured.circuits) == (
        "device",
        sent,
    )
    assert summary.kernels[PRODUCT].error is None
    assert find_run(summary.run_id, tmp_path).manifest()["device"] == {"jobs": ["a"]}


def test_a_calibration_is_a_setting_like_any_other():
    summary = run(small(device="fake_manila", shots=2000), out=None)
    done = summary.simulation.measured
    assert (done.source, done.device) == ("calibration", "fake_manila")
    assert done.error < done.raw_error and summary.kernels[PRODUCT].error is not None


def test_the_flows_cache_keys_on_every_setting(tmp_path):
    def errors(**quantum):
        stages = CachedStages(tmp_path, logging.getLogger())
        summary = run(small(**{"noise": 0.002, "shots": 400} | quantum), out=None, stages=stages)
        return summary.kernels[QUANTUM].error, stages.misses

    changes = [{}, {"shots": 402}, {"noise": 0.003}, {"noise": 0}, {"kernel": "projected"}]
    changes += [{"mitigation": "diagonal"}, {"mitigation": {"scales": [1, 5]}}]
    found = [errors(**change)[0] for change in changes]
    assert len(set(found)) == len(changes)
    assert errors() == (found[0], 0)


def test_a_sweep_keeps_its_noise_levels_apart_and_resumes(tmp_path):
    spec = small(noise={"damping": 0.001}, shots=4000)
    grid = {"quantum.noise": [0.001, 0.004], "quantum.mitigation": ["none", "default"]}
    first = sweep(spec, grid, out=tmp_path)
    assert first.grid == {
        "quantum.noise.error": [0.001, 0.004],
        "quantum.mitigation": ["none", "default"],
    }
    errors = [cell.kernel_error() for cell in first.cells]
    assert errors[1] < errors[3] < errors[0] < errors[2]
    assert first.comparisons[0].confirmation.simulation.measured.noise["damping"] == 0.001
    wider = sweep(spec, grid | {"quantum.noise": [0.001, 0.004, 0.002]}, out=tmp_path)
    assert (wider.reused, wider.computed) == (8, 4)


def test_the_command_says_what_was_simulated(qad):
    settings = ["seeds=2", "quantum.qubits=3", "quantum.noise=5e-3", "quantum.shots=1000"]
    arguments = [word for setting in settings for word in ("--set", setting)]
    shown = qad("run", *arguments).out
    done = qad("runs", "latest", "--json").json()["simulation"]["measured"]
    assert "one-qubit gates 0.5%, two-qubit gates 5%, readout 1%" in shown
    assert f"{done['total_shots']:,} shots" in shown
    assert f"{done['raw_error']:.1%} as measured, and {done['error']:.1%} after" in shown


@pytest.mark.parametrize(
    ("quantum", "message"),
    [
        ({"noise": 0.005, "qubits": 20, "entanglement": "full"}, "20-qubit circuit.*at least"),
        ({"noise": 0.005, "mitigation": {"bit_flips": 3}}, "every shot of 3 qubits a match"),
        ({"mitigation": {"bit_flips": -1}}, "auto or a whole number of bits"),
        ({"noise": 0.09, "shots": 1000}, "too small to correct"),
        ({"noise": 0.5}, "Write 0.5% as 0.005"),
        ({"noise": "0.5%"}, "quantum.noise.error: Expected a probability"),
        ({"noise": True}, "Expected a probability"),
        ({"noise": {"eror": 0.1}}, "quantum.noise.error"),
        ({"shots": 0}, "whole number of shots"),
        ({"shots": 1, "noise": 0.001}, "cannot be shared among 2"),
        ({"mitigation": "richardsen"}, "Did you mean 'richardson'"),
        ({"mitigation": {"scales": [1, 2]}}, "odd scales"),
        ({"device": "fake_manila", "noise": 0.001}, "has its own noise"),
        ({"device": "ibm_fez"}, "needs quantum.shots"),
        ({"device": "IBM_Fez", "shots": 100}, "only a person can approve"),
    ],
)
def test_what_cannot_be_measured_is_refused_and_leaves_nothing(quantum, message, tmp_path):
    with pytest.raises(QadError, match=message):
        run(small(**quantum), out=tmp_path)
    assert not list(tmp_path.iterdir())
