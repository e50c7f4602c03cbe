"""The features that `interfaces.py` times, and how each interface is asked for one."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import inputs

from qad_core.base.trees import given_keys

QAD = str(Path(sys.executable).with_name("qad"))
ROWS = 20_000


@dataclass(frozen=True)
class Job:
    """One piece of work, in the terms of each interface that offers it."""

    python: str | None = None  # a statement
    cli: list[str] | None = None
    flow: bool | tuple[str, dict] = False  # True: the command itself goes through `qad up`
    mcp: tuple[str, dict] | None = None
    http: tuple[str, str] | None = None  # a model, and a file of the rows to post
    forget: tuple[str, ...] = ("runs", "home/stages")  # removed before each call


def qad(*arguments: str) -> str:
    """Run a command, and return what it prints."""
    done = subprocess.run([QAD, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"qad {' '.join(arguments)} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def _options(spec: dict[str, Any]) -> list[str]:
    return [f"--set={key}={json.dumps(value)}" for key, value in spec.items()]


def _own(seed: int, n_rows: int = ROWS) -> dict[str, Any]:
    return {"data.path": inputs.table(n_rows, seed), "data.label": "fraud"}


def _run(spec: dict[str, Any], *parsed_again: str) -> Job:
    return Job(
        f"from qad_core import run; run({given_keys({}, {}, spec)})",
        ["run", *_options(spec)],
        True,
        ("run_pipeline", {"spec": spec}),
        forget=(*Job.forget, *parsed_again),
    )


def _study(name: str, spec: dict[str, Any]) -> Job:
    return Job(
        f"from qad_core import study; study({name!r}, 'default', {spec})",
        ["study", name, *_options(spec)],
        True,
        ("run_study", {"name": name, "spec": spec}),
    )


def _sizes(n_train: int, n_query: int = 200) -> dict[str, int]:
    return {"data.n_train": n_train, "data.n_val": n_query, "data.n_test": n_query}


def loading(scale: int, seed: int) -> Job:
    """One seed on a CSV file of 50,000 rows that was never read"""
    return _run(_own(seed, 50_000 * scale) | _sizes(100) | {"seeds": 1}, "home/data")


def jets(scale: int, seed: int) -> Job:
    """One seed on 500 raw events, clustered first"""
    data = {"data.name": "lhc", "data.path": inputs.events(500 * scale, seed)}
    return _run(data | _sizes(100, 100) | {"seeds": 1}, "home/data")


def autoencoder(scale: int, seed: int) -> Job:
    """One seed with the autoencoder"""
    return _run(_own(seed) | _sizes(200) | {"seeds": scale, "encoder.kind": "autoencoder"})


def kernel(scale: int, seed: int) -> Job:
    """Two seeds of `zz` on 12 qubits, with 400 rows to score"""
    quantum = {"quantum.feature_map": "zz", "quantum.qubits": 12}
    return _run(_own(seed) | _sizes(300, 200 * scale) | quantum | {"seeds": 2})


def scorers(scale: int, seed: int) -> Job:
    """One seed of every scorer and four baselines, on 200 training rows"""
    from qad_core.scorers.baselines import BASELINES
    from qad_core.scorers.kernel import SCORERS

    methods = {
        "quantum.scorers": list(SCORERS),
        "baselines": sorted({*BASELINES} - {"autoencoder"}),
    }
    return _run(_own(seed) | _sizes(200 * scale) | methods | {"seeds": 1})


def noise(scale: int, seed: int) -> Job:
    """One seed with noise, shots and mitigation, on 5 qubits"""
    quantum = {"quantum.qubits": 5, "quantum.noise": 0.005, "quantum.shots": 4096}
    return _run(_own(seed) | _sizes(200) | quantum | {"seeds": scale})


def training(scale: int, seed: int) -> Job:
    """Ten epochs of `QuantumClassifier` on 2,000 rows"""
    return Job(
        "import pandas; from qad_core import QuantumClassifier; "
        f"rows = pandas.read_csv({inputs.table(2000 * scale, seed)!r}); y = rows.pop('fraud'); "
        "QuantumClassifier(epochs=10, patience=10).fit(rows, y)"
    )


def run(scale: int, seed: int) -> Job:
    """Ten seeds of 200 training rows"""
    return _run(_own(seed) | _sizes(200) | {"seeds": 10 * scale})


def sweep(scale: int, seed: int) -> Job:
    """Six cells of three seeds"""
    spec = _own(seed) | _sizes(100) | {"seeds": 3 * scale}
    grid = {"quantum.qubits": [4, 8, 12], "quantum.feature_map": ["dense", "angle"]}
    axes = [f"--grid={key}={','.join(map(str, values))}" for key, values in grid.items()]
    return Job(
        f"from qad_core import sweep; sweep({given_keys({}, {}, spec)}, {grid})",
        ["sweep", *_options(spec), *axes],
        True,
        ("run_sweep", {"spec": spec, "grid": grid}),
    )


def study_kernels(scale: int, seed: int) -> Job:
    """One seed"""
    return _study("kernels", _own(seed) | {"data.name": "file", "seeds": scale})


def study_noise(scale: int, seed: int) -> Job:
    """One seed of one map, at three error rates"""
    grid = {"quantum.maps": ["iqp"], "errors": [0.001, 0.005, 0.02]}
    return _study("noise", _own(seed) | grid | {"data.name": "file", "seeds": scale, "widths": []})


def study_advantage(scale: int, seed: int) -> Job:
    """One seed of one map"""
    return _study("advantage", {"quantum.maps": ["iqp"], "seeds": scale})


def study_eeg(scale: int, seed: int) -> Job:
    """One label, three folds by subject and three epochs, on 1,000 rows"""
    data = {"data.path": inputs.recordings(1000 * scale, seed), "subset": 160 * scale}
    protocol = {"labels": ["self_report"], "splits": ["subject"], "folds": 3, "repeats": 1}
    return _study("eeg", data | protocol | {"epochs": 3})


def study_compression(scale: int, seed: int) -> Job:
    """One board, two repeats of 60 steps"""
    steps = {"repeats": 2, "steps": 60 * scale, "retrain_steps": 30 * scale}
    keys = {f"{kind}.{key}": value for kind in ("pure", "density") for key, value in steps.items()}
    return _study("compression", keys | {"data.boards": ["medium"], "wider": []})


def report(scale: int, seed: int) -> Job:
    """The page of a run of ten seeds"""
    if not (kept := Path(f"kept-{scale}")).exists():
        qad(*run(scale, seed).cli, "--direct", f"--out={kept}")
    [folder] = kept.glob("[!.]*")
    shutil.copytree(folder, saved := Path("runs", folder.name), dirs_exist_ok=True)
    return Job(
        f"from qad_core.report.page import write_report; write_report({str(saved)!r})",
        ["report", saved.name],
        mcp=("generate_report", {"run_id": saved.name}),
        forget=(),
    )


def indexing(scale: int, seed: int) -> Job:
    """Two papers of 1,500 words"""
    folder = inputs.papers(2 * scale, seed)
    return Job(
        f"from qad_rag.index import PaperIndex; PaperIndex().add([{folder!r}])",
        ["papers", "add", folder],
        forget=("home/papers",),
    )


def search(scale: int, seed: int) -> Job:
    """One question to those papers"""
    if not (kept := Path(f"index-{scale}")).exists():
        shutil.rmtree("home/papers", ignore_errors=True)
        qad(*indexing(scale, seed).cli)
        shutil.copytree("home/papers", kept)
    shutil.copytree(kept, "home/papers", dirs_exist_ok=True)
    question = "Why does a quantum kernel concentrate?"
    return Job(
        f"from qad_rag.index import PaperIndex; PaperIndex().ask({question!r})",
        ["papers", "ask", question],
        mcp=("query_papers", {"question": question}),
    )


def detect(scale: int, seed: int) -> Job:
    """5,000 rows, with none known to be normal"""
    file, reading = inputs.table(5000 * scale, seed), {"ignore": ["fraud"]}
    return Job(
        "from qad_core.scoring.detect import Reading, detect_file; "
        f"detect_file({file!r}, 'scores.csv', reading=Reading(**{reading}))",
        ["detect", file, "--ignore=fraud", "--out=scores.csv"],
        ("detect", {"file": file, "reading": reading}),
        ("detect_anomalies", {"file": file, "reading": reading}),
    )


def fit(scale: int, seed: int) -> Job:
    """5,000 rows"""
    file = inputs.table(5000 * scale, seed)
    return Job(
        "from qad_core.scoring.fit import Reading, fit_file; "
        f"fit_file({file!r}, 'fitted.qad', reading=Reading(label='fraud'))",
        ["fit", file, "--label=fraud", "--out=fitted.qad"],
        ("fit", {"file": file, "reading": {"label": "fraud"}}),
        ("fit_detector", {"file": file, "reading": {"label": "fraud"}}),
    )


def model(seed: int) -> str:
    if not Path("model.qad").exists():
        qad("fit", inputs.table(ROWS, seed), "--label=fraud", "--out=model.qad")
    return "model.qad"


def score(scale: int, seed: int) -> Job:
    """5,000 rows, with a model of 18,000"""
    files = {"model": model(seed), "file": inputs.table(5000 * scale, seed)}
    return Job(
        f"from qad_core.scoring.score import score_file; score_file(**{files}, out='scores.csv')",
        ["score", *files.values(), "--out=scores.csv"],
        ("score", files),
        ("score_rows", files),
        tuple(files.values()),
    )


def alerts(scale: int, seed: int) -> Job:
    """The same, with a page of the alerts"""
    job = score(scale, seed)
    assert job.cli and job.mcp
    files = job.mcp[1]
    return Job(
        "from qad_core.alert_pages import with_report; "
        "from qad_core.scoring.score import score_file; "
        f"with_report(score_file, 'alerts.html', **{files}, out='scores.csv')",
        [*job.cli, "--report=alerts.html"],
        ("score", files | {"report": "alerts.html"}),
        ("score_rows", files | {"report": True}),
    )


def context(scale: int, seed: int) -> Job:
    """`detect` on 5,000 rows, each beside its own shop's past"""
    file, reading = inputs.table(5000 * scale, seed), {"ignore": ["fraud"], "by": "shop"}
    return Job(
        "from qad_core.scoring.detect import Reading, detect_file; "
        f"detect_file({file!r}, 'scores.csv', reading=Reading(**{reading}))",
        ["detect", file, "--ignore=fraud", "--by=shop", "--out=scores.csv"],
        ("detect", {"file": file, "reading": reading}),
        ("detect_anomalies", {"file": file, "reading": reading}),
    )


