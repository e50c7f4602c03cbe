from pathlib import Path

import pytest

from qad_core import study


@pytest.fixture(scope="session")
def eeg_model(test_data, tmp_path_factory):
    keys = {
        "data": {"path": test_data / "eeg_confusion" / "processed_eeg.csv.gz"},
        "labels": ["predefined"],
        "splits": ["subject"],
        "variants": [],
        "repeats": 1,
        "subset": 200,
        "epochs": 3,
        "learning_rates": [0.05],
    }
    return Path(study("eeg", keys, out=tmp_path_factory.mktemp("eeg")).folder, "model.qad")
