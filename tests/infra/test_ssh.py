import hashlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Thread
from types import SimpleNamespace

import pytest

from qad_core.base.errors import QadError
from qad_infra import keys, machines, ssh
from qad_infra.machines import run_command
from qad_infra.remote.setup import bring_up
from qad_infra.tunnel import tunnel
from tests.infra.fixtures import ask, configure, is_gone, rent, use_provider
from tests.infra.sshd import Sshd


def test_streams_and_exit_code_come_back(lab):
    result = run_command(lab, """cat; echo "it's" '$HOME'; printf 'a\\377' >&2; exit 3""", 60)
    assert (result.exit_code, result.stdout, result.stderr) == (3, "it's $HOME\n", "a\ufffd")
    assert not result.truncated and not result.timed_out


def test_a_flood_on_both_streams_returns_its_exit_code(lab):
    flood = "yes | head -c 30000000"
    result = run_command(lab, f"echo first; {flood} >&2 & {flood}; wait; echo last; exit 7", 120)
    assert result.exit_code == 7 and result.truncated
    assert result.stdout.startswith("first\n") and result.stdout.endswith("last\n")
    assert f"[{30_000_000 - ssh.MAX_OUTPUT_BYTES:,} bytes left out]" in result.stderr
    assert max(len(result.stdout), len(result.stderr)) < ssh.MAX_OUTPUT_BYTES + 100


# Stopping the watcher, the shell's other child, makes it lose the race against a broken pipe.
LATE_WATCHER = "for p in $(pgrep -P $PPID); do [ $p = $$ ] || kill -STOP $p; done; yes"


@pytest.mark.parametrize(
    "rest", ["wait", "yes", LATE_WATCHER, "trap '' TERM HUP; exec >&- 2>&-; wait"]
)
def test_an_endless_command_times_out_and_is_killed(lab, until, rest, tmp_path, monkeypatch):
    started, readings = tmp_path / "started", []

    def since_the_start():
        """However long the shell takes to start, the command has its whole time."""
        readings.extend([time.monotonic()] if started.exists() else [])
        return readings[-1] - readings[0] if readings else 0

    monkeypatch.setattr(ssh, "time", SimpleNamespace(monotonic=since_the_start))
    result = run_command(lab, f"sleep 600 >/dev/null 2>&1 & echo $!; : > {started}; {rest}", 2)
    assert result.timed_out and result.exit_code is None
    until(lambda: is_gone(int(result.stdout.split()[0])))


def test_a_job_in_the_background_outlives_its_command(lab, until, tmp_path):
    go, done = tmp_path / "go", tmp_path / "done"
    job = f"timeout 60 sh -c 'until [ -e {go} ]; do sleep 0.1; done; touch {done}' &"
    assert run_command(lab, job, 60).exit_code == 0
    go.touch()
    until(done.exists)


def test_a_changed_host_key_is_refused(sshd, tmp_path):
    server, sign = Sshd(tmp_path), tmp_path / "ran"
    server.authorise(keys.public_key())
    configure(hosts={"lab": server.host(allow_commands=True)})
    with server:
        assert run_command("lab", "true", 60).exit_code == 0
    with server:
        with pytest.raises(QadError, match="host key of lab has changed"):
            run_command("lab", f"touch {sign}", 60)
        assert not sign.exists() and "Accepted" not in (tmp_path / "sshd.log").read_text()
        known = (tmp_path / "host_key.pub").read_text().strip()
        configure(hosts={"lab": server.host(allow_commands=True, host_key=known)})
        assert run_command("lab", "true", 60).exit_code == 0


def test_a_host_that_never_greets_is_given_up(monkeypatch):
    monkeypatch.setattr(ssh, "CONNECT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = {"address": "127.0.0.1", "port": silent.getsockname()[1], "user": "u"}
        configure(hosts={"lab": host})
        assert machines.status("lab").state == "unreachable"


def test_an_own_host_takes_commands_only_where_allowed(lab, sshd):
    configure(hosts={"lab": sshd.host()})
    assert machines.status(lab).state == "active"
    with pytest.raises(QadError, match="allow_commands"):
        run_command(lab, "true", 60)
    with pytest.raises(QadError, match=r"No machine is named '127\.0\.0\.1'"):
        run_command("127.0.0.1", "true", 60)


def test_a_refused_key_says_how_to_mend_it(sshd):
    configure(hosts={"lab": sshd.host()})
    assert "qad vm key" in machines.status("lab").detail
    assert keys.private_key_file().stat().st_mode & 0o077 == 0


def test_a_rented_machine_is_active_once_it_is_set_up(provider, vm):
    use_provider(provider, vm)
    waiting = ask()
    assert machines.wait_active(waiting.id, 0.1).state == "awaiting_approval"
    with pytest.raises(QadError, match="awaiting_approval"):
        run_command(waiting.machine, "true", 60)
    name = rent()
    assert machines.status(name).state == "starting"
    assert "`qad up` sets it up" in machines.wait_active(name, 1).detail
    bring_up(name)
    assert machines.wait_active(name, 60).state == "active"
    assert run_command(name, "echo hello", 60).stdout == "hello\n"


def test_the_tunnel_carries_several_streams_whole(lab):
    def answer(listener):
        for _ in range(4):
            with listener.accept()[0] as client, client.makefile("rb") as stream:
                client.sendall(hashlib.sha256(stream.read()).digest())

    def send(port, data):
        with socket.create_connection(("127.0.0.1", port), 60) as client:
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)
            return client.recv(32) == hashlib.sha256(data).digest()

    with socket.create_server(("127.0.0.1", 0)) as there, machines.connection(lab, None) as link:
        Thread(target=answer, args=[there], daemon=True).start()
        with tunnel(link, 0, there.getsockname()[1]) as port, ThreadPoolExecutor(4) as pool:
            assert all(pool.map(send, [port] * 4, [bytes([n]) * 1_000_000 for n in range(4)]))
            with pytest.raises(QadError, match="Cannot listen"), tunnel(link, port, 1):
                pass
