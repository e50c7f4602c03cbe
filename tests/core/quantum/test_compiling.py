import subprocess
import sys

from qad_core import run

SCRIPT = """
import sys
from qad_core import run
print(run({"seeds": 1}, out=None).verdict.difference)
print("numba.np.arraymath" in sys.modules or "awkward" in sys.modules)
"""


def test_a_second_process_runs_cached_code_without_the_compiler():
    expected = run({"seeds": 1}, out=None).verdict.difference
    printed = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True)
    value, compiler_loaded = printed.stdout.split()
    assert float(value) == expected
    assert compiler_loaded == b"False"
