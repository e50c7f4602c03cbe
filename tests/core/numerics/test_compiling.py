import subprocess
import sys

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
