import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from qad_core import confirm_search, run, sweep
from qad_core.base.errors import QadError
from qad_core.runs.presets import load_spec
from qad_core.runs.store import SavedRun
from qad_infra.remote import build
from qad_infra.remote.job import prepare
from qad_infra.remote.runner import Watcher, run_job, unpack
from tests.infra.fixtures import boot, use_provider

SMALL = {"seeds": 2, "quantum": {"qubits": 2, "scorers": ["knn"]}, "baselines": ["knn"]}


def test_a_run_on_a_file_gives_the_scores_of_a_local_one(lab, sshd, tmp_path):
    rows = np.random.default_rng(0).normal(size=(700, 30))
    header = ",".join(["Time", *(f"V{n}" for n in range(1, 29)), "Amount", "Class"])
    path = tmp_path / "my rows; $(x).csv"
    labelled = np.column_stack([np.abs(rows), np.arange(700) < 100])
    np.savetxt(path, labelled, "%.6g", ",", header=header, comments="")
    sizes = {"n_train": 40, "n_val": 60, "n_test": 60}
    spec = SMALL | {"data": {"name": "fraud", "path": path} | sizes}
    here = SavedRun(Path(run(spec, out=tmp_path / "here").folder))

    job, counts = prepare(spec, None, tmp_path / "home"), []
    path.unlink()  # The host is this computer, and must not get by on the file.
    there = run_job(lab, job, Watcher(progress=lambda *count: counts.append(count)))
    assert there.folder.parent == tmp_path / "home" and counts[-1] == (2, 2)
    np.testing.assert_allclose(there.arrays()["test_scores"], here.arrays()["test_scores"])
    for key in ("spec_hash", "data_hash", "versions"):
        assert there.manifest()[key] == here.manifest()[key]
    assert not list(Path(sshd.host()["folder"]).glob("job-*"))


def test_a_search_spans_machines_and_is_confirmed_at_home(lab, tmp_path):
    first, second = {"quantum.reps": [1]}, {"quantum.reps": [2]}
    for out in ("mixed", "local"):
        sweep(SMALL, first, out=tmp_path / out, search_id="s")
    sweep(SMALL, second, out=tmp_path / "local", search_id="s")
    trial = run_job(lab, prepare(SMALL, second, tmp_path / "mixed", "s"), Watcher())
    assert trial.sweep_summary().verdict is None
    mixed, local = (confirm_search("s", out=tmp_path / out) for out in ("mixed", "local"))
    assert (mixed.computed, mixed.reused) == (0, 4)
    assert mixed.verdict.sentence == local.verdict.sentence


def test_a_machine_leased_for_one_run_outlives_a_failed_one(provider, vm, tmp_path):
    use_provider(provider, vm)
    vm.fake("jobs-fail")
    name, job = boot(delete_after_run=True), prepare(SMALL, None, tmp_path / "home")

    def second_run(_step):
        with pytest.raises(QadError, match="leased for one run"):
            run_job(name, job, Watcher())

    with pytest.raises(QadError, match="ended with code 1"):
        run_job(name, job, Watcher(say=second_run))
    assert provider.names() == [name] and not (tmp_path / "home").exists()


def test_the_machine_gets_the_core_s_libraries_at_this_build_s_versions():
    plain = build.requirements([load_spec()], driver=None)
    names = {pin.partition("==")[0] for pin in plain}
    assert f"numpy=={np.__version__}" in plain
    assert {"numba", "scikit-learn", "pyyaml", "pydantic-settings"} <= names
    assert not names & {"torch", "paramiko", "mcp", "llama-index-core"}
    (added,) = set(build.requirements([load_spec()], driver=580)) - set(plain)
    assert added.startswith("torch") and "+" not in added


@pytest.mark.parametrize(
    ("name", "kind", "run_id"),
    [
        ("../out", tarfile.REGTYPE, "a"),
        ("run/x", tarfile.SYMTYPE, "a"),
        ("x", tarfile.REGTYPE, "../a"),
    ],
)
def test_results_cannot_land_outside_their_folder(tmp_path, name, kind, run_id):
    archive, outcome = tmp_path / "home.tar", json.dumps({"run_id": run_id, "results": []}).encode()
    with tarfile.open(archive, "w") as packed:
        entry, odd = tarfile.TarInfo("outcome.json"), tarfile.TarInfo(name)
        entry.size, odd.type, odd.linkname = len(outcome), kind, "elsewhere"
        packed.addfile(entry, io.BytesIO(outcome))
        packed.addfile(odd)
    with pytest.raises(QadError, match=r"outside the destination|a link|no folder's name"):
        unpack(archive, tmp_path / "runs")
    assert list(tmp_path.iterdir()) == [archive]


def test_a_machine_gets_the_optional_libraries_of_its_job():
    def added(keys):
        pins = [build.requirements([load_spec("demo", k)], driver=None) for k in (keys, {})]
        return {pin.partition("==")[0] for pin in set(pins[0]) - set(pins[1])}

    assert added({"baselines": ["autoencoder"]}) == {"torch"}
    assert added({"quantum.device": "fake_fez"}) == {"qiskit", "qiskit-aer", "qiskit-ibm-runtime"}


def test_a_users_circuit_travels_without_its_file(lab, ladder, tmp_path):
    spec = SMALL | {"quantum": {"feature_map": ladder, "scorers": ["gp"]}}
    here, job = run(spec, out=None), prepare(spec, None, tmp_path)
    ladder.unlink()
    assert run_job(lab, job, Watcher()).summary().verdict.sentence == here.verdict.sentence
