"""Time and peak memory of `qad fit` and `qad score` on KDD, and the latency of `qad serve`.

    python benchmarks/scoring.py kddcup.data_10_percent.gz [--tenfold]

Each command is a new process, so start-up, reading and writing count.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from time import perf_counter

from timing import shown

QAD = str(Path(sys.executable).with_name("qad"))


def command(*arguments: object) -> None:
    start = perf_counter()
    call = [QAD, *map(str, arguments), "--json"]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(call)} failed")
    seconds, rows = shown(perf_counter() - start), json.loads(output)["rows"]
    print(f"| `qad {arguments[0]}` | {rows:,} | {seconds} | {usage.ru_maxrss / 1024:,.0f} MB |")


def latency(model: Path, lines: list[str]) -> None:
    rows = [
        {f"x{i}": cell if i in (2, 3, 4) else float(cell) for i, cell in enumerate(cells, 1)}
        for cells in (line.split(",")[:-1] for line in lines)
    ]
    with subprocess.Popen([QAD, "serve", model, "--port", "0"], stderr=subprocess.PIPE) as server:
        try:
            connection = HTTPConnection("127.0.0.1", int(server.stderr.readline().split(b":")[-1]))

            def seconds(path: str, body: object) -> float:
                text, start = body and json.dumps(body), perf_counter()
                headers = {"Content-Type": "application/json"}
                connection.request("POST" if body else "GET", path, text, headers)
                reply = connection.getresponse()
                if reply.read() and reply.status != 200:
                    sys.exit(f"{path} answered {reply.status}")
                return perf_counter() - start

            for title, times in {
                "`/health`": [seconds("/health", None) for _ in rows],
                "One row": [seconds("/score", row) for row in rows],
                f"{len(rows):,} rows": [seconds("/score/batch", {"rows": rows}) for _ in range(20)],
            }.items():
                print(f"| {title} | {shown(median(times))} | {shown(quantiles(times, n=20)[-1])} |")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kdd", type=Path)
    parser.add_argument("--tenfold", action="store_true", help="also score ten copies of the file")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        model, tenth, tenfold = folder / "model", folder / "tenth.gz", folder / "tenfold.gz"
        with gzip.open(options.kdd, "rt") as source, gzip.open(tenth, "wt") as target:
            lines = list(islice(source, 0, None, 10))
            target.writelines(lines)
        tenfold.write_bytes(options.kdd.read_bytes() * 10)
        print("| Command | Rows | Time | Peak memory |\n|---|---|---|---|")
        command("fit", options.kdd, "--label", "x42", "--out", model)
        for file in [tenth, options.kdd, *[tenfold] * options.tenfold]:
            command("score", model, file, "--out", folder / "scores.csv")
        print("\n| Request | Median | 95th percentile |\n|---|---|---|")
        latency(model, lines[::49][:1000])


if __name__ == "__main__":
    main()
