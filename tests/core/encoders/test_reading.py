import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from qad_core.data.reading import FileOptions
from qad_core.encoders.columns import ColumnEncoder, InputColumn


def every_way(encoder, frame):
    batches = [encoder.transform(frame[i : i + 5]) for i in range(0, len(frame), 5)]
    return (
        np.vstack(batches),
        encoder.transform(frame.to_dict("records")),
        encoder.transform(frame.to_numpy()),
        encoder.transform(frame.astype("category")),
        encoder.transform(frame.iloc[:, ::-1]),
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_cell_has_one_value_whatever_its_batch_and_dtype(seed):
    rng, n = np.random.default_rng(seed), 40
    plain = pd.DataFrame(
        {
            "protocol": rng.choice(["tcp", "udp", "é"], n),
            "band": pd.cut(rng.random(n), [0, 0.3, 0.6, 0.9]),
            "month": pd.period_range("2024-01", periods=3, freq="M")[rng.integers(0, 3, n)],
            "level": rng.normal(14, 3, n).round(2),
            "gain": pd.Categorical(rng.choice([1.1, 2.7], n)),
            "account": 2**60 + rng.integers(0, 3, n),
            "day": np.datetime64("2024-01-01T00", "s") + rng.integers(0, 5, n) * 43200,
        }
    )
    narrow = plain.assign(
        protocol=plain["protocol"].str.encode("utf-8"),
        level=plain["level"].astype("f4"),
        gain=plain["gain"].astype("f4").astype("category"),
        day=[day if day.hour else day.date() for day in plain["day"]],
    )
    text = pd.read_csv(io.StringIO(plain.to_csv(index=False)), dtype=str)
    whole = (encoder := ColumnEncoder.fit(plain)).transform(plain)
    assert "account=1152921504606846977" in encoder.outputs and "band=(0.3, 0.6]" in encoder.outputs
    for frame in (plain, narrow, text):
        for found in (encoder.transform(frame), *every_way(encoder, frame)):
            np.testing.assert_array_equal(found, whole)
    np.testing.assert_array_equal(ColumnEncoder.fit(narrow).transform(plain), whole)


def test_rows_in_memory_are_read_like_the_model_s_file():
    encoder = ColumnEncoder.fit(pd.DataFrame({"a": [1.0, 2, 3]}))
    encoder = replace(encoder, reading=FileOptions(decimal=",", missing=["-9.9"]))
    cells = ["25.000", "1,5", "1.5", 1.234, -9.9, np.float32(-9.9)]
    expected = [[25000, 0], [1.5, 0], [1.5, 0], [1.234, 0], [2, 1], [2, 1]]
    for times in (1, 5):
        assert encoder.transform(pd.DataFrame({"a": cells * times})).tolist() == expected * times
    assert encoder.transform(np.array([[-9.9]])).tolist() == [[2, 1]]


def test_an_encoder_of_the_first_release_reads_as_it_did():
    levels = "{'left': 0.0, 'right': 0.5}", "1.100000023841858", "bob’s"
    columns = InputColumn("a", "number"), InputColumn("b", "category", levels=levels)
    encoder = ColumnEncoder(("a", "b"), columns, {}, named=True)
    cells = pd.Interval(0.0, 0.5), np.float32(1.1), "Bob’s"
    found = encoder.transform([{"a": np.float32(14.62), "b": cell} for cell in cells])
    assert found[0, 0] == float(np.float32(14.62))
    np.testing.assert_array_equal(found[:, 2:5], np.eye(3))
