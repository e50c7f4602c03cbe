"""Time runs and sweeps from the command line, directly and through `qad up`.

    python benchmarks/sweeps.py KDD_FILE [--only TEXT] [--repeats 3]

Each time is the median wall time, with start-up. The data is parsed and the code compiled, but no
result is kept from one repeat to the next.
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

QAD = Path(sys.executable).with_name("qad")
GRID = "--grid quantum.qubits=4,8,12,16 --grid quantum.feature_map=dense,angle"
COMMANDS = [
    "run",
    "run reference-kdd",
    "run kdd",
    f"sweep reference-kdd {GRID} --set seeds=30",
    f"sweep reference-kdd {GRID} --set seeds=300",
]


def seconds(command: str, kdd: Path, home: Path) -> float:
    data = ["--data", kdd] if "kdd" in command else []
    for kept in ("runs", "stages"):
        shutil.rmtree(home / kept, ignore_errors=True)
    start = perf_counter()
    subprocess.run([QAD, *command.split(), *data], cwd=home, check=True, capture_output=True)
    return perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kdd", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", default="", help="Time the commands that end with this text.")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    commands = [command for command in COMMANDS if command.endswith(args.only)]
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        os.environ["QAD_HOME"] = str(home)

        def measure(command: str) -> float:
            return median(seconds(command, args.kdd, home) for _ in range(args.repeats))

        seconds("run reference-kdd", args.kdd, home)
        direct = list(map(measure, commands))
        log = home / "up.log"
        up = subprocess.Popen(
            [QAD, "up", "--port", "0"],
            stdout=stack.enter_context(log.open("w")),
            stderr=subprocess.DEVNULL,
        )
        stack.enter_context(up)
        stack.callback(up.terminate)
        while "qad is up" not in log.read_text():
            if up.poll() is not None:
                sys.exit("`qad up` did not start.")
            sleep(0.1)
        print("| Command | Direct | As a flow |\n|---|---|---|")
        for command, alone in zip(commands, direct, strict=True):
            print(f"| `qad {command}` | {alone:.1f} | {measure(command):.1f} |", flush=True)


if __name__ == "__main__":
    main()
