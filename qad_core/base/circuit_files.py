"""How a value in a spec is known to be a circuit's file, or its text."""

import re
from pathlib import Path
from typing import Any

CIRCUIT_SUFFIXES = (".qasm", ".qasm3", ".json")
QASM_TEXT = re.compile(r"^[ \t]*OPENQASM\s", re.MULTILINE)


def is_circuit_file(value: Any) -> bool:
    if isinstance(value, str):
        return value.lower().endswith(CIRCUIT_SUFFIXES) and not QASM_TEXT.search(value)
    return isinstance(value, Path)
