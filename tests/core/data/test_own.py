import numpy as np
import pandas as pd
import pytest

from qad_core.base.errors import QadError
from qad_core.data import datasets
from qad_core.data.datasets import load_table
from qad_core.data.split import split_table
from qad_core.encoders.columns import ColumnEncoder
from qad_core.runs.pipeline import prepare
from qad_core.runs.pools import fit_to_pools, split_pools
from qad_core.runs.presets import load_spec
from qad_core.runs.stages import Stages


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 400
    label = rng.random(n) < 0.1
    return pd.DataFrame(
        {
            "order_id": np.arange(n),
            "day": rng.integers(0, 50, n),
            "shop": rng.choice(list("abcdefghij"), n),
            "amount": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "weight": rng.normal(size=n) + 8 * label,
            "fraud": np.where(label, "yes", "no"),
        }
    )


@pytest.fixture
def spec_of(tmp_path):
    def make(frame, **keys):
        frame.to_csv(tmp_path / "a.csv", index=False)
        return load_spec({"data": {"path": tmp_path / "a.csv", "label": "Fraud", **keys}})

    return make


def splits(data):
    table = load_table(*data.source)
    confirming = split_pools(table, fit_to_pools(table, data), 0, "confirmation")
    return table, [split_table(table, **data.sizes, seed=1), confirming]


@pytest.mark.parametrize("command", [["run"], ["sweep", "--grid", "quantum.reps=1,2"]])
def test_a_file_needs_only_its_label(command, frame, qad):
    frame.to_parquet("a.parquet")
    options = "--data", "a.parquet", "--set", "seeds=2", "--set", "baselines=knn"
    assert "--label COLUMN" in qad(*command, *options).err
    result = qad(*command, *options, "--label", "fraud", "--ignore", "day,shop")
    assert result.code == 0, result.err
    assert "'order_id' is left out" in result.out


def test_empty_cells_are_filled_from_training_rows_alone(frame, spec_of):
    table, drawn = splits(spec_of(frame).data)
    assert table.columns == ("amount", "day", "shop", "weight")
    for split in drawn:
        known = frame["amount"].iloc[table.source_rows[split.train.index]].dropna()
        encoded = ColumnEncoder.fit(split.training).transform(split.test.cells)
        filled = encoded[encoded[:, 1] == 1, 0]
        assert set(filled) == {known.quantile(0.5, interpolation="lower")}


@pytest.mark.parametrize(("key", "column"), [("time", "day"), ("group", "shop")])
def test_a_split_by_time_or_group_keeps_them_apart(key, column, frame, spec_of):
    table, drawn = splits(spec_of(frame, **{key: column}).data)
    assert column not in table.columns
    for split in drawn:
        train, val, test = (
            set(frame[column].iloc[table.source_rows[rows.index]])
            for rows in (split.train, split.val, split.test)
        )
        assert not (train & val or val & test or train & test)
        assert key == "group" or max(train) < min(val) <= max(val) < min(test)
        assert not split.train.labels.any()


def test_the_cache_tells_readings_and_contents_apart(frame, spec_of):
    options = [{}, {"time": "day"}, {"group": "day"}, {"ignore": "day"}, {"categories": "day"}]
    digests = [load_table(*spec_of(frame, **keys).data.source).digest for keys in options]
    assert len(set(digests)) == len(options)
    assert spec_of(frame[:200]).data.n_train < spec_of(frame).data.n_train


def test_given_sizes_stay_and_qubits_fit(frame, spec_of):
    spec = spec_of(frame, n_train=50)
    assert (spec.data.name, spec.data.n_train) == ("file", 50)
    assert prepare(spec_of(frame, ignore=["shop"]), Stages()).width == 4


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"time": "shop"}, "no dates or numbers"),
        ({"time": "amount"}, "column 'amount', is empty"),
        ({"time": "day", "group": "shop"}, "not by both"),
        ({"ignore": "wieght"}, "missing: 'wieght'"),
        ({"name": "kdd"}, "label cannot be set for the dataset 'kdd'"),
        ({"anomaly_rate": 0.001}, "too few distinct rows"),
    ],
)
def test_an_impossible_reading_says_why(keys, message, frame, spec_of):
    with pytest.raises(QadError, match=message):
        spec_of(frame, **keys)


def test_changed_readers_parse_again_and_old_copies_go(frame, spec_of, qad_home, monkeypatch):
    def copies():
        return set(qad_home.glob("data/tables/file/*/*"))

    source = spec_of(frame).data.source
    [first] = copies()
    monkeypatch.setattr(datasets, "_readers_digest", lambda: "newer")
    load_table(*source)
    assert copies() > {first}
    monkeypatch.setattr(datasets, "MAX_OWN_BYTES", 1000)
    spec_of(frame[:300])
    assert len(copies()) == 1 and not first.exists()
