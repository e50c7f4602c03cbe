# ruff: noqa: F811  (Fixtures are imported, and then named as arguments.)
import io
import json
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
import requests

from tests.infra.fixtures import (  # noqa: F401
    PASSPHRASE,
    _no_real_account,
    age,
    ask,
    is_gone,
    lab,
    provider,
    rent,
    sshd,
)
from tests.infra.provider import DELETE, KEY

FAKE_VLLM = """#!{python}
import http.server, json, os, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps([os.getpid(), *sys.argv[1:]]).encode())

host, port = (sys.argv[sys.argv.index(flag) + 1] for flag in ("--host", "--port"))
http.server.HTTPServer((host, int(port)), Handler).serve_forever()
"""


FAKE_UV = """#!/bin/sh
echo "$@" >> "$(dirname "$0")/calls"
mkdir -p vllm-env/bin
cp "$(dirname "$0")/fake-vllm" vllm-env/bin/vllm
cp "$(dirname "$0")/fake-python" vllm-env/bin/python
"""


def fake_gpu_tools(folder, driver, vllm=FAKE_VLLM, python="true"):
    scripts = {
        "uv": FAKE_UV,
        "nvidia-smi": f"#!/bin/sh\necho {driver}\necho {driver}\n",
        "fake-vllm": vllm.format(python=sys.executable),
        "fake-python": f"#!/bin/sh\n{python}\n",
    }
    for name, script in scripts.items():
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)


@pytest.fixture
def type_in(monkeypatch):
    return lambda text: monkeypatch.setattr(sys, "stdin", io.StringIO(text))


def test_a_request_is_listed_and_answered(qad, provider, type_in):
    first, second = ask(purpose="[bold]a sweep"), ask()
    listing = qad("approvals").out
    assert "($0.01 + 1 × $1.35) × 1 h = $1.36" in listing and "[bold]a sweep" in listing
    for typed, complaint in ("", "No passphrase"), ("guess\n", "Wrong passphrase"):
        type_in(typed)
        result = qad("approve", first.id)
        assert result.code == 2 and complaint in result.err
    type_in(f"{PASSPHRASE}\n")
    result = qad("approve", first.id, "--json")
    assert result.json()["state"] == "approved"
    assert "$1.36" in result.err and "until `qad up` runs" in result.err
    assert qad("reject", second.id).code == 0
    assert [each["id"] for each in qad("approvals", "--json").json()] == [first.id]
    assert len(qad("approvals", "--all", "--json").json()) == 2


def test_the_passphrase_is_set_and_changed(qad, type_in):
    for typed, code in (
        ("first one\n", 0),
        ("a guess\nsecond one\n", 2),
        ("first one\nthird one\n", 0),
    ):
        type_in(typed)
        assert qad("vm", "passphrase").code == code


def test_machines_and_spending_are_listed_and_reaped(qad, provider):
    name = rent()
    listing = qad("vm").out
    assert name in listing and "Cap $10.00: $0.00 spent, $1.36 reserved, $8.64 left." in listing
    assert qad("vm", "reap", "--quiet").out == ""
    age(name, hours=2)
    provider.faults[DELETE] = [500] * 7
    assert qad("vm", "reap").code == 1
    assert "overrun" in qad("vm", "reap").out
    shown = qad("vm", "--json")
    assert shown.json()["leases"][0]["state"] == "closed" and KEY not in shown.out
    assert qad("vm", "wait", name).code == 1
    assert qad("vm", "prices", "--hours", 2, "--json").json()[0]["total"] == "0.52"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("vm rent n3-A100x1", "start `qad up`"),
        ("vm prices --hours soon", "A lease lasts"),
        ("vm wait nothing", "No machine is named"),
        ("vm llm lab --model $(x)", "Expected a model's name"),
        ("approve nothing", "There is no request"),
        ("sweep --hours 2", "needs --on"),
        ("sweep --on lab --hours 2", "is a machine already"),
        ("sweep --on lab --cron @daily", "cannot go with --cron"),
        ("sweep kdd --data missing.csv --on n3-A100x1", "does not exist"),
    ],
)
def test_bad_input(qad, provider, lab, arguments, complaint):
    result = qad(*arguments.split())
    assert result.code == 2 and complaint in result.err
    assert provider.created == []


def test_a_sweep_on_an_own_host_needs_no_server(qad, lab):
    small = "--set", "seeds=2", "--set", "quantum.qubits=2", "--grid", "quantum.reps=1,2", "--json"
    there = qad("sweep", *small, "--on", lab).json()
    assert there["verdict"] == qad("sweep", *small, "--out", "here").json()["verdict"]
    assert Path(there["folder"]).parent == Path("runs").absolute()


def test_vllm_is_reached_through_the_tunnel_and_stops_with_it(
    lab, sshd, program, background, until, tmp_path
):
    tools = Path(sshd.host()["folder"], "tools/bin")
    tools.mkdir(parents=True, exist_ok=True)
    fake_gpu_tools(tools, "580.95.05")
    command, said = [program("qad"), "vm", "llm", lab, "--port", 0], tmp_path / "said"
    with said.open("w") as out, background(command, stdout=out, stderr=subprocess.STDOUT) as llm:
        until(lambda: "answers at" in said.read_text() or llm.poll() is not None)
        (url,) = re.findall(r"answers at (\S+)", said.read_text())
        with requests.Session() as session:
            session.trust_env = False
            pid, *flags = session.get(f"{url}/models").json()
        llm.kill()
    assert flags[:4] == ["serve", "Qwen/Qwen3-14B", "--host", "127.0.0.1"]
    assert "--tool-call-parser hermes --reasoning-parser qwen3" in " ".join(flags)
    config = json.loads(flags[flags.index("--structured-outputs-config") + 1])
    assert config == {"backend": "xgrammar", "disable_any_whitespace": True}
    until(lambda: is_gone(pid))


def test_vllm_s_build_follows_the_driver_and_a_broken_one_is_not_kept(tmp_path):
    def launch(driver, python="true"):
        fake_gpu_tools(tmp_path, driver, "#!/bin/sh\necho served", python)
        (calls := tmp_path / "calls").write_text("")
        command = "sh", files("qad_app") / "serve_vllm.sh"
        env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return re.findall(r"vllm==\S+", calls.read_text()), done.stdout + done.stderr

    _, said = launch("570.195.03", python="echo no libcudart >&2; exit 1")
    assert "no libcudart" in said and "served" not in said and not (tmp_path / "vllm-env").exists()
    assert launch("570.195.03") == (["vllm==0.19.*"], "served\n")
    assert launch("570.195.03") == ([], "served\n")
    assert launch("595.45.04") == (["vllm==0.36.*"], "served\n")
    assert "this one is 470" in launch("470.256.02")[1]


def test_a_refused_deletion_shows_the_provider_s_reason(qad, provider):
    age(name := rent(), hours=1)
    provider.refuses_deletion = "A snapshot is in progress"
    for command in ["reap"], [], ["wait", name]:
        assert "A snapshot is in progress" in qad("vm", *command).out
    provider.refuses_deletion = None
    assert qad("vm", "reap").code == 0 and "snapshot" not in qad("vm").out
