import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from qad_core import QuantumDetector
from qad_core.base.errors import QadError
from qad_core.context.blocks import block_numbers
from qad_core.context.memory import Memory, Roles
from qad_core.context.tables import load_table
from qad_core.data.reading import Reading, SplitReading
from qad_core.detector.choice import MethodChoice
from qad_core.detector.held_out import folds, training_and_calibration
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.reading import typed_rows
from qad_core.evaluation.fitted import decide_fitted
from qad_core.evaluation.interval import paired_difference
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.experiments import run
from qad_core.keeping import FitRequest, fit_model
from qad_core.numerics.distances import rbf_gram
from qad_core.scoring.detect import detect_file
from qad_core.scoring.score import score_file

SMALL = {"n_landmarks": 200}


def series(n=1200, step="1min", seed=0):
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", periods=n, freq=step)
    return pd.DataFrame({"at": times, "flow": rng.normal(30, 1, n), "heat": rng.normal(70, 2, n)})


def orders(n=1500, seed=0):
    """Customers 0 to 19 order up to 3 units, and 20 to 29 about 144. Each has its own country."""
    rng = np.random.default_rng(seed)
    customer = rng.integers(0, 30, n)
    units = np.where(customer < 20, rng.integers(1, 4, n), rng.integers(120, 170, n))
    country = np.array(["UK", "France", "Spain"])[customer % 3]
    return pd.DataFrame(
        {"customer_id": customer, "units": units, "price": rng.uniform(1, 5, n), "country": country}
    )


def order(customer, units, country=None):
    country = country or ["UK", "France", "Spain"][customer % 3]
    return {"customer_id": customer, "units": units, "price": 3.0, "country": country}


def test_a_row_is_judged_against_its_own_entity():
    detector = QuantumDetector(by="customer_id", **SMALL).fit(orders())
    rows = [
        order(1, 144),
        order(21, 144),
        order(1, 2),
        order(99, 144),
        order(99, 9000),
        order(0, 2, "Spain"),
    ]
    found = detector.detect(rows)
    assert found.flags.tolist() == [True, False, False, False, True, True]
    assert found.leading[[0, 4, 5], 0].tolist() == ["units", "units", "country"]
    n = (orders().customer_id == 1).sum()
    assert found.expected[0, 0] == f"expected 1 to 3, as in {n} rows of this customer_id"
    assert found.expected[5, 0] == "new for this customer_id"
    assert [detector.anomaly_scores([row])[0] for row in rows] == pytest.approx(found.scores)
    assert detector.detect(orders(seed=1)).flags.mean() < 0.03


def test_with_adapt_an_entity_alerts_once():
    detector = QuantumDetector(by="customer_id", adapt=True, **SMALL).fit(orders())
    scores = detector.anomaly_scores([order(1, 144)] * 60)
    assert detector.model_.calibration[-1] < scores[0] > 3 * scores[1:].max()
    assert scores[-1] < -detector.offset_


@pytest.mark.parametrize("fault", ["shift", "stuck"])
def test_a_window_finds_what_no_single_row_shows(fault):
    rows = series()
    rows.loc[900:999, "flow"] = rows.flow[900:1000] + 1.8 if fault == "shift" else 30.0
    found = QuantumDetector(time="at", window=12, **SMALL).fit(rows[:600]).detect(rows[600:])
    alone = QuantumDetector(**SMALL).fit(rows.iloc[:600, 1:]).detect(rows.iloc[600:, 1:])
    assert found.flags[312:400].mean() > 0.8 > 0.3 > alone.flags[312:400].mean()
    assert np.delete(found.flags, slice(300, 415)).mean() < 0.04
    top = max(found.incidents, key=lambda incident: incident.alerts)
    assert "2024-01-01 15:00:00" <= top.start <= "2024-01-01 15:12:00" < top.end
    assert top.first_row <= top.peak_row <= top.last_row
    assert (
        found.scores[top.peak_row - 1]
        == top.score
        == found.scores[found.incident == top.number].max()
    )
    assert ("expected about 30" if fault == "shift" else "moved less") in top.reasons["flow"]