def trained(scale: int, seed: int) -> Job:
    """One seed of a trained kernel and `svm`, with ten labelled anomalies"""
    learning = {"quantum.train": True, "quantum.scorers": ["svm"], "data.n_labelled": 10}
    return _run(_own(seed) | _sizes(100) | learning | {"seeds": scale})


def wide_noise(scale: int, seed: int) -> Job:
    """One seed with noise and shots, on a chain of 40 qubits"""
    quantum = {"quantum.qubits": 40, "quantum.entanglement": "linear", "quantum.noise": 0.001}
    return _run(_own(seed) | _sizes(200) | quantum | {"quantum.shots": 4096, "seeds": scale})


def discover(scale: int, seed: int) -> Job:
    """100 candidates, confirmed on three seeds"""
    spec = _own(seed) | {"data.name": "file", "search.candidates": 100 * scale, "seeds": 3}
    return Job(
        f"from qad_core import discover; discover('demo', {spec})",
        ["discover", *_options(spec)],
        True,
        ("discover_circuit", {"spec": spec}),
    )


def question(scale: int, seed: int) -> Job:
    """A sweep of three seeds that answers whether entanglers help"""
    spec, asked = _own(seed) | _sizes(100) | {"seeds": 3 * scale}, "compare entanglers"
    grid, keys = {"quantum.qubits": [4, 8]}, {"kind": "compare", "key": "entanglers"}
    return Job(
        "from qad_core import sweep; "
        f"sweep({given_keys({}, {}, spec)}, {grid}, questions={[asked]})",
        ["sweep", *_options(spec), "--grid=quantum.qubits=4,8", f"--ask={asked}"],
        True,
        ("run_sweep", {"spec": spec, "grid": grid, "questions": [keys]}),
    )


