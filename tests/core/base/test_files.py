import signal
import subprocess
import sys

import pytest

from qad_core.base.files import atomic_file, atomic_folder


def test_a_file_appears_only_when_the_block_ends(tmp_path):
    target = tmp_path / "new" / "scores.csv"
    with atomic_file(target) as temporary:
        temporary.write_text("whole")
        assert temporary.suffix == ".csv"
        assert not target.exists()
    assert target.read_text() == "whole"
    assert list(target.parent.iterdir()) == [target]


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    target = tmp_path / "scores.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_a_folder_appears_whole_with_ordinary_permissions(tmp_path):
    with atomic_folder(tmp_path / "run") as folder:
        (folder / "a").write_text("1")
        assert not (tmp_path / "run").exists()
    (tmp_path / "plain").mkdir()
    assert (tmp_path / "run" / "a").read_text() == "1"
    assert (tmp_path / "run").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_failed_folder_leaves_nothing(tmp_path):
    with pytest.raises(RuntimeError), atomic_folder(tmp_path / "run") as folder:
        (folder / "a").write_text("1")
        raise RuntimeError
    assert list(tmp_path.iterdir()) == []


def test_a_folder_with_content_is_never_replaced(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "a").write_text("old")
    with pytest.raises(OSError), atomic_folder(tmp_path / "run") as folder:
        (folder / "a").write_text("new")
    assert (tmp_path / "run" / "a").read_text() == "old"


WRITER = """
import sys, time
from qad_app import cli
from qad_core.base.files import atomic_file

@cli.app.command()
def write(path: str):
    with atomic_file(path) as temporary:
        temporary.write_text("rows")
        print(flush=True)
        time.sleep(60)

cli.main()
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_command_leaves_no_rows_behind(tmp_path, background, number):
    def names_after_a_write():
        with atomic_file(tmp_path / "other") as temporary:
            temporary.touch()
        return sorted(path.name[:9] for path in tmp_path.iterdir())

    command = sys.executable, "-c", WRITER, "write", tmp_path / "scores.csv"
    with background(command, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert names_after_a_write() == [".partial-", "other"]  # It is still in use.
        writer.send_signal(number)
        assert writer.wait(30) == -number
    assert len(list(tmp_path.glob(".partial-*"))) == (number == signal.SIGKILL)
    assert names_after_a_write() == ["other"]


def test_only_qad_s_own_abandoned_folders_are_cleared(tmp_path):
    (tmp_path / ".partial-download").mkdir()
    (tmp_path / ".partial-download" / "mine").touch()
    with atomic_file(tmp_path / "a") as outer:
        outer.write_text("a")
        with atomic_file(tmp_path / "b") as inner:
            inner.write_text("b")
    assert sorted(path.name for path in tmp_path.rglob("*")) == [
        ".partial-download",
        "a",
        "b",
        "mine",
    ]