@pytest.mark.parametrize("adapt", [False, True])
@pytest.mark.parametrize("unix", [False, True])
def test_drift_cycles_and_uneven_times_need_no_preparing(adapt, unix):
    rows, rng = series(2000, "10min"), np.random.default_rng(1)
    rows["at"] += pd.to_timedelta(rng.choice([0, 120, 600], 2000), "s")  # Some times repeat.
    rows = rows.sort_values("at", ignore_index=True)
    rows["flow"] += 10 * np.sin(2 * np.pi * (rows["at"].dt.hour * 60 + rows["at"].dt.minute) / 1440)
    rows["heat"] += np.arange(2000) * 0.05
    night = 1500 + int(rows["at"][1500:].dt.hour.eq(18).argmax())
    rows.loc[night, "flow"] = 38  # Usual at another hour.
    if unix:
        rows["at"] = rows["at"].astype("datetime64[s]").astype("int64")
    detector = QuantumDetector(time="at", window="auto", adapt=adapt, **SMALL).fit(rows[:1000])
    found = detector.detect(rows[1000:])
    assert found.scores.argmax() == night - 1000
    assert found.flags.mean() < 0.05


def test_a_lasting_change_alerts_once():
    rows = series()
    rows.loc[700:, "flow"] += 15
    fixed, adapting = (
        QuantumDetector(time="at", adapt=adapt, **SMALL).fit(rows[:400]).detect(rows[400:])
        for adapt in (False, True)
    )
    assert fixed.flags[300:].all()
    assert adapting.scores.argmax() == 300
    assert adapting.flags[300:].sum() <= 5


def test_a_wandering_column_is_followed_but_not_through_a_jump():
    rows = series()
    rows["heat"] += 10 * np.sin(np.arange(1200) / 150) + np.arange(1200) / 20
    rows.loc[800:899, "heat"] += 200
    found = QuantumDetector(time="at", **SMALL).fit(rows[:400]).detect(rows[400:])
    assert "wander" in found.notes[0]
    assert found.flags[400:500].all()
    assert np.delete(found.flags, slice(400, 510)).mean() < 0.05


def test_one_upset_in_training_does_not_set_the_threshold():
    rows = series(700)
    rows.loc[30:41, "heat"] += 40
    rows.loc[600:, "flow"] += 5
    found = QuantumDetector(time="at", **SMALL).fit(rows[:400]).detect(rows[400:])
    assert found.flags[205:].mean() > 0.9 > 0.05 > found.flags[:200].mean()


def test_a_glitch_does_not_hide_what_follows():
    rows = series()
    rows.loc[[100, 500], "flow"], rows.loc[900, "flow"] = 1e12, 130
    found = QuantumDetector(time="at", adapt=True, **SMALL).fit(rows[:400]).detect(rows[400:])
    assert found.flags[500]


def hosts(n=1500):
    rows = series(n)
    rows["host"] = np.random.default_rng(2).choice(["a", "b", "c"], n)
    rows["flow"] += rows.host.map({"a": 0, "b": 40, "c": 80})
    return rows


@pytest.mark.parametrize(
    "options",
    [
        {"window": 8},
        {"adapt": True},
        {"by": "host", "window": 5},
        {"by": "host", "window": 5, "adapt": True},
    ],
    ids=str,
)
def test_daily_files_score_as_one_long_file_and_never_see_later_rows(options, tmp_path):
    rows = hosts()
    rows.loc[[700, 1001], "flow"] += 30
    rows.loc[[650, 999], "heat"] = np.nan
    paths = [tmp_path / f"{name}.csv" for name in ("train", "day1", "day2", "day3")]
    for path, part in zip(
        paths, (rows[:400], rows[400:1000], rows[1000:1003], rows[1003:]), strict=True
    ):
        part.to_csv(path, index=False)
    model, out, state = tmp_path / "m.qad", tmp_path / "o.csv", tmp_path / "state.qad"
    fit_model(FitRequest(out=model, file=paths[0], reading=Reading(time="at", **options)))

    def scores(file, **more):
        score_file(model, file, out, **more)
        return pd.read_csv(out).score.to_numpy()

    whole = scores(paths[1:])
    assert np.concatenate([scores(path, state=state) for path in paths[1:]]) == pytest.approx(
        whole, abs=1e-6
    )
    before = state.read_bytes()
    for path in paths[1], paths[3]:
        with pytest.raises(QadError, match="already past these rows"):
            scores(path, state=state)
    assert state.read_bytes() == before
    shuffled = rows[400:].sample(frac=1, random_state=0)
    found = QuantumDetector.load(model).detect(shuffled).to_frame().sort_index()
    assert found.score.to_numpy() == pytest.approx(whole, abs=1e-6)


