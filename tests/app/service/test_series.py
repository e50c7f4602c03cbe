import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

from qad_app.service.routes import scoring_app
from qad_core import QuantumDetector


def test_requests_and_restarts_score_as_one_series(tmp_path):
    rows = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=300, freq="min").astype(str)})
    rows["flow"] = np.random.default_rng(0).normal(size=300) + 20 * (rows.index >= 250)
    model, state = tmp_path / "m.qad", tmp_path / "state.qad"
    detector = QuantumDetector(time="at", adapt=True).fit(rows[:200])
    detector.save(model)
    records, answers = rows[200:].to_dict("records"), []
    for part in records[:52], records[52:]:
        with TestClient(scoring_app(model, state)) as client:
            answers += [client.post("/score", json=row).json() for row in part[:5]]
            batch = {"rows": [{"at": None, "flow": 1}, *part[5:]]}
            assert client.post("/score/batch", json=batch).status_code == 422
            bad, *scored = client.post("/score/batch?bad_rows=report", json=batch).json()["rows"]
            assert "no place in time" in bad["error"]
            assert "Restart" in client.post("/reload").json()["detail"]
            answers += scored
    whole = detector.anomaly_scores(rows[200:])
    assert [answer["score"] for answer in answers] == pytest.approx(whole, abs=1e-6)
    assert answers[50]["flag"]
