from pathlib import Path

from platformdirs import user_data_path

from qad_core.base.settings import Settings


def test_home_is_read_at_each_call(qad_home, monkeypatch):
    assert Settings().home == qad_home
    monkeypatch.setenv("QAD_HOME", "~/elsewhere")
    assert Settings().home == Path.home() / "elsewhere"


def test_an_empty_home_means_the_platforms_folder(monkeypatch):
    monkeypatch.setenv("QAD_HOME", "")
    assert Settings().home == user_data_path("qad", appauthor=False)
