"""Time every feature through every interface that offers it, with peak memory. Linux only.

    python benchmarks/interfaces.py [FEATURE ...] [--via python,cli,flow,mcp,http] [--seed 0]

`start` names the table of start-up times. The inputs are generated from `--seed`. No call finds an
earlier call's result, and only those of `start` are meant to compile: after an edit, run it twice.
"""

import argparse
import json
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import callers
import inputs
from features import FEATURES, ROWS, Job, model, qad
from timing import show_header, show_row, shown

HEADINGS = {"python": "Python", "cli": "Command", "flow": "Flow", "mcp": "MCP", "http": "HTTP"}
_SAMPLE_SECONDS = 0.05


def _descendants(process: Path) -> Iterator[Path]:
    with suppress(OSError):
        for listing in process.glob("task/*/children"):
            for child in map(Path("/proc").joinpath, listing.read_text().split()):
                yield child
                yield from _descendants(child)


@contextmanager
def peak_memory() -> Iterator[list[int]]:
    """Yield a list that ends up with the high-water marks, in MB, of every process started here."""
    peaks, over = [0], threading.Event()

    def sample() -> None:
        for process in _descendants(Path("/proc/self")):
            with suppress(OSError, IndexError):
                mark = (process / "status").read_text().split("VmHWM:")[1]
                peaks.append(int(mark.split()[0]) // 1024)

    def watch() -> None:
        while not over.wait(_SAMPLE_SECONDS):
            sample()

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    yield peaks
    over.set()
    watcher.join()
    sample()


def seconds(work: Callable, *arguments: object) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start


class Timed(NamedTuple):
    seconds: float
    megabytes: int


def measure(call: callers.Call, job: Job) -> Timed:
    for folder in job.forget:
        shutil.rmtree(folder, ignore_errors=True)
    if job.http:
        callers.bodies(job.http[1])
    with peak_memory() as peaks:
        time = seconds(call, job)
    return Timed(time, max(peaks))


def calls(names: list[str], via: str, seed: int) -> Iterator[tuple[str, list[Timed]]]:
    """A process that stays is called cold, warm and tenfold; commands and flow runs start anew."""
    usual = {name: job for name in names if getattr(job := FEATURES[name](1, seed), via)}
    interface = getattr(callers, via)
    if via not in ("cli", "flow"):
        for name, job in usual.items():
            with interface(*(job.http[:1] if via == "http" else ())) as call:
                yield name, [measure(call, FEATURES[name](scale, seed)) for scale in (1, 1, 10)]
    elif usual:
        with interface() as call:
            qad("run", "--set=seeds=1")  # The fork server may still be loading.
            for name in usual:
                yield name, [measure(call, FEATURES[name](scale, seed)) for scale in (1, 10)]


def cell(measured: list[Timed]) -> str:
    times = " · ".join(f"{time:.{1 + (time < 0.995)}f}" for time, _ in measured)
    return f"{times} ({', '.join(str(call.megabytes) for call in measured[-2:])})" if times else ""


def feature_tables(names: list[str], interfaces: list[str], seed: int) -> None:
    qad(*FEATURES["run"](1, seed).cli)  # Parses the table that most features share.
    found: dict[str, dict[str, list[Timed]]] = {via: {} for via in interfaces}
    for via in interfaces:
        for name, measured in calls(names, via, seed):
            found[via][name] = measured
            print(f"{name}, {via}: {cell(measured)}", file=sys.stderr)
    show_header("Feature", "Usual size", *(HEADINGS[via] for via in interfaces))
    for name in names:
        cells = (cell(found[via].get(name, [])) for via in interfaces)
        show_row(f"`{name}`", str(FEATURES[name].__doc__), *cells)
    if (python := found.pop("python", None)) and found:
        show_header("Added to a warm Python call", "Median", "Most", "Median at 10×", "Most at 10×")
        for via, own in found.items():
            if shared := own.keys() & python.keys():
                added = [
                    [own[n][i].seconds - python[n][i].seconds for n in shared] for i in (-2, -1)
                ]
                show_row(HEADINGS[via], *(f"{f(a):.2f} s" for a in added for f in (median, max)))


def start_table(seed: int) -> None:
    def row(title: str, time: float) -> None:
        show_row(title, shown(time))

    def until_ready(title: str, interface: Callable, *arguments: str) -> None:
        start = perf_counter()
        with interface(*arguments):
            row(title, perf_counter() - start)

    show_header("Start", "Time")
    row("`qad --help`", median(seconds(qad, "--help") for _ in range(5)))
    for command in (["run"], ["detect", inputs.table(5000, seed)]):
        with TemporaryDirectory() as empty:
            os.environ["NUMBA_CACHE_DIR"] = empty
            row(f"The first `qad {command[0]}` after installing", seconds(qad, *command))
            row(f"`qad {command[0]}` again", seconds(qad, *command))
            del os.environ["NUMBA_CACHE_DIR"]
    until_ready("The first `qad up`, which makes its database", callers.flow)
    until_ready("`qad up` again", callers.flow)
    until_ready("`qad mcp`, to the list of tools", callers.mcp)
    until_ready("`qad mcp --http`, to the list of tools", callers.mcp_over_http)
    until_ready("`qad serve`", callers.posting, model(seed))
    with callers.posting(model(seed)) as post:
        rows = inputs.transactions(ROWS, seed)[:300].to_dict("records")
        row("`POST /score`, one row", median(seconds(post, "/score", json.dumps(r)) for r in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="FEATURE", help=f"start, {', '.join(FEATURES)}")
    parser.add_argument("--via", type=lambda text: text.split(","), default=list(HEADINGS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names = options.names or ["start", *FEATURES]
    if unknown := {*names} - {"start", *FEATURES} | {*options.via} - {*HEADINGS}:
        parser.error(f"unknown: {', '.join(unknown)}")
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["QAD_HOME"] = str(Path(folder, "home"))
        if "start" in names:
            start_table(options.seed)
        if features := [name for name in names if name != "start"]:
            feature_tables(features, options.via, options.seed)


if __name__ == "__main__":
    main()
