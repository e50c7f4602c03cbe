import subprocess
import sys

import numpy as np

from qad_core import gram

SCRIPT = """
import sys
from qad_core.runs.startup import trim_numba
trim_numba()
from qad_core import gram
print(gram([[0.1, 0.2, 0.3]], [[0.5, 0.1, 0.9]])[0, 0], "numba.np.arraymath" in sys.modules)
"""


def test_cached_code_runs_without_the_compiler():
    expected = gram([[0.1, 0.2, 0.3]], [[0.5, 0.1, 0.9]])[0, 0]
    printed = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True)
    value, compiler_loaded = printed.stdout.split()
    np.testing.assert_allclose(float(value), expected, rtol=1e-12)
    assert compiler_loaded == b"False"
