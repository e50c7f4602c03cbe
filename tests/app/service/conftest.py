import numpy as np
import pandas as pd
import pytest

from qad_core.detector.model import DetectorModel


@pytest.fixture(scope="session")
def frame():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=150, freq="7h").astype(str)
    return pd.DataFrame({"a": rng.normal(size=150), "b": rng.choice(["x", "y"], 150), "c": days})


@pytest.fixture(scope="session")
def model(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "model"
    DetectorModel.fit(frame[:120]).save(path)
    return path
