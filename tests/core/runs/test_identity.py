from qad_core.base.files import source_digest


def test_any_changed_source_file_changes_the_digest(tmp_path):
    (file := tmp_path / "a" / "b.py").parent.mkdir()
    file.write_text("x = 1")
    before = source_digest(tmp_path)
    file.write_text("x = 2")
    assert source_digest(tmp_path) != before
