import subprocess
import sys

import h5py
import numpy as np
import pytest

from qad_core.base.errors import QadError
from qad_core.data.datasets import load_table
from qad_core.data.sources import lhc

OFFICIAL = [f"{q}j{j}" for j in "12" for q in ("px", "py", "pz", "m", "tau1", "tau2", "tau3")]
# Back-to-back jets: the 3-4-5 triangle gives energies of 500, and 5-12-13 one of 1,300.
EVENTS = np.array(
    [
        [400, 0, 0, 300, 0.5, 0.1, 0, -400, 0, 0, 300, 0.0, 0.0, 0, 0],
        [0, 400, 0, 300, 0.4, 0.1, 0, 0, -1200, 0, 500, 0.2, 0.1, 0, 1],
    ]
)
FEATURES = [
    [1000, 300, 300, 0, 400, 400, np.pi, 0.2, 0],
    [np.sqrt(1800**2 - 800**2), 500, 300, 200, 1200, 400, np.pi, 0.5, 0.25],
]


def save_frame(path, rows, names=None):
    """Write pandas' fixed format, with the last column in a block of integers."""
    names = np.array(names, dtype="S") if names else np.arange(rows.shape[1])
    with h5py.File(path, "w") as file:
        group = file.create_group("df")
        group.attrs.update(pandas_type=np.bytes_("frame"), nblocks=2)
        group["axis0"], group["axis1"] = names, np.arange(len(rows))
        group["block0_items"], group["block0_values"] = names[-1:], rows[:, -1:].astype(int)
        group["block1_items"], group["block1_values"] = names[:-1], rows[:, :-1]
    return path


@pytest.fixture
def raw_events():
    """Five events, each with a two-prong jet, a one-particle jet and a soft third jet."""
    rows = np.zeros((5, 2101))
    for i, row in enumerate(rows):
        row[:12] = [10, 3, 1.5, 900 + i, 0, np.pi, 500, 0, 0.2, 500, 0, -0.2]
        row[-1] = i % 2
    return rows


def test_official_features_as_hdf5_and_as_text(tmp_path, save):
    names = [*OFFICIAL, "label"]
    text = save([",".join(names), *(",".join(map(str, row)) for row in EVENTS)])
    for path in (save_frame(tmp_path / "features.h5", EVENTS, names), text):
        table = load_table("lhc", path)
        np.testing.assert_allclose(table.values, FEATURES, atol=1e-9)
        assert table.labels.tolist() == [0, 1]


@pytest.mark.parametrize("serial_chunks", [8, 0])
def test_raw_events_give_the_jets_worked_by_hand(tmp_path, raw_events, monkeypatch, serial_chunks):
    pytest.importorskip("fastjet")
    monkeypatch.setattr(lhc, "_CHUNK_EVENTS", 3)
    monkeypatch.setattr(lhc, "_SERIAL_CHUNKS", serial_chunks)
    table = load_table("lhc", save_frame(tmp_path / "raw.h5", raw_events))
    pt1, mass = 1000 * np.cos(0.2), 1000 * np.sin(0.2)
    expected = [
        [np.sqrt((1000 + pt2) ** 2 - (pt1 - pt2) ** 2), mass, 0, mass, pt1, pt2, np.pi, 0, 0]
        for pt2 in range(900, 905)
    ]
    np.testing.assert_allclose(table.values, expected, atol=1e-4)
    assert table.labels.tolist() == [0, 1, 0, 1, 0]


def test_clustering_prints_nothing_on_stdout(tmp_path, raw_events):
    pytest.importorskip("fastjet")
    program = "import sys, qad_core.data.datasets as d; d.load_table('lhc', sys.argv[1])"
    path = save_frame(tmp_path / "raw.h5", raw_events)
    assert subprocess.check_output([sys.executable, "-c", program, path]) == b""


@pytest.mark.parametrize(
    ("cells", "value", "message"),
    [
        (4, np.nan, "row 5, column '4', is nan"),
        (slice(0, 6), 0, "row 5 has fewer than two jets"),
        (slice(0, 12), 0, "row 5 has fewer than two jets"),
    ],
)
def test_a_bad_event_is_named(tmp_path, raw_events, monkeypatch, cells, value, message):
    pytest.importorskip("fastjet")
    monkeypatch.setattr(lhc, "_CHUNK_EVENTS", 2)
    raw_events[4, cells] = value
    with pytest.raises(QadError, match=message):
        load_table("lhc", save_frame(tmp_path / "raw.h5", raw_events))


def test_raw_events_without_the_extra_give_the_install_command(tmp_path, raw_events, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastjet", None)
    with pytest.raises(QadError, match="--extra jets"):
        load_table("lhc", save_frame(tmp_path / "raw.h5", raw_events))


def test_unusable_hdf5_files_say_why(tmp_path, raw_events, save):
    whole = save_frame(tmp_path / "raw.h5", raw_events).read_bytes()
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["latent_space"] = np.zeros(3)
    with h5py.File(save(whole, "no_index.h5"), "a") as file:
        del file["df/axis1"]
    for path, message in [
        (tmp_path / "no_index.h5", "not HDF5 in this dataset's layout"),
        (save(whole[: len(whole) // 2], "cut.h5"), "truncated"),
        (save_frame(tmp_path / "black_box.h5", raw_events[:, :-1]), "no label column"),
        (save_frame(tmp_path / "narrow.h5", raw_events[:, :9]), "columns are missing: 'pxj1'"),
        (tmp_path / "other.h5", "holds 0 data frames"),
    ]:
        with pytest.raises(QadError, match=message):
            load_table("lhc", path)


def test_public_raw_events_agree_with_an_independent_clustering(test_data):
    pytest.importorskip("fastjet")
    ours = load_table("lhc", test_data / "lhco2020/events_anomalydetection_tiny.h5")
    theirs = load_table("lhc", test_data / "lhco2020/rnd_jet_features_100k.csv.gz")

    np.testing.assert_array_equal(ours.labels, theirs.labels[:1000])
    # Their file keeps six digits, and its N-subjettiness uses other axes.
    np.testing.assert_allclose(ours.values[:, :7], theirs.values[:1000, :7], rtol=2e-5, atol=2e-3)
    for column in (7, 8):
        assert np.corrcoef(ours.values[:, column], theirs.values[:1000, column])[0, 1] > 0.8

    counts, edges = np.histogram(ours.values[ours.labels == 1, 0], np.arange(2000, 5001, 200))
    assert edges[counts.argmax()] == 3400
