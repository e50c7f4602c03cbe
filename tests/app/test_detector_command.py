import csv
import os

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

from qad_core import QuantumClassifier, QuantumDetector
from qad_core.data import limits
from qad_core.scoring.fit import fit_file

RESULTS = ["score", "p_value", "flag", "leading_1", "leading_2", "leading_3"]
RESULTS += ["expected_1", "expected_2", "expected_3"]
ODD = [7, 50, 93, 130, 171]


def orders(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "order_id": [f"A{seed}-{i}" for i in range(n)],
            "when": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 10**5, n), "min"),
            "city": rng.choice(["Paris", "Zürich"], n),
            "amount": rng.normal(100, 10, n).round(2),
            "weight": rng.normal(size=n).round(3),
        }
    )


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    orders(300, 0).to_csv(folder / "normal.csv", index=False)
    fit_file(folder / "normal.csv", folder / "model")
    return folder


@pytest.fixture
def rows(qad, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 400)
    frame = orders(200, 1)
    frame.loc[ODD, "amount"] += [400, 500, 600, 700, 800]
    frame.to_csv("new.csv", index=False)
    return frame


def written(path="out.csv"):
    return pd.read_csv(path, keep_default_na=False)


def test_detect_writes_every_row_and_names_the_cause(rows, qad):
    summary = qad("detect", "new.csv", "--out", "out.csv", "--top", 5, "--json").json()
    out = written()
    assert list(out) == [*rows, *RESULTS]
    pd.testing.assert_frame_equal(out[list(rows)], written("new.csv"))
    top = [alert["row"] - 1 for alert in summary["alerts"]]
    assert top == out["score"].nlargest(5).index.tolist() and sorted(top) == ODD
    assert set(out["leading_1"][ODD]) == {"amount"}
    assert summary["left_out"] == {"order_id": "an identifier"}
    assert summary["flagged"] == out["flag"].sum() == 2
    shown = qad("detect", "new.csv").out
    assert "A1-171" in shown and "mostly normal" in shown and "'order_id' is left out" in shown


def test_score_equals_detect_and_the_estimator(rows, known, qad):
    assert qad("score", known / "model", "new.csv", "--out", "out.csv").code == 0
    assert qad("detect", "new.csv", "--train", known / "normal.csv", "--out", "two.csv").code == 0
    pd.testing.assert_frame_equal(written(), written("two.csv"), check_exact=True)
    scores = QuantumDetector().fit(orders(300, 0)).anomaly_scores(rows)
    np.testing.assert_array_equal(written()["score"], scores)


def test_a_file_as_people_save_it_gives_the_clean_scores(rows, known, qad):
    other = rows.iloc[:, ::-1].rename(columns=str.upper).assign(CITY=rows["city"].str.lower())
    lines = other.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M").split(
        "\n"
    )
    lines = ["Orders of March", "", *lines[:9], ";;;;", "", *lines[9:]]
    with open("saved.csv", "w", encoding="utf-8-sig", newline="\r\n") as stream:  # noqa: PTH123
        stream.write("\n".join(lines))
    for command in (["detect"], ["score", known / "model"]):
        qad(*command, "new.csv", "--out", "out.csv")
        assert qad(*command, "saved.csv", "--out", "two.csv").code == 0
        assert written()[RESULTS[:3]].equals(written("two.csv")[RESULTS[:3]])


def test_a_discovery_rate_spans_the_blocks(rows, known, qad):
    qad("score", known / "model", "new.csv", "--out", "out.csv", "--false-discovery-rate", 0.2)
    out = written()
    np.testing.assert_array_equal(out["flag"], false_discovery_control(out["p_value"]) <= 0.2)
    assert out["flag"][ODD].all() and set(out["leading_1"][ODD]) == {"amount"}


def test_drift_is_reported_only_when_rows_have_moved(rows, known, qad):
    assert qad("score", known / "model", "new.csv", "--json").json()["drift"] is None
    rows.assign(weight=rows["weight"] + 9).to_csv("new.csv", index=False)
    assert "Drift: 200 of 200 rows" in qad("score", known / "model", "new.csv").out


def test_cells_stay_text_and_no_column_is_lost(rows, known, qad):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "-2.5", 'a "b", c\nd', "\x1b[31m[red]"]
    rows.assign(**{"=note": cells + [""] * 194, "Flag": "mine", "city": cells[-1]}).to_csv(
        "new.csv", index=False
    )
    result = qad("score", known / "model", "new.csv", "--out", "out.csv")
    with open("out.csv", newline="", encoding="utf-8") as stream:  # noqa: PTH123
        header, *out = csv.reader(stream)
    assert header[5:8] == ["'=note", "input_Flag", "score"] and len(out) == 200
    assert [row[5] for row in out[:6]] == ["'=1+1", "'@SUM(A1)", "'-2+3", *cells[3:]]
    assert "\x1b" not in result.out and "[red]" in result.out