def test_an_adapting_detector_goes_on_after_it_is_saved(tmp_path):
    rows = series(900)
    detector = QuantumDetector(time="at", adapt=True, **SMALL)
    whole = detector.fit(rows[:300]).anomaly_scores(rows[300:])
    first = detector.fit(rows[:300]).anomaly_scores(rows[300:500])
    assert detector.anomaly_scores(rows[300:500]).tolist() == first.tolist()
    again = detector.anomaly_scores(rows[:300])  # Training rows are not held against themselves.
    assert np.median(again) > 0.5 * np.median(first)
    detector.save(tmp_path / "m.qad")
    loaded = QuantumDetector.load(tmp_path / "m.qad")
    assert loaded.get_params().items() >= {"time": "at", "window": 16, "adapt": True}.items()
    assert np.r_[first, loaded.anomaly_scores(rows[500:])] == pytest.approx(whole, abs=1e-6)


def test_training_rows_without_times_are_not_held_against_themselves():
    values = series(400)[["flow"]].to_numpy(copy=True)
    values[250] += 9
    assert QuantumDetector(window=8, adapt=True).fit(values).anomaly_scores(values).argmax() == 250
    same = series(400).assign(at=pd.Timestamp("2024-01-01"), flow=values[:, 0])
    assert (
        QuantumDetector(time="at", adapt=True).fit(same[:200]).anomaly_scores(same[200:]).argmax()
        == 50
    )


def test_a_memory_forgets_and_matches_a_plain_loop():
    x = np.random.default_rng(0).normal(size=(700, 1))
    roles = Roles(np.ones(1), np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros(1, bool))
    times = np.arange(700.0)

    def between(a, b):
        return rbf_gram(a, b, 0.5)

    memory = replace(Memory.fit(x[:20], x[:20], times[:20], between, roles, 0)[0], size=50, cap=1e9)
    found, _ = memory.score(x[20:], x[20:], times[20:], between, memory.nothing())
    nearest = np.array(
        [np.abs(np.r_[x[:20], x[max(i - 50, 20) : i]] - x[i]).min() for i in range(20, 700)]
    )
    both = np.c_[nearest, np.sqrt(1 - np.exp(-0.5 * nearest**2))]
    records = [
        np.vstack([both[max(i - 50, 0) : i], memory.records * (i < 50)]).max(axis=0)
        for i in range(680)
    ]
    assert found.scores == pytest.approx(
        (both / (records + memory.floors)) ** 0.4 @ [1, 0.25], abs=1e-3
    )


def test_a_budget_keeps_each_days_top_incidents():
    rows = series(1300, "10min")
    spikes = {600: 12, 650: 30, 700: 20, 800: 15, 1000: 25}  # The first three are of one day.
    rows.loc[list(spikes), "flow"] += list(spikes.values())
    detector = QuantumDetector(time="at", window=4, **SMALL).fit(rows[:576])
    found = detector.detect(rows[576:], budget=1)
    assert found.flags[np.array(list(spikes)) - 576].tolist() == [False, True, False, True, True]
    days = [incident.start[:10] for incident in found.incidents]
    assert len(days) == len(set(days))
    plain = QuantumDetector(**SMALL).fit(rows.iloc[:576, 1:]).detect(rows.iloc[576:, 1:], budget=2)
    assert (np.flatnonzero(plain.flags) + 576).tolist() == [650, 1000]


@pytest.mark.parametrize("by", [None, "customer_id"])
def test_confirmed_rows_stop_alerting_and_other_faults_do_not(by, tmp_path):
    train, later = orders(), orders(600, seed=3)
    if not by:
        train, later = (rows.drop(columns="customer_id") for rows in (train, later))
    later.loc[:9, "price"], later.loc[10:14, "country"] = 60.0, "Peru"
    if by:
        later.loc[:40, by] = 77  # A new customer, of whom only the odd rows get confirmed.
    detector = QuantumDetector(by=by, **SMALL)
    alerts = later[detector.fit(train).detect(later).flags]
    assert len(alerts) >= 15
    detector.fit(train, confirmed=alerts).save(tmp_path / "m.qad")
    detector = QuantumDetector.load(tmp_path / "m.qad")
    assert not detector.detect(later).flags.any()
    assert not detector.detect(later[:10].assign(price=59.0)).flags.any()
    for fault in {"price": 600.0}, {"units": 90_000}, {"country": "Chile"}:
        assert detector.detect(later[:15].assign(**fault)).flags.all(), fault