def benchmark(scale: int, seed: int) -> Job:
    """Three datasets of about 2,000 rows"""
    files = [inputs.table(2000 + number, seed) for number in range(3 * scale)]
    return Job(
        f"from qad_core import benchmark; benchmark({files}, label='fraud')",
        ["benchmark", *files, "--label=fraud"],
        True,
        ("run_study", {"name": "benchmark", "spec": {"data.path": files, "data.label": "fraud"}}),
    )


def simulate(scale: int, seed: int) -> Job:
    """50 rows on `fake_fez`, with a model of 180"""
    if not Path("small.qad").exists():
        qad("fit", inputs.table(200, seed), "--label=fraud", "--out=small.qad")
    files = {"model": "small.qad", "file": inputs.table(5000, seed)}
    request = files | {"device": "fake_fez", "rows": 50 * scale}
    return Job(
        "from qad_core.scoring.simulate import SimulationRequest, simulate_model; "
        f"simulate_model(SimulationRequest(**{request}))",
        ["simulate", *files.values(), "--device=fake_fez", f"--rows={request['rows']}"],
        ("simulate", request),
        ("simulate_model", request),
    )


def agent(scale: int, seed: int) -> Job:
    """Two rounds by the rules, on two seeds"""
    spec = _sizes(100) | {"seeds": 2 * scale}
    data = [f"--data={inputs.table(ROWS, seed)}", "--label=fraud", *_options(spec)]
    return Job(cli=["agent", "Who wins?", "--policy=rules", "--max-rounds=2", *data], flow=True)


FEATURES: dict[str, Callable[[int, int], Job]] = {
    feature.__name__.replace("_", "-"): feature
    for feature in (
        *(loading, jets, autoencoder, kernel, scorers, noise, training, run, sweep),
        *(study_kernels, study_noise, study_advantage, study_eeg, study_compression),
        *(report, indexing, search, detect, fit, score, alerts, context),
        *(trained, wide_noise, discover, question, benchmark, simulate, agent),
    )
}
