import numpy as np
import pandas as pd
import pytest

from qad_core.base.errors import QadError
from qad_core.base.model_file import load_model, save_model
from qad_core.encoders.columns import ColumnEncoder


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 200
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "when": pd.Timestamp("2024-01-01", tz="Asia/Tokyo")
            + pd.to_timedelta(rng.integers(0, 10**10, n), "ms"),
            "city": rng.choice([*"abcdefghijklmnopqrst", None], n),
            "amount": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)).astype(np.float32),
            "count": pd.array(rng.choice([1, 2, None], n), "Int64"),
            "paid": rng.random(n) < 0.5,
            "mixed": [[1, "1.0", "two", True][i] for i in rng.integers(0, 4, n)],
            "wait": pd.to_timedelta(rng.integers(0, 10**6, n), "ms"),
        }
    )


def test_a_small_case_by_hand():
    train = pd.DataFrame(
        {"n": [1, 3, 9, None], "c": ["b", "A", "a ", "a"], "d": ["1970-01-01", "1970-01-09"] * 2}
    )
    encoder = ColumnEncoder.fit(train)
    [row] = encoder.transform([{"N": None, "C": "z", "D": "1970-01-08 06:00", "other": 1}])
    assert dict(zip(encoder.outputs, row.round(12), strict=True)) == {
        "c=a": 0, "c=b": 0, "c (rare)": 0, "c (unseen)": 1,
        "d (time of day, sin)": 1, "d (time of day, cos)": 0,
        "d (weekday, sin)": 0, "d (weekday, cos)": 1, "d (far off)": 0, "d (empty)": 0,
        "n": 3, "n (empty)": 1,
    }  # fmt: skip
    assert "".join(encoder.names[i] for i in encoder.sources) == "ccccddddddnn"
    assert encoder.indicator.tolist() == [1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 0, 1]


def test_a_row_is_the_same_however_it_arrives(frame, tmp_path):
    encoder = ColumnEncoder.fit(frame)
    whole = encoder.transform(frame)
    assert list(encoder.left_out) == ["id"] and np.isfinite(whole).all()
    save_model(tmp_path / "m", "columns", encoder)
    loaded = load_model(tmp_path / "m", "columns", ColumnEncoder)
    other = frame.iloc[:, :0:-1].rename(columns=str.upper)
    for found in (
        loaded.transform(frame),
        np.vstack([encoder.transform(frame[i : i + 7]) for i in range(0, len(frame), 7)]),
        encoder.transform(frame.to_dict("records")),
        encoder.transform(frame.to_numpy()),
        encoder.transform(other),
        ColumnEncoder.fit(other).transform(frame),
    ):
        np.testing.assert_array_equal(found, whole)


@pytest.mark.parametrize("n_rows", [0, 3, 100])
def test_rows_without_values_set_only_indicators(n_rows, frame):
    encoder = ColumnEncoder.fit(frame)
    blank = encoder.transform([dict.fromkeys(frame)])
    for cell in (None, np.nan):
        rows = pd.DataFrame({name: [cell] * n_rows for name in frame})
        np.testing.assert_array_equal(encoder.transform(rows), blank.repeat(n_rows, axis=0))


def test_the_names_of_levels_change_nothing(frame):
    names = {
        level: f"{9 - i}" + "z" * i for i, level in enumerate(sorted(set(frame.city.dropna())))
    }
    for rows in frame, frame[:6]:  # Among few rows, levels are equally common.
        renamed = rows.assign(city=rows.city.map(names))
        encoded = [ColumnEncoder.fit(each).transform(each) for each in (rows, renamed)]
        np.testing.assert_array_equal(*encoded)


def test_an_array_keeps_every_column_in_its_order():
    rows = np.arange(1200.0).reshape(100, 12)
    encoder = ColumnEncoder.fit(rows)
    np.testing.assert_array_equal(encoder.transform(rows)[:, ~encoder.indicator], rows)


@pytest.mark.parametrize("n_rows", [3, 100])
def test_bad_rows_are_named(n_rows, frame):
    encoder, rows = ColumnEncoder.fit(frame), frame[:n_rows].astype({"amount": object})
    with pytest.raises(QadError, match="missing: 'city'"):
        encoder.transform(rows.drop(columns="city"))
    for cell in (np.inf, "many"):
        rows.loc[2, "amount"] = cell
        with pytest.raises(QadError, match=f"row 3, column 'amount', is '{cell}'"):
            encoder.transform(rows)


@pytest.mark.parametrize(("yes", "no"), [("Yes", "No"), ("Y", "N")])
def test_truth_values_match_a_column_of_yes_and_no(yes, no):
    encoder = ColumnEncoder.fit(pd.DataFrame({"paid": [yes, no, yes]}))
    spelt, given = ([{"paid": value} for value in pair] for pair in ((yes, no), (True, False)))
    assert (encoder.transform(given) == encoder.transform(spelt)).all()
