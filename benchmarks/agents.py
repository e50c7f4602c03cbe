"""Score the agents' search, with the rules or with a model.

    python benchmarks/agents.py noise   [--llm-url URL] [--model NAME] [--searches 40] [--first 0]
    python benchmarks/agents.py planted [--llm-url URL] [--model NAME] [--searches 6] [--first 0]
    python benchmarks/agents.py answers [--llm-url URL] [--model NAME] [--searches 20] [--first 0]
    python benchmarks/agents.py sweeps  [--searches 60] [--first 0]
    python benchmarks/agents.py speed kddcup.data_10_percent.gz [--flow] [--llm-url URL]

`noise` counts the winners on rows whose labels mean nothing. `planted` hides the anomalies in one
principal component, and holds the search's best against the whole grid's. `answers` asks each
kind of question on rows with a known answer, and on rows with no effect. `sweeps` asks the same
of a plain sweep, which is quicker. `speed` times a goal of each kind, directly or through a
`qad up` of its own.
"""

import argparse
import json
import math
import os
import secrets
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from timing import shown

from qad_agents.goals.reading import read_goal
from qad_agents.request import new_request
from qad_agents.session import investigate
from qad_agents.store import Store
from qad_agents.toolbox import connect
from qad_core import sweep
from qad_core.base.errors import QadError
from qad_core.base.text import count
from qad_core.runs.answer_summary import Answer
from qad_core.runs.sweep_summary import SweepSummary
from qad_flows.presence import find_server

GOAL = "Does a quantum kernel beat classical detectors on {}? Search as widely as you can."
N_ROWS, N_COLUMNS, MARGIN = 3000, 12, 0.01
SIZES = {"n_train": 100, "n_val": 200, "n_test": 300, "label": "label"}
GRID = {
    "quantum.qubits": [8, 2, 4, 6, 12],
    "quantum.scorers": ["qsvm", "gp", "knn"],
    "quantum.feature_map": ["dense", "angle", "covariant"],
    "quantum.bandwidth": ["auto", 0.1, 1.0, 2.0],
    "encoder.kind": ["pca"],
}
CLAIMS = "quantum", "classical", "first", "second", "reached", "survives", "degrades"
FOUR_WIDTHS = {"values": [1, 2, 3, 4]}
TIMED = (
    "Does iqp beat classical detectors on KDD?",
    "Projected or fidelity on KDD?",
    "How few qubits reach 0.98 on KDD?",
    "Does it still work on fake_fez with 1,000 shots on KDD?",
)
N_CELLS = math.prod(map(len, GRID.values()))

Search = Callable[..., Answer | None]


def write_rows(path: Path, seed: int, planted: bool) -> Path:
    """Write rows with components of falling size, and anomalies that differ in one of them.

    Fewer qubits than that component's rank miss it, and more dilute it. With an odd seed the
    normal rows have a gap there that the anomalies fill, which takes a narrow kernel.
    """
    rng = np.random.default_rng([seed, planted, 1])
    labels = rng.random(N_ROWS) < 0.15
    components, signs = rng.standard_normal((N_ROWS, N_COLUMNS)), rng.choice([-1, 1], N_ROWS)
    if planted:
        column = components[:, (0, 2, 4)[seed % 3]]
        if seed % 2:
            column[:] = 0.3 * column + signs * ~labels
        else:
            column += 2.5 * signs * labels
    rotation = np.linalg.qr(rng.standard_normal((N_COLUMNS, N_COLUMNS)))[0]
    rows = pd.DataFrame(components * 0.65 ** np.arange(N_COLUMNS) @ rotation).add_prefix("x")
    rows.assign(label=labels.astype(int)).to_csv(path, index=False)
    return path


@contextmanager
def searching(out: Path, decider: dict[str, Any]) -> Iterator[Search]:
    """Yield a function that runs a search. All of them share one MCP server."""
    with connect(out) as toolbox:

        def search(goal: str = GOAL.format("my file"), **fields: Any) -> Answer | None:
            store = Store(out, secrets.token_hex(4))
            request = new_request(out, goal=goal, **decider, **fields)
            try:
                investigate(store, request, toolbox=toolbox)
            except QadError as error:
                print(error, file=sys.stderr)
                return None
            return store.answer()

        yield search


