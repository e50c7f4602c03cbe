import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CASES = """
import pytest

def test_data_missing(test_data): ...

@pytest.mark.gpu
@pytest.mark.skip(reason="no device")
def test_gpu(): ...
"""


@pytest.mark.parametrize(("ci", "summary"), [("", "3 skipped"), ("true", "1 skipped, 2 errors")])
def test_only_gpu_tests_may_skip_in_ci(tmp_path, ci, summary):
    shutil.copy(Path(__file__).parents[2] / "conftest.py", tmp_path)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = gpu")
    (tmp_path / "test_cases.py").write_text(CASES)
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('absent_extra')")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"CI": ci, "QAD_TEST_DATA": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines()[-1].startswith(summary)
