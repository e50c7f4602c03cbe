"""How long one row takes over HTTP, alone and while large batches are scored.

    uv run python benchmarks/service.py

Rows are due at a fixed rate, and a row's time counts from when it was due. So a stall counts
against every row that it holds up, and not only against the one that was under way.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import numpy as np
import psutil
from callers import poster, serving
from timing import show_header, show_row, shown

from qad_core.detector.model import DetectorModel

TRAINING_ROWS = 5_000
BATCH_ROWS = 25_000  # 8 MB, of the 10 that a request may have by default
ROWS_A_SECOND = 100


def single_rows(port: int, rows: list[str], seconds: float) -> np.ndarray:
    post, start, waits = poster(port), time.perf_counter(), []
    for i, row in zip(range(round(seconds * ROWS_A_SECOND)), cycle(rows), strict=False):
        due = start + i / ROWS_A_SECOND
        time.sleep(max(due - time.perf_counter(), 0))
        post("/score", row)
        waits.append(time.perf_counter() - due)
    return np.array(waits)


def repeated(port: int, path: str, body: bytes, until: Callable[[], bool]) -> list[float]:
    post, times = poster(port), []
    while not times or not until():
        start = time.perf_counter()
        post(path, body)
        times.append(time.perf_counter() - start)
    return times


def others_seconds() -> float:
    """The CPU time that other programs have used, which shows whether a timing was disturbed."""
    everyone, me = psutil.cpu_times(), psutil.Process()
    own = sum(sum(each.cpu_times()[:2]) for each in [me, *me.children(recursive=True)])
    return everyone.user + everyone.nice + everyone.system - own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    frame = inputs.transactions(TRAINING_ROWS + BATCH_ROWS, options.seed).drop(columns="fraud")
    records = frame[TRAINING_ROWS:].to_dict("records")
    rows = list(map(json.dumps, records[:1000]))
    batch = json.dumps({"rows": records}, separators=(",", ":")).encode()
    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        os.environ["QAD_HOME"] = folder
        DetectorModel.fit(frame[:TRAINING_ROWS]).save(model := Path(folder, "model.qad"))
        with serving(model) as port:
            poster(port)("/score/batch", batch)
            alone = repeated(port, "/score/batch", batch, lambda: True)[0]
            print(f"{BATCH_ROWS:,} rows, {len(batch) / 1e6:.1f} MB, take {shown(alone)} alone.")
            show_header("Meanwhile", "Median", "99th percentile", "Longest", "A batch", "Others")
            for name, busy in ("Nothing", False), ("Batches, one after another", True):
                before = others_seconds()
                timing = pool.submit(single_rows, port, rows, options.seconds)
                batches = repeated(port, "/score/batch", batch, timing.done) if busy else []
                waits = np.percentile(timing.result(), [50, 99, 100])
                others = f"{(others_seconds() - before) / options.seconds:.2f} cores"
                show_row(
                    name, *map(shown, waits), shown(np.median(batches)) if busy else "", others
                )


if __name__ == "__main__":
    main()