def noise(out: Path, seeds: range, decider: dict[str, Any]) -> None:
    outcomes: Counter[str] = Counter()
    with searching(out, decider) as search:
        for seed in seeds:
            data = write_rows(out / f"noise-{seed}.csv", seed, planted=False)
            answer = search(data=data, spec={"data": SIZES}, grid={"encoder.kind": ["pca"]})
            outcomes[outcome := answer.verdict.outcome if answer else "error"] += 1
            print(f"Search {seed}: {outcome}, {answer and len(answer.trials)} trials", flush=True)
    winners = outcomes["quantum"] + outcomes["classical"]
    print(f"{winners} of {len(seeds)} searches end with a winner: {dict(outcomes)}")


def planted(out: Path, seeds: range, decider: dict[str, Any]) -> None:
    print(f"| Data | Best of {N_CELLS} | Cells within {MARGIN} | Found | Trials | Needed |")
    print("|---|---|---|---|---|---|")
    limits = {"trials_per_round": 5, "rounds": N_CELLS // 4 // 5}
    with searching(out, decider) as search:
        for seed in seeds:
            data = write_rows(out / f"planted-{seed}.csv", seed, planted=True)
            spec = {"seeds": 5, "data": SIZES | {"path": data}}
            grid = np.array([cell.best_per_side()[0] for cell in sweep(spec, GRID, out=None).cells])
            answer = search(spec=spec, grid=GRID, limits=limits)
            found = [trial.roc_auc for trial in answer.trials] if answer else []
            enough = grid.max() - MARGIN
            needed = next((n for n, figure in enumerate(found, 1) if figure >= enough), "missed")
            print(
                f"| {seed} | {grid.max():.3f} | {(grid >= enough).sum()} "
                f"| {max(found, default=math.nan):.3f} | {len(found)} | {needed} |",
                flush=True,
            )


def write_known(path: Path, seed: int, component: int | None) -> Path:
    """Write four columns whose anomalies differ in one principal component, or in nothing."""
    rng = np.random.default_rng([seed, 2])
    rows, labels = rng.standard_normal((2400, 4)), rng.random(2400) < 0.25
    if component is not None:
        rows[labels, component - 1] += 5 * rng.choice([-1, 1], labels.sum())
    table = pd.DataFrame(rows * [12, 6, 1.5, 1] @ hadamard(4)).add_prefix("x")
    table.assign(label=labels.astype(int)).to_csv(path, index=False)
    return path


def known_answers(seed: int) -> dict[str, tuple[str, str, Any]]:
    """Return each kind's goal, with its right outcome and value. Odd seeds turn some round."""
    n, odd = 2 + seed % 2, seed % 2
    pair = f"{n} qubits or {n - 1}" if odd else f"{n - 1} qubits or {n}"
    shots, fate = ("1 shot", "degrades") if odd else ("1,000,000 shots", "survives")
    return {
        "best": (f"With {n - 1} qubits, does quantum win?", "classical", None),
        "compare": (f"Which is better, {pair}?", "first" if odd else "second", n),
        "least": ("How few qubits reach 0.7?", "reached", n),
        "survives": (f"Does it survive {shots}?", fate, None),
    }


def answers(out: Path, seeds: range, decider: dict[str, Any], by_sweep: bool = False) -> None:
    data = {"n_train": 50, "n_val": 100, "n_test": 300, "anomaly_rate": 0.25, "label": "label"}
    options: dict[str, Any] = {
        "spec": {"seeds": 8, "data": data, "baselines": ["knn"]},
        "grid": {"quantum.scorers": ["gp", "knn"], "encoder.kind": ["pca"]},
        "limits": {"rounds": 2, "trials_per_round": 2},
    }
    right, claims = Counter[str](), Counter[str]()

    def swept(goal: str, data: Path, spec: dict[str, Any], **_: Any) -> SweepSummary:
        keys = spec | {"data.path": data, "quantum.qubits": 4, "quantum.scorers": ["gp", "knn"]}
        questions = [
            q.model_copy(update=FOUR_WIDTHS) if q.kind == "least" else q
            for q in read_goal(goal).questions
        ]
        return sweep(keys, {"quantum.reps": [1, 2]}, questions=questions, out=None)

    with nullcontext(swept) if by_sweep else searching(out, decider) as search:
        for seed in seeds:
            planted = write_known(out / f"known-{seed}.csv", seed, 2 + seed % 2)
            null = write_known(out / f"null-{seed}.csv", seed, None)
            for kind, (goal, *expected) in known_answers(seed).items():
                # With no effect every value has 0.5, so a mark just above that is the hardest.
                goals = (goal, planted), (goal.replace("0.7", "0.501"), null)
                found, empty = (search(text, data=path, **options) for text, path in goals)
                assert found and empty
                [found], [empty] = found.questions, empty.questions
                right[kind] += [found.outcome, found.value] == expected
                claims[kind] += empty.outcome in CLAIMS
                print(seed, kind, found.outcome, found.value, expected, empty.outcome, flush=True)
    for kind in right:
        print(f"{kind}: {right[kind]} of {len(seeds)} right; {claims[kind]} claims with no effect")


def speed(out: Path, data: Path, decider: dict[str, Any], as_flow: bool) -> None:
    qad = [sys.executable, "-m", "qad_app"]
    options = [f"--{name.replace('_', '-')}={value}" for name, value in decider.items() if value]

    def timed(title: str, goal: str, *more: str) -> None:
        command = [*qad, "agent", goal, f"--data={data}", *options, *more, "--json"]
        start = perf_counter()
        done = subprocess.run(
            [*command, f"--out={out / secrets.token_hex(4)}"], check=True, stdout=subprocess.PIPE
        )
        seconds, answer = perf_counter() - start, json.loads(done.stdout)
        usage = answer["usage"]
        print(
            f"{title}, {goal} {shown(seconds - usage['model_seconds'])} apart from the model, for "
            f"{count(usage['rounds'], 'round')} and {len(answer['trials'])} trials",
            flush=True,
        )

    subprocess.run(
        [*qad, "run", "kdd", f"--data={data}", "--set=seeds=1", f"--out={out}"],
        check=True,
        stdout=subprocess.DEVNULL,
    )  # It parses the data.
    if not as_flow:
        for goal in TIMED:
            timed("Direct", goal)
        return
    with subprocess.Popen([*qad, "up", "--port=0"], cwd=out, stdout=subprocess.DEVNULL) as up:
        try:
            while up.poll() is None and not find_server():
                sleep(0.2)
            for goal in TIMED * (up.poll() is None):
                timed("As a flow", goal)
        finally:
            up.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["noise", "planted", "answers", "sweeps", "speed"])
    parser.add_argument("kdd", nargs="?", type=Path)
    parser.add_argument("--llm-url")
    parser.add_argument("--model")
    parser.add_argument("--searches", type=int)
    parser.add_argument("--first", type=int, default=0, help="The first dataset's seed.")
    parser.add_argument("--flow", action="store_true")
    args = parser.parse_args()
    policy = "model" if args.llm_url or args.model else "rules"
    decider = {"policy": policy, "llm_url": args.llm_url, "model": args.model}
    with TemporaryDirectory(prefix="qad-") as scratch:
        os.environ["QAD_HOME"], out = f"{scratch}/home", Path(scratch, "runs")
        out.mkdir()
        if args.what == "speed":
            speed(out, args.kdd or parser.error("speed needs KDD's file."), decider, args.flow)
        else:
            measure, usual = {
                "noise": (noise, 40),
                "planted": (planted, 6),
                "answers": (answers, 20),
                "sweeps": (partial(answers, by_sweep=True), 60),
            }[args.what]
            measure(out, range(args.first, args.first + (args.searches or usual)), decider)


if __name__ == "__main__":
    main()
