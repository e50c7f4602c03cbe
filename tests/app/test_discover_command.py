import shlex
from pathlib import Path

import pytest

SMALL = "discover", "--candidates", 30, "--set", "seeds=2", "--set", "baselines=knn"


def test_a_discovery_is_shown_listed_traced_and_its_commands_work(qad, ladder):
    code, out, _ = qad(*SMALL, "--start", ladder, "--couplings", "[[0,1],[1,2]]", "--qubits", 3)
    assert code == 0 and "Two-qubit gates" in out and "1. ladder.qasm 0." in out
    commands = [shlex.split(line.partition(": qad ")[2]) for line in out.splitlines()[-2:]]
    assert "-discovery-demo-" in qad("runs")[1]
    assert qad("trace", "--json").json()["method"].startswith("quantum:circuit.json:")
    repeated = qad("discover", "latest", "--json").json()
    assert repeated["reused"] == 30 and repeated["verdict"]["sentence"] in out
    assert qad("circuit", Path(repeated["folder"], "circuit.json"))[0] == 0
    assert [qad(*command)[0] for command in commands] == [0, 0]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--seconds", "-1"], "search.seconds"),
        (["--set", "quantum.qubits=4"], "Did you mean 'search.qubits'"),
        (["--set", "baselines=logistic"], "needs labelled anomalies"),
        (["--start", "absent.json"], "Cannot read the circuit"),
        (["--couplings", "[[0,1,2]]"], "pairs of qubits"),
        (["--set", "data.n_train=5000"], "Too few normal rows"),
    ],
)
def test_bad_input_gets_a_short_error_and_leaves_nothing(qad, arguments, message):
    code, out, err = qad("discover", *arguments)
    assert (code, out) == (2, "") and message in err and not Path("runs").exists()
