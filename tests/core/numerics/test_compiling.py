import os
import subprocess
import sys

import pytest

_FUNCTION = "from qad_core.numerics.compiling import njit\n{}\n@njit()\ndef {}(): return {}\n"


def test_a_changed_callee_in_another_file_is_compiled_again(tmp_path):
    (package := tmp_path / "own").mkdir()
    (package / "a.py").write_text(_FUNCTION.format("from own.b import b", "a", "b()"))
    (package / "b.py").write_text(_FUNCTION.format("from own.c import c", "b", "c()"))
    script = "from own.a import a; print(a(), len(a.stats.cache_hits))"
    for value, expected in (1, "1 0"), (1, "1 1"), (2, "2 0"):
        (package / "c.py").write_text(_FUNCTION.format("", "c", value))
        printed = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path)
        assert printed.decode().strip() == expected


@pytest.mark.parametrize(
    ("writable", "hits"), [("QAD_HOME", "0"), ("TMPDIR", "01"), ("by anyone", "0")]
)
def test_a_read_only_install_and_home_still_compile(tmp_path, writable, hits):
    """A file in a folder's place keeps out even root."""
    (tmp_path / "own.py").write_text(_FUNCTION.format("", "a", 1))
    (blocked := tmp_path / "__pycache__").touch()
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "QAD_HOME"], str(blocked))
    env |= {"TMPDIR": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    if writable == "QAD_HOME":
        env["QAD_HOME"] = str(tmp_path)
    if writable == "by anyone":
        (shared := tmp_path / f"qad-compiled-{os.getuid()}").mkdir()
        shared.chmod(0o777)
    command = sys.executable, "-c", "from own import a; print(a(), len(a.stats.cache_hits))"
    for expected in hits:
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.stdout == f"1 {expected}\n", done.stderr
        assert ("Set QAD_HOME" in done.stderr) == (writable == "by anyone")
    assert (tmp_path / "compiled").exists() == (writable == "QAD_HOME")
