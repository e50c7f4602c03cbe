"""What real tables have: long tails, times, counters, amounts of all sizes, and repeated rows."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder

from qad_core import QuantumDetector
from qad_core.detector.folds import detect_out_of_fold
from qad_core.encoders.columns import ColumnEncoder


def rides(n, seed):
    rng = np.random.default_rng(seed)
    zone, miles = np.minimum(rng.zipf(1.15, n), rng.integers(1, 300, n)), rng.lognormal(0.5, 0.8, n)
    card = rng.random(n) < 0.7
    fare = (3 + 2.5 * miles * rng.lognormal(0, 0.08, n)).round(1)
    return pd.DataFrame(
        {
            "zone": [f"zone {z}" for z in zone],
            "district": [f"district {z % 4}" for z in zone],
            "payment": np.where(card, "card", "cash"),
            "miles": miles.round(2),
            "fare": fare,
            "tip": (card * fare * rng.uniform(0.1, 0.3, n)).round(2),
        }
    )


def readings(n, seed, **columns):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(columns | {"volts": rng.normal(230, 2, n), "amps": rng.normal(9, 1, n)})
    return rows.round({"volts": 1, "amps": 2})


@pytest.fixture(scope="module")
def on_rides():
    return QuantumDetector(n_landmarks=400).fit(rides(1500, 0))


def test_a_new_level_is_ordinary_in_a_long_tail_and_odd_among_few(on_rides):
    rows = rides(200, 1)
    assert on_rides.detect(rows.assign(zone="elsewhere")).flags.mean() < 0.04
    found = on_rides.detect(rows.assign(payment="barter"))
    assert found.flags.all() and np.mean(found.leading[:, 0] == "payment") > 0.95


@pytest.mark.parametrize(
    ("change", "columns"),
    [
        ({"zone": "zone 1", "district": "district 2"}, {"zone", "district"}),
        ({"payment": "cash", "tip": 2.0}, {"payment", "tip"}),
        ({"miles": 0.6, "fare": 14.0, "tip": 0.0, "payment": "cash"}, {"miles", "fare"}),
    ],
)
def test_ordinary_cells_that_do_not_fit_together_are_flagged(on_rides, change, columns):
    found = on_rides.detect(rides(100, 2).assign(**change))
    assert found.flags.mean() > 0.95
    assert np.mean([set(names[:2]) == columns for names in found.leading]) > 0.8


def test_without_known_good_rows_a_huge_amount_leads_and_rare_levels_do_not():
    rows = rides(1500, 3)
    rows.loc[[5, 900], "fare"] = 400, 700
    found = detect_out_of_fold(rows)
    assert found.flags[[5, 900]].all() and set(found.leading[[5, 900], 0]) == {"fare"}
    assert np.mean(found.leading[found.flags, 0] == "zone") < 0.2


CLOCKS = {
    "dates": lambda s: pd.to_datetime(s, unit="s"),
    "Unix seconds": lambda s: s.round(2),
    "Unix milliseconds": lambda s: (1000 * s).astype(np.int64),
    "seconds since a start": lambda s: (s - 1.6e9).round(1),
    "a counter": lambda s: ((s - 1.6e9) // 700).astype(np.int64),
}


@pytest.mark.parametrize("days", [0.3, 3])
@pytest.mark.parametrize("clock", CLOCKS)
def test_later_rows_are_not_odd_for_being_later(clock, days):
    seconds = 1.6e9 + np.cumsum(np.random.default_rng(0).exponential(days * 86400 / 500, 1000))
    rows = readings(1000, 0, at=CLOCKS[clock](seconds))
    rows.loc[700, "volts"] = 250
    found = QuantumDetector().fit(rows[:500]).detect(rows[500:])
    assert found.scores.argmax() == 200 and found.flags.mean() <= 0.03


@pytest.mark.parametrize("clock", list(CLOCKS)[:3])
def test_a_time_decades_off_is_odd(clock):
    seconds = 1.6e9 + np.random.default_rng(0).uniform(0, 30 * 86400, 400)
    years = np.array([2, -45, 30]) * 364 * 86400
    fitted = QuantumDetector().fit(readings(400, 0, at=CLOCKS[clock](seconds)))
    found = fitted.detect(
        pd.DataFrame({"at": CLOCKS[clock](seconds[0] + years), "volts": 230, "amps": 9})
    )
    assert found.flags.tolist() == [False, True, True] and found.leading[1, 0] == "at"


@pytest.mark.parametrize("draw", ["normal", "lognormal", "exponential"])
def test_a_measurement_stays_one_if_the_file_is_sorted_by_it_or_it_is_huge(draw):
    values = getattr(np.random.default_rng(0), draw)(size=500)
    columns = ColumnEncoder.fit(readings(500, 0, size=np.sort(values), hertz=1.4e9 + 1e6 * values))
    assert {"size", "hertz"} <= set(columns.outputs)


def test_identical_far_rows_get_one_score_and_are_all_flagged():
    rows = readings(800, 0)
    rows.loc[100:117] = [0.0, 40.0]
    found = detect_out_of_fold(rows)
    assert len(set(found.scores[100:118])) == 1
    assert found.flags[100:118].all() and found.flags.sum() == 18


@pytest.mark.parametrize("seed", range(3))
def test_batch_dtype_column_order_and_category_names_change_no_score(seed):
    rng = np.random.default_rng(seed)
    rows = rides(460, seed).assign(
        day=pd.Timestamp("2025-03-01") + pd.to_timedelta(rng.integers(0, 10**6, 460), "s")
    )
    rows.loc[rng.choice(460, 20), "miles"] = np.nan
    fitted = QuantumDetector().fit(rows[:400])
    scores = fitted.anomaly_scores(rows[400:])
    cuts = [400, 401, *np.sort(rng.choice(np.arange(402, 460), 3, replace=False)), 460]
    pieces = [fitted.anomaly_scores(rows[a:b]) for a, b in pairwise(cuts)]
    assert np.array_equal(np.concatenate(pieces), scores)

    other = rows[rng.permutation(rows.columns)].astype({"fare": "float32", "tip": "Float64"})
    for name in "zone", "district", "payment":
        levels = rows[name].unique()
        renamed = dict(zip(levels, rng.permutation(len(levels)), strict=True))
        other[name] = other[name].map(lambda level, to=renamed: f"level {to[level]}")
    other["payment"] = other["payment"].astype("category")
    assert np.array_equal(QuantumDetector().fit(other[:400]).anomaly_scores(other[400:]), scores)


def test_a_level_that_often_comes_with_new_ones_expects_none_of_them():
    rows = rides(1200, 0)
    rows.loc[::20, "district"], rows.loc[::20, "zone"] = "unknown", [f"z{i}" for i in range(60)]
    rows["depot"] = rows["zone"].where(rows["district"] != "unknown", "none")
    found = QuantumDetector(n_landmarks=300).fit(rows[:1000]).detect(rows[1000::20])
    assert found.flags.mean() <= 0.2


def test_each_alert_says_what_was_expected(on_rides):
    usual = {"zone": "zone 1", "district": "district 1", "payment": "cash", "miles": 2.0}
    usual |= {"fare": 8.0, "tip": 0.0}
    changes = [
        {},
        {"fare": 80.0},
        {"payment": "barter"},
        {"district": "district 3"},
        {"fare": None},
    ]
    rows = pd.DataFrame([usual | change for change in changes], index=[*"vwxyz"])
    table = on_rides.detect(rows).to_frame()
    assert table.index.equals(rows.index) and table.flag.tolist() == [False, *[True] * 4]
    assert table.leading_1[1:].tolist() == ["fare", "payment", "district", "fare"]
    fare, *others = table.expected_1[1:]
    assert 7 < float(fare.removeprefix("expected about ").removesuffix(" for such rows")) < 9
    assert others == [
        "seen 0 times in 1,500 rows",
        "expected district 1 where zone is zone 1",
        "empty in 0 of 1,500 rows",
    ]
    assert not table.expected_1["v"]


def test_drift_names_its_column_and_promises_no_rate(on_rides):
    found = on_rides.detect(rides(200, 4).assign(payment="barter"))
    assert "'payment' (" in found.drift and "1%" not in found.meaning


def test_sparse_rows_from_a_column_transformer_score_as_dense_ones():
    rows = rides(300, 0)
    encoder = make_column_transformer((OneHotEncoder(), ["zone"]), ("passthrough", ["fare"]))
    sparse = encoder.fit_transform(rows)
    fitted = [QuantumDetector(max_qubits=8).fit(each) for each in (sparse, sparse.toarray())]
    assert np.array_equal(*(each.anomaly_scores(sparse) for each in fitted))


def test_a_few_huge_training_values_do_not_make_another_ordinary():
    rows = readings(2000, 0)
    rows.loc[:3, ["volts", "amps"]] = [[230, 90], [230.5, 91], [229.5, 89], [231, 90]]
    assert QuantumDetector().fit(rows).detect([{"volts": 230.1, "amps": 90.2}]).flags.all()


@pytest.mark.parametrize("n", [120, 400])
def test_a_new_level_among_few_is_flagged_after_little_training(n):
    rows = readings(n + 50, n, phase=np.resize([*"abc"], n + 50))
    assert QuantumDetector().fit(rows[:n]).detect(rows[n:].assign(phase="d")).flags.all()
