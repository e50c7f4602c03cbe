import pytest

from qad_core import run, sweep
from qad_core.base.errors import QadError
from qad_core.pipeline import extras
from qad_core.runs import stages


@pytest.fixture(autouse=True)
def bare(monkeypatch):
    monkeypatch.setattr(extras, "installed_version", lambda library: None)
    monkeypatch.setattr(stages, "load_table", lambda *_: pytest.fail("The data was loaded"))


@pytest.mark.parametrize(
    ("key", "plain", "needy", "extra"),
    [
        ("encoder.kind", "pca", "autoencoder", "torch"),
        ("baselines", ["knn"], ["autoencoder"], "torch"),
        ("quantum.backend", "auto", "lightning.gpu", "lightning-gpu"),
        ("baselines", ["knn"], ["pyod:ECOD"], "pyod"),
        ("quantum.device", None, "fake_manila", "qiskit"),
    ],
)
def test_a_missing_extra_is_refused_before_the_data_is_loaded(key, plain, needy, extra):
    with pytest.raises(QadError, match=f"--extra {extra}`"):
        run({key: needy}, out=None)
    with pytest.raises(QadError, match=f"--extra {extra}`"):
        sweep("demo", {key: [plain, needy]}, out=None)
