import io
import json
import pickle
from dataclasses import dataclass
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import pytest
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.base.model_file import load_model, save_model
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.maps import feature_circuit
from qad_core.scorers.settings import ScoringSpec


@dataclass(frozen=True, eq=False)
class Part:
    weights: NDArray[np.float64]
    offset: float

    def __post_init__(self):
        if self.weights.ndim != 2:
            raise ValueError("weights must be a matrix")


@dataclass(frozen=True, eq=False)
class Record:
    parts: tuple[Part, ...]
    notes: dict[str, str]
    settings: ScoringSpec
    circuit: Circuit
    missing: Part | None = None


RECORD = Record(
    (Part(np.arange(6.0).reshape(2, 3) / 7, np.float64(0.1)), Part(np.eye(1), -np.inf)),
    {"$array": "0.npy", "größe": "=1"},
    ScoringSpec(nu=0.3),
    feature_circuit("zz", 2),
)


@pytest.fixture
def path(tmp_path):
    save_model(tmp_path / "m.qad", "toy", RECORD)
    return tmp_path / "m.qad"


def rewrite(path, change, compression=ZIP_STORED):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["model.json"])
    change(header, members)
    with ZipFile(path, "w", compression) as archive:
        for name, data in (members | {"model.json": json.dumps(header)}).items():
            archive.writestr(name, data)


def test_a_record_comes_back_and_saves_to_the_same_bytes(path):
    loaded = load_model(path, "toy", Record)
    assert np.array_equal(loaded.parts[0].weights, RECORD.parts[0].weights)
    assert [part.offset for part in loaded.parts] == [0.1, -np.inf]
    assert (loaded.notes, loaded.settings) == (RECORD.notes, RECORD.settings)
    assert loaded.circuit == RECORD.circuit and loaded.missing is None
    save_model(path.with_name("again"), "toy", loaded)
    assert path.with_name("again").read_bytes() == path.read_bytes()


def test_foreign_files_are_named_as_such(tmp_path):
    np.savez(tmp_path / "rows.npz", X=np.eye(2))
    (tmp_path / "pickled").write_bytes(pickle.dumps({"a": 1}))
    (tmp_path / "empty").touch()
    for name in ("rows.npz", "pickled", "empty"):
        with pytest.raises(QadError, match="is not a qad model"):
            load_model(tmp_path / name, "toy", Record)
    for unreadable in (tmp_path / "absent", tmp_path):
        with pytest.raises(QadError, match="Cannot read the model"):
            load_model(unreadable, "toy", Record)
    with pytest.raises(QadError, match="Cannot write"):
        save_model(tmp_path, "toy", RECORD)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, m: h.update(format_version=3), "format version 3.*Upgrade"),
        (lambda h, m: h.update(kind="classifier"), "is a classifier, not a toy"),
        (lambda h, m: h.update(format="other"), "not a qad model"),
        (lambda h, m: h["model"].pop("notes"), r"damaged \(model.notes: Field required"),
        (lambda h, m: m.pop("0.npy"), "damaged"),
        (lambda h, m: m.update({"0.npy": npy(np.ones(3))}), "damaged.*must be a matrix"),
    ],
)
def test_a_changed_file_is_refused_with_its_cause(path, change, message):
    rewrite(path, change)
    with pytest.raises(QadError, match=message):
        load_model(path, "toy", Record)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_a_pickled_array_is_never_unpickled(path, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    rewrite(path, lambda h, m: m.update({"0.npy": npy(np.array([Touch()]))}))
    with pytest.raises(QadError, match="damaged"):
        load_model(path, "toy", Record)
    assert not (tmp_path / "ran").exists()


def test_a_compressed_file_is_refused(path):
    rewrite(path, lambda h, m: None, ZIP_DEFLATED)
    with pytest.raises(QadError, match="compressed"):
        load_model(path, "toy", Record)


def test_no_cut_or_flipped_byte_gives_another_model(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for length in rng.integers(40, len(whole), 20):
        path.write_bytes(whole[:length])
        with pytest.raises(QadError, match="damaged"):
            load_model(path, "toy", Record)
    for place in rng.choice(len(whole), 150, replace=False):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x21]) + whole[place + 1 :])
        try:
            loaded = load_model(path, "toy", Record)
        except QadError:
            continue
        save_model(path, "toy", loaded)  # The flip hit a field that ZIP does not use.
        assert path.read_bytes() == whole
