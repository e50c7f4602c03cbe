from qad_core.studies import STUDIES


def test_each_study_is_deployed_and_equals_the_direct_one(up, qad):
    for name in STUDIES:
        assert up.server.read_deployment(f"study-{name}")["entrypoint"].endswith(f".{name}")
    command = "study", "advantage", "--set", "seeds=2", "--json"
    through, direct = qad(*command).json(), qad(*command, "--direct").json()
    assert (through["answer"], through["tables"]) == (direct["answer"], direct["tables"])
    assert direct["flow_run_id"] is None
    wanted = {"artifacts": {"flow_run_id": {"any_": [through["flow_run_id"]]}}}
    artifacts = up.server.request("POST", "/artifacts/filter", wanted)
    assert {artifact["key"] for artifact in artifacts} >= {"verdict", "metrics", "picture"}
