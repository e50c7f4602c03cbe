"""Files as users have them, from the command to its output."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qad_app import column_options
from qad_core.data.datasets import load_table
from qad_core.data.reading import FileOptions, Reading, SplitReading
from qad_core.detector.model import DetectorModel
from qad_core.runs.presets import load_spec

ODD, N = 17, 300


def pumps(seed=0, odd=True, **more):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {"bar": rng.normal(4, 0.2, N).round(3), "rpm": rng.normal(900, 30, N).round()}
    )
    rows.loc[ODD, "bar"] = 6 if odd else 4
    return rows.assign(**more)


def found(qad, *arguments):
    """Return the summary, having checked that the odd row ranks first and few are flagged."""
    result = qad("detect", *arguments, "--json")
    assert result.code == 0, result.err
    summary = result.json()
    assert summary["rows"] == N and summary["flagged"] <= 0.03 * N
    assert summary["alerts"][0]["row"] == ODD + 1
    return summary


@pytest.mark.parametrize("unix", [False, True])
def test_days_that_training_has_not_seen_are_ordinary(qad, unix):
    for seed, (name, start) in enumerate([("old", "2025-06-03"), ("new", "2025-06-06")]):
        times = pd.date_range(start, periods=N, freq="13min")
        column = (times - pd.Timestamp(0)).total_seconds() + 0.25 if unix else times
        pumps(seed, name == "new", at=column).to_csv(f"{name}.csv", index=False)
    found(qad, "new.csv", "--train", "old.csv")


def test_a_stuck_sensor_is_flagged_in_every_row(qad):
    rows = pumps(odd=False)
    rows.loc[ODD : ODD + 7] = [0.0, 9999.0]
    rows.to_csv("new.csv", index=False)
    summary = found(qad, "new.csv")
    assert [alert["row"] for alert in summary["alerts"] if alert["flag"]] == [*range(18, 26)]


def test_the_terminal_gives_reasons_and_a_page_never_replaces_data(qad):
    pumps().to_csv("new.csv", index=False)
    assert "bar=6.0, expected about 3.9" in qad("detect", "new.csv").out
    Path("new.html").symlink_to("new.csv")
    for name, cause in ("new.csv", ".html"), ("new.html", "overwrite"):
        result = qad("detect", "new.csv", "--report", name)
        assert result.code == 2 and cause in result.err


def test_a_constant_is_the_same_in_float32(qad):
    pumps(1, odd=False, valve=0.37).astype("f4").to_parquet("old.parquet")
    pumps(valve=0.37).to_csv("new.csv", index=False)
    found(qad, "new.csv", "--train", "old.parquet")


def test_a_mark_for_no_value_is_pointed_out(qad):
    rows = pumps()
    rows.loc[20::9, "bar"] = -999
    rows.to_csv("new.csv", index=False)
    assert "--missing -999" in qad("detect", "new.csv").out
    assert found(qad, "new.csv", "--missing", "-999")["notes"] == []


def test_a_measurement_is_kept_whatever_its_name(qad):
    steps = np.arange(N) * 7 % 25 * 4
    pumps(1, odd=False, probe_id=steps).to_csv("old.csv", index=False)
    steps[ODD] = 4000
    pumps(odd=False, probe_id=steps).to_csv("new.csv", index=False)
    found(qad, "new.csv", "--train", "old.csv")


def test_codes_may_mix_digits_and_letters(qad):
    batches = [f"{70000 + i // 50}{'B' * (i // 50 == 2 and i % 5 == 0)}" for i in range(N)]
    pumps(batch=batches).to_csv("new.csv", index=False)
    assert found(qad, "new.csv")["columns"]["batch"] == "category"


def test_money_and_percentages_are_numbers(qad):
    cost, share = np.random.default_rng(2).uniform(20, 90, (2, N))
    cost[ODD] = 31000
    rows = pumps(odd=False, cost=[f"{x:,.2f} EUR" for x in cost], duty=[f"{x:.1f}%" for x in share])
    rows.assign(fee=[f"£{x:.2f}" for x in share[::-1]]).to_csv("new.csv", index=False)
    assert list(found(qad, "new.csv")["columns"].values()) == ["number"] * 5


def test_points_that_may_group_thousands_need_the_decimal_mark(qad):
    rows = pumps(odd=False)[["rpm"]].astype(int).astype(str).assign(gear=np.arange(N) % 3)
    rows.loc[ODD, "rpm"] = "9.100"
    rows.to_csv("new.csv", index=False, sep=";")
    assert "--decimal" in qad("detect", "new.csv").err
    found(qad, "new.csv", "--decimal", ",")


def test_json_lines_are_records(qad):
    pumps().to_json("new.jsonl", orient="records", lines=True)
    assert list(found(qad, "new.jsonl")["columns"]) == ["bar", "rpm"]


def test_spaces_separate_cells(qad):
    np.savetxt("new.txt", pumps(), fmt="%12.5f")
    assert list(found(qad, "new.txt")["columns"]) == ["x1", "x2"]


def test_an_export_with_repeats_infinity_and_one_day(qad):
    times = pd.date_range("2022-05-04 06:00", periods=N, freq="min").strftime("%d/%m/%Y %H:%M")
    rows = pumps(at=times, ratio=np.where(np.arange(N) % 60 == 5, "Infinity", "1.5"))
    rows.loc[ODD, "bar"] = 60
    rows.insert(3, "rpm", rows["rpm"], allow_duplicates=True)
    Path("new.csv").write_text("".join(r.to_csv(index=False) for r in (rows[:99], rows[99:])))
    summary = found(qad, "new.csv")
    assert summary["columns"] == {"at": "date", "bar": "number", "ratio": "number", "rpm": "number"}
    assert all(word in " ".join(summary["notes"]) for word in ("infinity", "one day", "'rpm.1'"))


def test_windows_text_needs_its_encoding(qad):
    pumps(town=["Malmö", "Besançon"] * (N // 2)).to_csv("new.csv", index=False, encoding="cp1252")
    assert "--encoding" in qad("detect", "new.csv").err
    assert "cp1525' is unknown" in qad("detect", "new.csv", "--encoding", "cp1525").err
    found(qad, "new.csv", "--encoding", "cp1252", "--out", "out.csv")
    assert pd.read_csv("out.csv")["town"][0] == "Malmö"


def test_every_field_of_a_reading_is_an_option():
    assert set(column_options.FILE_OPTIONS) == set(FileOptions.model_fields)
    assert set(column_options.READING | column_options.CONTEXT) == set(Reading.model_fields)
    assert set(column_options.SPLIT_READING) == set(SplitReading.model_fields) - {
        "adapt"
    }  # A run refuses it.


def test_the_options_reach_fit_score_and_a_spec(qad):
    rows = pumps(fault=np.arange(N) % 5 == 0)
    rows.to_csv("a.csv", index=False, sep=":", encoding="utf-16")
    options = "--sep", ":", "--encoding", "utf-16"
    assert qad("fit", "a.csv", "--label", "fault", "--out", "model", *options).code == 0
    assert qad("score", "model", "a.csv", *options, "--json").json()["alerts"][0]["row"] == ODD + 1
    data = {"path": "a.csv", "label": "fault", "sep": ":", "encoding": "utf-16"}
    assert load_table(*load_spec({"data": data}).data.source).columns == ("bar", "rpm")


@pytest.mark.parametrize("out", ["out.parquet", "out.jsonl", "-"])
def test_every_output_holds_the_same_rows(out, qad, monkeypatch):
    monkeypatch.setattr("qad_core.data.limits.BLOCK_CELLS", 500)
    rows = pumps(site=["=a", "b"] * (N // 2))
    rows.loc[3, "rpm"] = np.nan
    rows.to_csv("new.csv", index=False)
    qad("detect", "new.csv", "--out", "out.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("new.csv").read_bytes())))
    result = qad("detect", "-", "--out", out)
    if out == "-":
        assert result.out == Path("out.csv").read_text() and "Flagged" in result.err
        return
    written = pd.read_parquet(out) if "parquet" in out else pd.read_json(out, lines=True)
    pd.testing.assert_frame_equal(written[list(rows)], rows)
    results = ["score", "p_value", "flag"]
    pd.testing.assert_frame_equal(written[results], pd.read_csv("out.csv")[results])


def test_a_model_remembers_how_its_file_was_read(qad):
    pumps(1, odd=False).to_csv("old.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    rows = pumps(odd=False).assign(bar=4).astype(int).astype(str)
    rows.loc[[3, ODD], "rpm"] = "-1", "9.100"
    rows.to_csv("new.csv", index=False, sep=";", encoding="utf-16")
    options = "--encoding", "utf-16", "--missing", "-1"
    first = found(qad, "new.csv", "--train", "old.csv", *options, "--out", "one.parquet")["alerts"]
    qad("fit", "old.csv", "--out", "model", *options)
    assert qad("score", "model", "new.csv", "--json").json()["alerts"] == first
    np.testing.assert_array_equal(pd.read_parquet("one.parquet")["rpm"][[3, ODD]], [np.nan, 9100])


def test_several_files_are_one_table(qad):
    pumps()[100:].to_parquet("a.parquet", index=False)
    pumps()[:100].to_csv("b.csv", index=False)
    assert found(qad, "a.parquet", "b.csv", "--out", "out.jsonl")["alerts"][0]["file"] == "b.csv"
    assert (
        list(pd.read_json("out.jsonl", lines=True)["file"]) == ["a.parquet"] * 200 + ["b.csv"] * 100
    )
    assert "would overwrite" in qad("detect", "a.parquet", "b.csv", "--out", "b.csv").err


def test_a_model_kept_from_a_run_remembers_too(qad):
    days = pd.date_range("2024-01-01", periods=N, freq="3h").strftime("%d/%m/%Y %H:%M")
    rows = pumps(at=days, fault=np.arange(N) % 5 == 0)
    rows.to_csv("a.csv", index=False, sep=";", decimal=",")
    options = "--label", "fault", "--missing", "-1", "--set", "seeds=2", "--set", "baselines=knn"
    assert qad("run", "--data", "a.csv", *options).code == 0
    expected = FileOptions(sep=";", decimal=",", missing=["-1"], day_first=True)
    for file in ([], ["a.csv"]):
        assert qad("fit", *file, "--from", "latest", "--out", "model").code == 0
        assert DetectorModel.load("model").columns.reading == expected


def test_a_file_of_scores_scores_the_same_again(qad):
    fees = [f"-${i % 7}.50" if i % 9 else "-" for i in range(N)]
    rows = pumps(fee=fees, site=["Genève", "=Zürich", "+41"] * (N // 3))
    rows.to_csv("rows.csv", index=False, encoding="cp1252")
    assert qad("fit", "rows.csv", "--encoding", "cp1252", "--out", "m.qad").code == 0
    assert qad("score", "m.qad", "rows.csv", "--out", "once.csv").code == 0
    assert qad("score", "m.qad", "once.csv", "--out", "twice.csv").code == 0
    assert pd.read_csv("once.csv").score.equals(pd.read_csv("twice.csv").score)


def test_an_incident_names_the_value_at_its_peak(qad):
    pumps(pump=["a", "b"] * (N // 2)).to_csv("rows.csv", index=False, float_format="%.18e")
    assert qad("detect", "rows.csv", "--by", "pump", "--top", "1").out.count("bar=6,") == 2
    assert found(qad, "rows.csv", "--by", "pump")["incidents"][0]["cells"]["bar"] == "6"
