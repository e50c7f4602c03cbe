import shlex
from pathlib import Path

import pytest

GOAL = "Does a quantum kernel win on the demo?"


def test_a_server_that_is_down_gives_one_message_with_its_command(qad, free_port):
    port = free_port()
    result = qad("agent", GOAL, "--llm-url", f"http://127.0.0.1:{port}", "--json")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    shell, launcher, *arguments = shlex.split(result.err.split("`")[1])
    assert (shell, arguments) == ("sh", ["Qwen/Qwen3-14B", str(port)])
    assert "vllm serve" in Path(launcher).read_text() and not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "Ask a question"),
        ([GOAL, "--max-rounds", 0], "limits.rounds"),
        ([GOAL, "--max-seconds", "nan"], "limits.seconds"),
        ([GOAL, "--model", "x"], "takes no --llm-url"),
        ([GOAL, "--llm-url", "http://me:secret@127.0.0.1/v1"], "QAD_LLM_API_KEY"),
        ([GOAL, "--llm-url", "127.0.0.1:8000"], "Expected an address"),
        ([GOAL, "--grid", "quantum.qubit=4"], "Did you mean 'quantum.qubits'"),
        ([GOAL, "--set", "quantum=4"], "quantum is a section"),
        ([GOAL, "--data", "absent.csv"], "does not exist"),
        ([GOAL, "--on", "n3-A100x1"], "qad up"),
        (["--resume", "0123abcd"], "no new ones"),
    ],
)
def test_bad_input_is_refused_before_any_work(qad, arguments, cause):
    result = qad("agent", *arguments, "--policy", "rules")
    assert result.code == 2 and cause in result.err and "secret" not in result.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(("name", "cause"), [("0123abcd", "no search"), ("../x", "8 hexadecimal")])
def test_only_a_known_search_resumes(qad, name, cause):
    result = qad("agent", "--resume", name)
    assert result.code == 2 and cause in result.err


def test_a_goal_that_cannot_be_read_gives_examples_and_starts_nothing(qad):
    result = qad("agent", "Is it sunny on the demo?", "--policy", "rules")
    assert result.code == 2 and "How few qubits reach 0.9?" in result.err
    assert not Path("runs").exists()