@pytest.mark.parametrize("train", [False, True])
def test_a_label_adds_the_comparison_and_changes_no_score(train, rows, known, qad):
    options = ["--train", known / "normal.csv"] if train else []
    qad("detect", "new.csv", "--out", "out.csv", *options)
    rows.assign(fraud=rows.index.isin(ODD)).to_csv("new.csv", index=False)
    summary = qad("detect", "new.csv", "--label", "fraud", "--out", "two.csv", "--json", *options)
    assert summary.json()["comparison"]["verdict"]["outcome"] in ("tie", "inconclusive")
    assert written()[RESULTS].equals(written("two.csv")[RESULTS])


def test_fit_leaves_out_labelled_anomalies(rows, qad):
    rows.assign(y=rows.index.isin(ODD)).to_csv("new.csv", index=False)
    summary = qad(
        "fit", "new.csv", "--out", "m", "--label", "y", "--ignore", "when", "--json"
    ).json()
    assert (summary["rows"], list(summary["columns"])) == (195, ["amount", "city", "weight"])
    assert "give --label" in qad("fit", "new.csv", "--out", "m").out


def test_a_classifier_scores_a_file(rows, qad):
    X, y = rows[["amount", "weight"]], np.where(rows["weight"] > 0, "heavy", "light")
    classifier = QuantumClassifier().fit(X, y)
    classifier.save("m")
    assert (
        sum(qad("score", "m", "new.csv", "--out", "out.csv", "--json").json()["classes"].values())
        == 200
    )
    assert written()["label"].tolist() == classifier.predict(X).tolist()
    np.testing.assert_allclose(written()["probability_heavy"], classifier.predict_proba(X)[:, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("detect new.csv --out ./new.csv", "would overwrite the input"),
        ("fit new.csv --out link.csv", "would overwrite the input"),
        ("score MODEL new.csv --out MODEL", "would overwrite the input"),
        ("score MODEL new.csv --state a.html --report a.html", "would overwrite the input"),
        ("detect bad.csv --train new.csv --out link.csv", "would overwrite the input"),
        ("score MODEL bad.csv --out out.csv", "row 200, column 'amount', is 'lots'"),
        ("score MODEL few.csv --out out.csv", "missing: 'city'"),
        ("score new.csv MODEL", "not a qad model"),
        ("detect new.csv --out out.xlsx", "cannot end in .xlsx"),
        ("detect new.csv --out out.html", "cannot end in .html"),
        ("detect new.csv --sep ab", "one ASCII sign"),
        ("detect new.csv --out .", "is a folder"),
        ("detect new.csv --false-alarm-rate 5", "less than 1"),
        ("detect new.csv --normal ok", "needs --label"),
        ("detect new.csv --ignore when,city,amount,weight", "No column is left"),
        ("detect none.csv", "does not exist"),
    ],
)
def test_bad_input_is_refused_and_loses_nothing(arguments, message, rows, known, qad, tmp_path):
    os.link("new.csv", "link.csv")
    rows.assign(amount=[*rows["amount"][:-1], "lots"]).to_csv("bad.csv", index=False)
    rows.drop(columns="city").to_csv("few.csv", index=False)
    (tmp_path / "out.csv").write_text("earlier scores")
    before = {path: path.read_bytes() for path in [*tmp_path.iterdir(), known / "model"]}
    result = qad(*(known / "model" if word == "MODEL" else word for word in arguments.split()))
    assert result.code == 2 and message in result.err
    assert {path: path.read_bytes() for path in [*tmp_path.iterdir(), known / "model"]} == before


def test_alerts_are_named_by_the_identifier_that_never_repeats(qad, known):
    new = orders(60, 1).rename(columns={"order_id": "Order"})
    new.assign(customer_id=np.arange(60) % 20).to_csv("new.csv", index=False)
    for command in (["score", known / "model"], ["detect"]):
        summary = qad(*command, "new.csv", "--json").json()
        first = summary["alerts"][0]
        assert (summary["name_column"], first["name"]) == ("Order", new.Order[first["row"] - 1])


@pytest.mark.parametrize("name", ["Is fraud", "anomaly_flag", "Attack"])
def test_a_column_named_like_a_label_is_pointed_out(qad, name):
    orders(60, 1).assign(**{name: np.arange(60) < 3}).to_csv("rows.csv", index=False)
    assert "give --label" in qad("fit", "rows.csv", "--out", "model").out


def test_a_missing_column_gets_the_nearest_name(qad):
    orders(60, 1).assign(**{"Is fraud": 0}).to_csv("rows.csv", index=False)
    assert "The nearest name is 'Is fraud'." in qad("detect", "rows.csv", "--label", "fraud").err


def test_a_labelled_history_can_train_for_unlabelled_rows(qad):
    orders(150, 0).assign(fraud=np.arange(150) < 5).to_csv("old.csv", index=False)
    orders(20, 1).to_csv("new.csv", index=False)
    detect = "detect", "new.csv", "--train", "old.csv"
    assert qad(*detect, "--label", "fraud", "--out", "one.csv").code == 0
    assert qad("fit", "old.csv", "--label", "fraud", "--out", "model").code == 0
    assert qad("score", "model", "new.csv", "--out", "two.csv").code == 0
    assert pd.read_csv("one.csv").equals(pd.read_csv("two.csv"))
    assert "missing: 'fruad'" in qad(*detect, "--label", "fruad").err
