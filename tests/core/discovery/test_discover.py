import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qad_core import QadError, QuantumDetector, discover, run
from qad_core.data.datasets import load_table
from qad_core.detector.choice import MethodChoice
from qad_core.discovery import search
from qad_core.discovery.climbing import SearchRows
from qad_core.discovery.designs import Design
from qad_core.discovery.spec import discovery_keys, load_discovery
from qad_core.keeping import FitRequest, fit_model
from qad_core.pipeline.encoding import EncoderStep
from qad_core.pipeline.stages import encode
from qad_core.quantum.circuit import Circuit, CircuitBuilder
from qad_core.report.page import build_page
from qad_core.runs.execution import Execution
from qad_core.runs.pools import fit_to_pools, pools, split_pools
from qad_core.runs.store import SavedRun


@pytest.fixture(scope="module")
def found(planted, tmp_path_factory):
    return discover(planted, {"search.candidates": 900}, out=tmp_path_factory.mktemp("runs"))


def outcome(summary):
    return summary.circuit, summary.classical, summary.verdict, summary.history


def test_both_sides_find_the_planted_relation(found):
    for side in found.quantum, found.classical:
        assert {"b", "d", "f"} <= set(side.columns)
    results = found.confirmation.results
    assert min(found.verdict.quantum.roc_auc, results[found.classical.method].roc_auc) > 0.85
    assert results["raw:knn"].roc_auc < 0.7


def test_the_confirmed_methods_are_the_searched_ones(found, planted):
    spec, saved = load_discovery(discovery_keys(planted)), SavedRun(Path(found.folder))
    table = load_table(*spec.data.source)
    step = EncoderStep("none", EncoderStep.named("none").definition, columns=tuple(found.columns))
    settings = found.quantum.scorer, found.settings["quantum.max_angle"]
    circuit = Design.of_circuit(Circuit.from_json(json.dumps(found.circuit)), "")
    designs = {
        found.verdict.quantum.method: Design(
            *circuit[:2], *settings, found.settings["scoring.noise"] / 0.1
        ),
        found.classical.method: Design.from_json(saved.manifest()["classical"]),
    }
    for method, design in designs.items():
        figures = []
        for seed in spec.seed_list:
            drawn = split_pools(table, fit_to_pools(table, spec.data), seed, "confirmation")
            rows, n = encode(drawn, step, seed), spec.data.n_val
            test = rows.query.latents[n:], drawn.test.labels
            figures.append(SearchRows(rows.training.latents, *test, spec.scoring).roc_auc(design))
        assert np.mean(figures) == pytest.approx(found.confirmation.results[method].roc_auc)


def test_the_winner_runs_and_either_side_can_be_kept(found, planted, tmp_path):
    again = run(Path(found.folder, "winner.yaml"), out=None)
    assert again.feature_map == "circuit.json" and again.verdict.quantum.roc_auc > 0.85
    frame = pd.read_csv(planted["data.path"])
    for method in found.verdict.quantum.method, found.classical.method:
        fit_model(FitRequest(out=tmp_path / "m.qad", run=found.folder, method=method))
        scores = QuantumDetector.load(tmp_path / "m.qad").anomaly_scores(frame.drop(columns="odd"))
        assert np.mean(scores[:300] > np.quantile(scores[300:], 0.9)) > 0.7


def test_the_folder_has_the_front_and_its_page(found):
    for each in found.front:
        gates = Circuit.from_json(Path(found.folder, each.file).read_text()).gates
        assert sum(len(gate.wires) == 2 for gate in gates) == each.two_qubit_gates
    assert len(found.front) > 2
    page = build_page([found.folder])
    assert page.finding.verdict == found.verdict
    assert page.sections[0].blocks[0].title == "Quality against two-qubit gates"
    assert "2 comparisons" in build_page([found.folder] * 2).scope
    with pytest.raises(QadError, match="qad discover"):
        run(found.confirmation.folder, out=None)


