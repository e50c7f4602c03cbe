"""Keep stdout for a protocol."""

import os
import sys
from typing import TextIO


def take_stdout() -> TextIO:
    """Return the real stdout, and send all else that is written there to stderr, for good.

    That includes what C code and child processes write, and what is still buffered at exit.
    """
    wire = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    sys.stdout.flush()
    sys.stdout = sys.stderr
    return wire
