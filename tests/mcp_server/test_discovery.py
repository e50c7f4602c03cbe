from pathlib import Path

SMALL = {"search.candidates": 20, "seeds": 2, "baselines": ["knn"]}
RECORD = [2, 2, [["x", 0], ["x", 1]], [["ry", [0], 0], ["cx", [0, 1], None], ["rx", [1], 1]]]


def test_a_client_proposes_a_circuit_and_gets_a_verdict(call, ladder):
    proposed = {"search.start": [{"name": "proposed", "circuit": RECORD}]}
    run = call("discover_circuit", spec=SMALL | proposed, wait_seconds=300)
    assert run["kind"] == "discovery" and run["detail"].startswith(run["verdict"]["sentence"])
    assert list(run["discovery"]["starts"]) == ["1. proposed"]
    assert Path(run["folder"], run["discovery"]["quantum"]["file"]).is_file()
    outside = call.error("discover_circuit", spec={"search.start": [str(ladder)]})
    assert "outside the workspace" in outside
    assert "search.qubits=2" in call.error("discover_circuit", spec=proposed | {"search.qubits": 1})
