import numpy as np
import pandas as pd
import pytest

from qad_core.base.errors import QadError
from qad_core.detector.model import DetectorModel


@pytest.fixture
def model(qad, tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["a", "b"])
    rows[:400].to_csv("normal.csv", index=False)
    (rows[400:] + 5).to_csv("moved.csv", index=False)
    assert qad("fit", "normal.csv", "--out", "model.qad").code == 0
    return "model.qad"


def test_a_scheduled_scoring_keeps_each_result_and_shows_drift(up, qad, model, tmp_path):
    command = "score", model, "moved.csv", "--out", "kept/scores.csv", "--cron", "0 2 1 1 *"
    schedule = qad(*command, "--json").json()
    assert not (tmp_path / "kept").exists()
    assert "moved.csv" in qad("schedules").out
    started = [
        up.server.request("POST", f"/deployments/{schedule['id']}/create_flow_run", {})["id"]
        for _ in range(2)
    ]
    for flow_run_id in started:
        up.server.wait(flow_run_id)
        assert up.server.request("GET", f"/flow_runs/{flow_run_id}")["state_name"] == "Drift"
    assert qad("schedules", "--remove", schedule["name"]).code == 0

    qad("score", model, "moved.csv", "--out", "direct.csv")
    written = [path.read_bytes() for path in (tmp_path / "kept").glob("scores-*.csv")]
    assert written == [(tmp_path / "direct.csv").read_bytes()] * 2


def test_a_schedule_that_stored_none_for_a_rate_still_scores(up, qad, model, tmp_path):
    stored = {"model": model, "file": "moved.csv", "folder": tmp_path}
    stored |= {"false_alarm_rate": 0.05, "false_discovery_rate": None}
    path = f"/deployments/{up.server.read_deployment('score')['id']}/create_flow_run"
    as_scheduled = {"parameters": stored, "enforce_parameter_schema": False}
    up.server.wait(up.server.request("POST", path, as_scheduled)["id"])
    qad("score", model, "moved.csv", "--out", "direct.csv", "--false-alarm-rate", 0.05)
    [written] = tmp_path.glob("scores-*.csv")
    assert written.read_bytes() == (tmp_path / "direct.csv").read_bytes()


def test_bad_input_fails_with_its_cause(up, qad, model, tmp_path):
    assert (
        "absent.csv"
        in qad("score", model, "absent.csv", "--out", "s.csv", "--cron", "0 2 * * *").err
    )
    parameters = {"model": model, "file": "absent.csv", "folder": tmp_path}
    with pytest.raises(QadError, match=r"absent\.csv"):
        up.server.wait(up.server.start("score", parameters))


@pytest.mark.parametrize("train", ["", "normal.csv"])
def test_a_detection_writes_the_commands_scores(up, qad, model, tmp_path, train):
    given = {"file": "moved.csv", "train": train, "folder": tmp_path}
    up.server.wait(up.server.start("detect", given))
    qad("detect", "moved.csv", "--out", "direct.csv", *["--train", train] * bool(train))
    [written] = tmp_path.glob("scores-*.csv")
    assert written.read_bytes() == (tmp_path / "direct.csv").read_bytes()


def test_a_detection_from_the_form_takes_a_label_and_ends_with_the_verdict(up, qad, orders):
    typed = {"file": orders, "label": " fraud ", "scores": " ", "folder": orders.parent}
    path = f"/deployments/{up.server.read_deployment('detect')['id']}/create_flow_run"
    up.server.wait(flow_run_id := up.server.request("POST", path, {"parameters": typed})["id"])
    direct = qad("detect", orders, "--label", "fraud", "--json").json()
    assert direct["comparison"]["verdict"]["sentence"] in up.server.status(flow_run_id).message
    assert len(list(orders.parent.glob("scores-*.csv"))) == 1
    for flow in "fit", "simulate":
        assert "label" in up.server.read_deployment(flow)["parameter_openapi_schema"]["properties"]


def test_a_simulation_ends_with_the_commands_answer(up, qad, model, tmp_path):
    given = {"model": model, "file": "moved.csv", "device": "fake_manila", "rows": 20}
    up.server.wait(flow_run_id := up.server.start("simulate", given | {"folder": tmp_path}))
    direct = qad("simulate", model, "moved.csv", "--device", "fake_manila", "--rows", 20, "--json")
    state = up.server.request("GET", f"/flow_runs/{flow_run_id}")["state"]
    assert state["message"] == direct.json()["answer"]


def test_flows_take_known_rows_a_budget_a_state_and_a_page(up, qad, model, tmp_path):
    def done(name, **given):
        up.server.wait(up.server.start(name, given | {"folder": tmp_path}))

    moved = pd.read_csv("moved.csv")
    moved[:10].to_csv("known.csv", index=False)
    done("fit", file="normal.csv", anomalies="known.csv", model="taught.qad")
    qad("fit", "normal.csv", "--anomalies", "known.csv", "--out", "direct.qad")
    scores = [
        DetectorModel.load(path).anomaly_scores(moved)
        for path in ("direct.qad", *tmp_path.glob("taught-*"))
    ]
    assert np.array_equal(*scores)

    for name, start in ("normal", "2025-01-01"), ("moved", "2025-02-01"):
        rows = pd.read_csv(f"{name}.csv")
        rows.assign(at=pd.date_range(start, periods=len(rows), freq="min")).to_csv(
            f"{name}.csv", index=False
        )
    assert qad("fit", "normal.csv", "--time", "at", "--adapt", "--out", "series.qad").code == 0
    options = {"budget": 1, "state": "flow.state", "report": "page.html"}
    done("score", model="series.qad", file="moved.csv", **options)
    qad("score", "series.qad", "moved.csv", "--budget", 1, "--out", "direct.csv")
    [written], [page] = tmp_path.glob("scores-*.csv"), tmp_path.glob("page-*.html")
    assert written.read_bytes() == (tmp_path / "direct.csv").read_bytes()
    assert "Highest scores" in page.read_text() and (tmp_path / "flow.state").exists()
