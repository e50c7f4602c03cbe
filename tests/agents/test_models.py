"""The model client: against a scripted server, llama.cpp, and transformers in this process."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from qad_agents.models.local import LocalModel
from qad_agents.models.server import ServedModel
from qad_agents.roles.evaluator import Judgement
from qad_agents.toolbox import TOOLS
from qad_core.base.errors import QadError
from qad_core.runs.store import find_run
from tests.agents.scripted import Scripted

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SET_UP = Path(__file__).parents[2] / ".ci" / "model"
ASK = [{"role": "user", "content": "Stop?"}], Judgement.model_json_schema(), 100, 60


def test_only_qads_own_key_is_sent_and_qwen_does_not_think(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    with Scripted() as server:
        ServedModel(server.url, "other").complete(*ASK)
        monkeypatch.setenv("QAD_LLM_API_KEY", "ours")
        server.models = ["other", "Qwen/Qwen3-14B"]
        default = ServedModel(server.url, None)
        assert default.check() == "Qwen/Qwen3-14B"
        default.complete(*ASK)
        server.models = ["a", "b"]
        with pytest.raises(QadError, match="--model"):
            ServedModel(server.url, None).check()
    assert [each["Authorization"] for each in server.headers] == [None, "Bearer ours"]
    thinking = [body.get("chat_template_kwargs") for body in server.requests]
    assert thinking == [None, {"enable_thinking": False}]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [((401, {}), "QAD_LLM_API_KEY"), ((404, "No model x"), "No model x"), ((200, []), "format")],
)
def test_a_refusal_names_its_cause(reply, cause):
    with Scripted(Judgement=reply) as server, pytest.raises(QadError, match=cause):
        ServedModel(server.url, "x").complete(*ASK)


@pytest.fixture
def llama(background, free_port, until, tmp_path):
    weights = SET_UP / f"{SMALL_MODEL.partition('/')[2]}.gguf"
    if not weights.exists():
        pytest.skip("needs llama.cpp and a model; .ci/model-server sets them up")
    port = free_port()
    command = [SET_UP / "llama/bin/llama-server", "--model", weights, "--alias", "smol"]
    # One thread: several spin for each other on a busy machine.
    command += ["--host", "127.0.0.1", "--port", port, "--ctx-size", 4096, "--parallel", 1]
    command += ["--threads", 1, "--jinja"]
    url = f"http://127.0.0.1:{port}/v1"

    def is_ready():
        assert server.poll() is None, (tmp_path / "llama.log").read_text()
        with suppress(QadError):
            return ServedModel(url, "smol").complete(*ASK[:2], 1, 60)

    with (
        (tmp_path / "llama.log").open("w") as log,
        background(command, stdout=log, stderr=subprocess.STDOUT) as server,
    ):
        until(is_ready)
        yield url


def test_a_real_model_takes_a_goal_through_all_four_roles_to_a_report(qad, llama, test_data):
    options = ["--data", test_data / "kdd99/kddcup.data_10_percent.gz", "--set", "seeds=3"]
    options += ["--grid", "quantum.qubits=4,8", "--grid", "encoder.kind=pca"]
    options += ["--max-rounds", 1, "--trials-per-round", 2]
    result = qad(
        "agent", "Does a quantum kernel win on KDD?", "--llm-url", llama, *options, "--json"
    )
    answer = result.json()
    assert answer["verdict"] == json.loads(
        find_run().confirmed_search().sweep_summary().verdict.model_dump_json()
    )
    assert answer["verdict"]["sentence"] in answer["answer"] and answer["trials"]
    assert answer["model"] == "smol" and answer["usage"]["model_calls"] >= 4
    assert {entry["role"] for entry in answer["transcript"] if entry["kind"] == "tool"} == {*TOOLS}
    assert all(f"\n{role} " in f"\n{result.err}" for role in TOOLS)
    assert "Does a quantum kernel win on KDD?" in Path(answer["report"]).read_text()


def test_a_model_in_this_process_is_held_to_the_schema():
    pytest.importorskip("transformers")
    from huggingface_hub import try_to_load_from_cache

    if not (weights := try_to_load_from_cache(SMALL_MODEL, "model.safetensors")):
        pytest.skip("needs a small model; .ci/model-server downloads it")
    schema = {"type": "object", "properties": {"n": {"enum": [37, 73]}}, "required": ["n"]}
    reply = LocalModel(str(Path(weights).parent)).complete(
        ASK[0], schema | {"additionalProperties": False}, 20, 60
    )
    assert json.loads(reply.text)["n"] in (37, 73) and reply.tokens > 5
