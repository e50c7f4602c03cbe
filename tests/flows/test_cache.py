import logging

import numpy as np
import pytest

from qad_core import run
from qad_core.runs.presets import load_spec
from qad_flows import cache

SMALL = {"seeds": 2, "quantum": {"qubits": 3, "scorers": ["gp"]}, "baselines": ["knn"]}


def cached_run(folder, changes=None):
    kept = cache.CachedStages(folder, logging.getLogger(__name__))
    summary = run(load_spec(SMALL, changes), out=None, stages=kept)
    kept.prune()
    return kept, summary.results


@pytest.mark.parametrize(
    "changes",
    [
        {"seeds": [0, 5]},
        {"data.n_train": 50},
        {"data.anomaly_rate": 0.2},
        {"encoder.rescale_for_baselines": False},
        {"quantum.qubits": 2},
        {"quantum.reps": 1},
        {"quantum.entanglement": "linear"},
        {"quantum.angles": "minmax"},
        {"quantum.bandwidth": 2},
        {"quantum.max_angle": 0.5},
        {"scoring.noise": 3},
    ],
)
def test_no_change_of_the_spec_gets_a_stale_result(tmp_path, changes):
    _, before = cached_run(tmp_path)
    _, after = cached_run(tmp_path, changes)
    assert before != after == run(load_spec(SMALL, changes), out=None).results


def test_an_unchanged_run_computes_nothing_and_a_damaged_entry_again(tmp_path):
    first, results = cached_run(tmp_path)
    second, again = cached_run(tmp_path)
    assert (first.hits, second.hits, second.misses, again) == (0, first.misses, 0, results)
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-20])
    third, again = cached_run(tmp_path)
    assert (third.hits, again) == (0, results)


def test_the_cache_stays_under_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1_000_000)
    for qubits in 2, 3, 4:
        cached_run(tmp_path, {"quantum.qubits": qubits})
    assert 0 < np.sum([entry.stat().st_size for entry in tmp_path.iterdir()]) <= 1_000_000
