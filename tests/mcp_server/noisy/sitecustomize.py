"""Loaded into a server and its workers: libraries that print, and a dataset on loopback."""

import atexit
import os
import sys


def _make_noise(event, arguments):
    if event == "import" and arguments[0] in ("numpy", "onnxruntime", "qad_core.runs.pipeline"):
        print("noise from Python")
        os.write(1, b"noise from C\n")


sys.addaudithook(_make_noise)
atexit.register(print, "noise at exit")

if "qad_mcp.worker" in sys.orig_argv and os.environ.get("FRAUD_REMOTE"):
    from contextlib import redirect_stdout
    from dataclasses import replace

    wire = os.dup(1)  # This import is the test's own, and comes before the worker's first line.
    os.dup2(2, 1)
    with redirect_stdout(sys.stderr):
        from qad_core.data.datasets import DATASETS, Remote
    os.dup2(wire, 1)
    os.close(wire)
    remote = Remote("cards.csv", *os.environ["FRAUD_REMOTE"].split(), 1)
    DATASETS["fraud"] = replace(DATASETS["fraud"], remotes=(remote,))