def test_the_search_sees_no_row_of_the_pool_and_both_sides_as_many(planted, monkeypatch):
    seen, tried, split, climb = set(), {True: 0, False: 0}, search.split_pools, search.climb

    def watched_split(table, *given):
        rows = split(table, *given)
        seen.update(rows.train.index, rows.val.index, rows.test.index)
        return rows

    def watched_climb(work):
        tried[work.space.quantum] += work.draws + work.moves
        return climb(work)

    monkeypatch.setattr(search, "split_pools", watched_split)
    monkeypatch.setattr(search, "climb", watched_climb)
    summary = discover(planted, {"search.candidates": 61}, out=None)
    pool = pools(load_table(*load_discovery(discovery_keys(planted)).data.source))["confirmation"]
    assert len(seen) > 400 and not seen & {*pool.normal, *pool.anomalies}
    assert tried[True] == tried[False] >= summary.candidates == 61


def test_an_interrupted_search_resumes_and_a_timed_one_repeats(planted, tmp_path):
    def interrupt(done, total):
        if done > 400:
            raise KeyboardInterrupt

    keys = planted | {"search.candidates": 200}
    with pytest.raises(KeyboardInterrupt):
        discover(keys, out=tmp_path, execution=Execution(progress=interrupt))
    resumed = discover(keys, out=tmp_path)
    assert resumed.reused == 120 and outcome(resumed) == outcome(discover(keys, out=None))

    timed = discover(planted, {"search.seconds": 0.3}, out=tmp_path / "timed")
    repeated = discover(timed.folder, out=None)
    assert not repeated.reused and outcome(repeated) == outcome(timed)


def test_a_good_starting_circuit_wins_a_search_too_short_to_find_it(found, planted):
    good, bad = CircuitBuilder(len(found.columns)), CircuitBuilder(1)
    b, d, f = (good.x[found.columns.index(name)] for name in "bdf")
    good.add("ry", 0, angle=b * d)
    good.add("ry", 0, angle=-f)
    bad.add("ry", 0, angle=np.log(bad.x[0]))
    start = [{"name": "mine", "circuit": json.loads(good.build(1).to_json())}, bad.build(1)]
    summary = discover(planted, {"search.candidates": 4, "search.start": start}, out=None)
    mine, infinite = summary.starts.values()
    assert mine > 0.8 and infinite == 0 and summary.verdict.quantum.roc_auc > 0.8

    wide = CircuitBuilder(40)
    wide.add("ry", 0, angle=wide.x[39])
    with pytest.raises(QadError, match="reads x39"):
        discover(planted, {"search.start": wide.build(1)}, out=None)


def test_circuits_keep_to_the_couplings_of_a_device(planted, tmp_path):
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    keys = {"search.candidates": 100, "search.couplings": "fake_manila", "search.qubits": 4}
    summary, edges = discover(planted, keys, out=tmp_path), set(FakeManilaV2().coupling_map)
    used = set()
    for each in summary.front:
        circuit = Circuit.from_json(Path(summary.folder, each.file).read_text())
        used |= {tuple(summary.device_qubits[w] for w in gate.wires) for gate in circuit.gates}
    assert edges >= {pair for pair in used if len(pair) == 2} != set()


def test_columns_by_name_are_the_same_for_every_draw(planted):
    keys = {key: value for key, value in planted.items() if not key.startswith("search.")}
    keys |= {"encoder.kind": "none", "quantum.scorers": "gp", "quantum.feature_map": "angle"}
    chosen = run(keys | {"encoder.columns": ["f", "area=z", "b", "d"]}, out=None)
    assert (
        chosen.simulation.qubits == 4
        and chosen.results["knn"].val_roc_auc > chosen.results["raw:knn"].val_roc_auc + 0.15
    )
    with pytest.raises(QadError, match="Unknown encoded column 'ff'"):
        run(keys | {"encoder.columns": ["ff"]}, out=None)
    with pytest.raises(QadError, match=r"needs encoder\.kind=none"):
        run({"encoder.columns": ["a"]}, out=None)
    with pytest.raises(QadError, match="has its own encoder"):
        MethodChoice.from_keys({"encoder.kind": "none", "encoder.columns": ["a"]})
