import os
import subprocess
import sys
from dataclasses import fields

import numpy as np

from qad_core.data.cache import cached_table
from qad_core.data.datasets import load_table
from qad_core.data.table import make_table


def parse():
    return make_table([[0, 1.5], [0, 1.5], [1, 2.5]], [0, 0, 1], ["é", "b"], {"é": ("ü", "x")})


def test_a_table_comes_back_whole_for_the_same_bytes_under_any_name(tmp_path, save):
    stored = cached_table(tmp_path / "cache", [save(b"same", "a")], parse)
    loaded = cached_table(tmp_path / "cache", [save(b"same", "b")], parse=None)
    for field in fields(stored):
        np.testing.assert_equal(getattr(loaded, field.name), getattr(stored, field.name))


def test_an_edit_that_keeps_size_and_time_is_seen(fraud_lines, save):
    path = save(fraud_lines)
    before, stat = load_table("fraud", path), path.stat()
    save([*fraud_lines[:-1], fraud_lines[-1][:-1] + "1"])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert load_table("fraud", path).labels.sum() == before.labels.sum() + 1


def test_a_damaged_entry_is_rebuilt_aloud(tmp_path, save, capsys):
    cache, files = tmp_path / "cache", [save(b"bytes")]
    cached_table(cache, files, parse)
    (values,) = cache.glob("*/values.npy")
    values.write_bytes(values.read_bytes()[:-8])
    assert cached_table(cache, files, parse).digest == parse().digest
    assert "damaged" in capsys.readouterr().err
    assert cached_table(cache, files, parse=None).values[1, 1] == 2.5


def test_a_cache_that_cannot_be_written_is_reported(save, capsys):
    blocked = save(b"a file where the folder should be")
    assert cached_table(blocked / "cache", [blocked], parse).n_source_rows == 3
    assert "could not be cached" in capsys.readouterr().err


def test_a_cached_table_loads_without_heavy_libraries(fraud_lines, save):
    path = save(fraud_lines)
    load_table("fraud", path)
    program = (
        "import sys, qad_core.data.split, qad_core.data.datasets as d;"
        "d.load_table('fraud', sys.argv[1]); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program, path], text=True).split()
    assert not {"pandas", "pyarrow", "h5py", "sklearn", "scipy", "torch", "requests"} & {*modules}


def test_no_other_user_can_reach_cached_rows(fraud_lines, save, qad_home):
    (qad_home / "data").mkdir()
    for folder in qad_home, qad_home / "data":
        folder.chmod(0o755)
    load_table("fraud", save(fraud_lines))
    assert list((qad_home / "data").rglob("values.npy"))
    assert [path.stat().st_mode & 0o777 for path in (qad_home, *qad_home.iterdir())] == [
        0o755,
        0o700,
    ]