def test_no_fold_shares_a_window_with_its_training_rows():
    rows = replace(typed_rows(np.arange(7000.0)[:, None]), gap=9)
    _, steps = MethodChoice.of(DetectorSettings()).settled(rows[:50], known_normal=True)
    for kept, held in [*folds(rows, 0), training_and_calibration(rows, steps, 0)]:
        assert min(len(kept), len(held)) >= 1400
        assert np.abs(kept[:, None] - held).min() == 10


def test_copies_in_a_block_do_not_narrow_an_interval():
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 2
    scores = {name: labels + rng.normal(size=60) for name in "qc"}

    def widths(copies, blocks):
        each = np.repeat(np.arange(60), copies)
        rows = ScoredRows(
            np.arange(len(each)),
            labels[each],
            {n: s[each] for n, s in scores.items()},
            each if blocks else None,
        )
        trials = [Trial(np.arange(5) + 5 * seed, rows, rows) for seed in range(3)]
        low, high = decide_fitted(rows.labels, rows.scores, "q", ["c"], None, rows.blocks).interval
        return np.array([paired_difference(trials, "qqq", "ccc").half_width, high - low])

    assert widths(10, blocks=True) == pytest.approx(widths(1, blocks=False), rel=0.02)
    assert (widths(10, blocks=False) < 0.4 * widths(1, blocks=False)).all()
    labels = np.array([0] * 10 + [1] * 12 + [0] * 2)
    assert np.bincount(block_numbers(labels, np.zeros(24, np.int64), 2)).tolist() == [8, 2, 12, 2]


@pytest.fixture
def labelled(tmp_path):
    rows = series(2000)
    rows["bad"] = (np.arange(2000) % 100 >= 90) & (np.arange(2000) > 700)
    rows["flow"] += 2.0 * rows.bad
    rows.sample(frac=1, random_state=0).to_csv(tmp_path / "series.csv", index=False)
    return tmp_path / "series.csv"


def test_a_run_leaves_a_gap_and_its_winner_can_be_kept(labelled, tmp_path):
    data = {"label": "bad", "time": "at", "window": 6}
    table = load_table("file", labelled, SplitReading(**data))
    minutes = pd.read_csv(labelled, parse_dates=["at"])["at"].rank().to_numpy()[table.source_rows]
    for part in 0, 1:
        assert minutes[table.parts == part + 1].min() - minutes[table.parts == part].max() > 6
    assert (
        load_table("file", labelled, SplitReading(**data)).blocks.tolist() == table.blocks.tolist()
    )
    spec = {
        "data": {"path": labelled, "n_train": 100, **data},
        "seeds": 2,
        "quantum": {"qubits": 3},
    }
    summary = run(spec, out=tmp_path / "runs")
    assert "blocks of rows" in " ".join(summary.data.notes)
    fit_model(
        FitRequest(out=tmp_path / "m.qad", run="latest", runs=tmp_path / "runs", method="raw:knn")
    )
    scored = score_file(tmp_path / "m.qad", labelled, None)
    assert scored.columns.keys() == {"at", "flow", "heat"}
    assert scored.incidents[0].reasons.keys() >= {"flow"}


@pytest.mark.parametrize("adapt", [False, True])
def test_detect_compares_a_series_in_blocks(labelled, adapt):
    summary = detect_file(
        labelled, None, reading=Reading(label="bad", time="at", adapt=adapt), budget=50
    )
    comparison = json.loads(summary.model_dump_json())["comparison"]
    assert comparison["blocks"] == 13
    assert "twin:rbf:detector" in comparison["results"]
    assert ("raw:knn" in comparison["results"]) != adapt
    assert comparison["verdict"]["interval"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "hots"}, "nearest name is 'host'.*--by"),
        ({"time": "host"}, "no dates or numbers"),
        ({"by": "host", "time": "host"}, "a column each"),
        ({"window": 100}, "shorter --window"),
        ({"window": "soon"}, "15min"),
        ({"window": "5min"}, "needs --time"),
        ({"time": "at", "window": "1s"}, "60 s apart"),
        ({"time": "heat"}, "row 8, column 'heat', is empty"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    rows = hosts(300)
    rows.loc[7, "heat"] = np.nan
    with pytest.raises(QadError, match=message):
        QuantumDetector(**options).fit(rows)
