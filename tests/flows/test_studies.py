import numpy as np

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


def test_a_benchmark_is_a_flow(up, qad):
    rng, y = np.random.default_rng(0), np.arange(200) < 30
    for name in "ab":
        np.savez(f"{name}.npz", X=rng.normal(size=(200, 2)) * (1 + y[:, None]), y=y)
    command = "benchmark", "a.npz", "b.npz", "--label", "y", "--set", "seeds=1", "--json"
    through, direct = qad(*command).json(), qad(*command, "--direct", "--out", "other").json()
    assert through["flow_run_id"] and through["mean_ranks"] == direct["mean_ranks"]
