import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
import requests

from qad_core.base.errors import QadError
from qad_core.runs.store import list_runs
from qad_flows import schedules
from qad_flows.presence import find_server
from tests.flows.test_ui import expect, page  # noqa: F401

SMALL = {"seeds": 2, "quantum": {"qubits": 2, "scorers": ["gp"]}, "baselines": ["knn"]}


@pytest.fixture
def postgres(program, background, free_port, until):
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, **quiet}
        create = [program("initdb"), "-D", folder, "-U", "qad", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(create, check=True, **options)
        serve = [program("postgres"), "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        ready = [program("pg_isready"), "-h", "127.0.0.1", "-p", str(port)]
        with background(serve, **options):
            until(lambda: subprocess.run(ready, **quiet).returncode == 0)
            yield f"postgresql://qad@127.0.0.1:{port}/postgres"


@pytest.fixture
def fails(program, tmp_path):
    """Run `qad up`, which must stop at once, and return its error."""

    def error(*arguments, **variables):
        command, env = [program("qad"), "up", *map(str, arguments)], os.environ | variables
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, done.stdout, done.stderr.count("\n") <= 2) == (2, "", True), done
        return done.stderr

    return error


def start_long_sweep(running, until):
    """Return the id of a flow run that is in progress, and every process of this `qad up`."""
    flow_run_id = running.server.start("sweep", {"seeds": 10_000, "out": "long"})
    until(lambda: list((running.home / "long").glob(".sweeps*")))
    return flow_run_id, psutil.Process(running.process.pid).children(recursive=True)


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return processes and all(map(gone, processes))


def test_the_server_needs_the_secret_and_allows_no_other_origin(up):
    with requests.Session() as http:
        http.trust_env, address = False, f"{up.server.api_url}/flows/count"
        login = tuple(up.login.split(":"))
        codes = [http.post(address, auth=auth).status_code for auth in (None, ("qad", "x"), login)]
        assert codes == [401, 401, 200]
        foreign = {"Origin": "http://other.example", "Access-Control-Request-Method": "POST"}
        for reply in http.options(address, headers=foreign), http.post(address, headers=foreign):
            assert "access-control-allow-origin" not in reply.headers
    for name in "secret", "up.json":
        assert stat.S_IMODE((up.home / "prefect" / name).stat().st_mode) == 0o600
    assert up.server.ui_url in up.log
    assert str(up.home / "prefect" / "secret") in up.log
    settings = up.server.request("GET", "/admin/settings")
    assert login[1] not in up.log + str(settings) + repr(up.server)
    assert settings["server"]["analytics_enabled"] is False
    sockets = psutil.Process(up.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_taken_port_a_missing_server_and_a_wrong_database_get_short_errors(fails, free_port):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} of 127.0.0.1: Address already in use" in fails("--port", port)
    nobody = f"127.0.0.1:{free_port()}"
    assert "No Prefect server answers" in fails(PREFECT_API_URL=f"http://{nobody}/api")
    assert "postgresql://USER" in fails("--port", 0, "--database", "mysql://x")
    error = fails("--port", 0, QAD_DATABASE_URL=f"postgresql://qad:hunter2@{nobody}/qad")
    assert ("Cannot connect to Prefect's database" in error, "hunter2" in error) == (True, False)


def test_a_second_up_names_the_first(up, fails):
    assert f"already running for {up.home}, at {up.server.ui_url}" in fails("--port", 0)


def test_schedules_are_added_once_listed_and_removed(up, qad):
    command = "sweep", "--grid", "quantum.qubits=2,4", "--cron", "0 2 29 2 *", "--json"
    added = qad(*command, "--timezone", "Asia/Tokyo").json()
    assert qad(*command, "--timezone", "Asia/Tokyo").json() == added
    assert added["crons"] == [{"cron": "0 2 29 2 *", "timezone": "Asia/Tokyo"}]
    assert qad("schedules", "--json").json() == [added]
    assert added["name"] in qad("schedules").out
    assert "Unknown schedule 'local'" in qad("schedules", "--remove", "local").err
    assert qad("schedules", "--remove", added["name"]).code == 0
    assert qad("schedules", "--json").json() == []
    assert not Path("runs").exists()


def test_schedules_can_be_removed_while_others_write(up):
    def add_and_remove(number):
        when = schedules.Cron(f"{number} 2 1 1 *", "UTC")
        added = schedules.add(up.server, "sweep", "yearly", {}, when)
        return schedules.remove(up.server, added.name).id == added.id

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(add_and_remove, range(16)))
    assert schedules.listed(up.server) == []


def test_only_the_latest_missed_run_is_kept(up):
    unserved = {"name": "unserved", "flow_id": up.server.read_deployment("sweep")["flow_id"]}
    deployment = up.server.request("POST", "/deployments/", unserved)["id"]

    def due_in(hours, tags):
        details = {"scheduled_time": datetime.now(UTC) + timedelta(hours=hours)}
        body = {"state": {"type": "SCHEDULED", "state_details": details}, "tags": tags}
        return up.server.request("POST", f"/deployments/{deployment}/create_flow_run", body)["id"]

    runs = [due_in(hours, ["auto-scheduled"]) for hours in (-3, -2, -1, 1)] + [due_in(-4, [])]
    schedules.skip_missed(up.server, schedules.Schedule(deployment, "unserved", "", [], False, {}))
    assert [up.server.status(run).type for run in runs] == ["CANCELLED"] * 2 + ["SCHEDULED"] * 3


def test_on_postgresql_a_schedule_survives_a_kill_and_fires(
    start_up, postgres, qad_home, until, free_port
):
    port = free_port()
    with start_up(qad_home, "--port", port, "--database", postgres) as first:
        killed, processes = start_long_sweep(first, until)
        # With a sixth field, for seconds, the test need not wait for a full minute.
        when = schedules.Cron("* * * * * */10", "UTC")
        parameters = {"spec": SMALL, "out": qad_home / "nightly"}
        schedule = schedules.add(first.server, "sweep", "often", parameters, when)
        login = first.login
        first.process.kill()
    until(lambda: all_gone(processes))
    assert find_server() is None
    assert not (qad_home / "prefect" / "prefect.db").exists()

    with start_up(qad_home, "--port", port, QAD_DATABASE_URL=postgres) as second:
        assert (second.login, schedules.listed(second.server)) == (login, [schedule])
        assert second.server.status(killed).type == "CRASHED"
        fired = until(lambda: list_runs(qad_home / "nightly"))[0].sweep_summary()
        flow_run = second.server.request("GET", f"/flow_runs/{fired.flow_run_id}")
        assert (flow_run["deployment_id"], flow_run["auto_scheduled"]) == (schedule.id, True)
        processes = [psutil.Process(second.process.pid)]
        processes += processes[0].children(recursive=True)
        second.process.terminate()
        assert second.process.wait(120) == 0
    until(lambda: all_gone(processes))
    socket.create_server(("127.0.0.1", port)).close()


def test_another_server_is_used_and_ctrl_c_cancels_what_runs(
    shared_up, start_up, fails, qad_home, until
):
    other = {"PREFECT_API_URL": shared_up.server.api_url}
    assert "refuses the login" in fails(**other)
    with start_up(qad_home, **other, PREFECT_API_AUTH_STRING=shared_up.login) as running:
        assert running.server.deployment != shared_up.server.deployment
        flow_run_id, processes = start_long_sweep(running, until)
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(120) == 0
    until(lambda: all_gone(processes))
    assert shared_up.server.status(flow_run_id).type == "CANCELLED"
    assert "Traceback" not in running.log
    assert find_server() is None


def test_without_fcntl_up_is_refused_and_breaks_no_later_command(qad, qad_home, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)  # As on Windows.
    result = qad("up")
    assert result.code == 2 and "needs Linux or macOS" in result.err
    assert list(qad_home.iterdir()) == []
    (qad_home / "prefect").mkdir()
    (qad_home / "prefect" / "up.json").touch()
    assert find_server() is None


def test_a_deployment_duplicated_in_the_ui_runs(up, page, until, tmp_path):  # noqa: F811
    original = up.server.read_deployment("run")["id"]
    page.goto(f"{up.server.ui_url}/deployments/deployment/{original}/duplicate")
    expect(name := page.get_by_label("Name", exact=True)).to_have_value("local")
    name.fill("mine")
    expect(page.get_by_text("seeds (Optional)")).to_be_visible()  # Save does nothing until then.
    with page.expect_response(lambda reply: reply.url.endswith("/api/deployments/")) as created:
        page.get_by_role("button", name="Save").click()
    path = f"/deployments/{created.value.json()['id']}"
    body = {"parameters": {"spec": SMALL, "out": tmp_path}}
    flow_run_id = up.server.request("POST", f"{path}/create_flow_run", body)["id"]
    until(lambda: up.server.status(flow_run_id).type != "SCHEDULED")
    up.server.wait(flow_run_id)
    up.server.request("DELETE", path)
    assert len(list_runs(tmp_path)) == 1


def test_what_was_saved_in_the_ui_outlives_a_restart(shared_up, start_up, qad_home, qad, until):
    """Also: a sweep that is deleted as it runs does not hold up Ctrl-C."""
    other = {
        "PREFECT_API_URL": shared_up.server.api_url,
        "PREFECT_API_AUTH_STRING": shared_up.login,
    }
    with start_up(qad_home, "--out", "first", **other) as first:
        server = first.server
        run, sweep = (f"/deployments/{server.read_deployment(f)['id']}" for f in ("run", "sweep"))
        saved = server.request("GET", run)["parameters"] | {"spec": SMALL, "preset": "demo"}
        server.request("PATCH", run, {"parameters": saved})
        server.request("PATCH", sweep, {"parameters": {"out": "chosen"}})
        yearly = {"interval": 365 * 86400, "anchor_date": datetime.now(UTC) - timedelta(days=1)}
        server.request("POST", f"{run}/schedules", [{"schedule": yearly}])
        deleted, processes = start_long_sweep(first, until)
        server.request("DELETE", f"/flow_runs/{deleted}")
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait(120) == 0
    until(lambda: all_gone(processes))

    def missed(hours):
        details = {"scheduled_time": datetime.now(UTC) - timedelta(hours=hours)}
        body = {
            "state": {"type": "SCHEDULED", "state_details": details},
            "tags": ["auto-scheduled"],
        }
        return server.request("POST", f"{run}/create_flow_run", body)["id"]

    earlier, latest = missed(2), missed(1)
    with start_up(qad_home, "--out", "second", **other):
        server.wait(latest)
        assert server.status(earlier).type == "CANCELLED"
        kept = server.request("GET", run)["parameters"]
        assert kept == {"spec": SMALL, "out": "second", "folder": str(qad_home)}
        assert server.request("GET", sweep)["parameters"]["out"] == "chosen"
        (listed,) = qad("schedules", "--json").json()
        assert listed["name"] == f"qad-run/{server.deployment}"
        assert "every 365 days" in qad("schedules").out
        assert qad("schedules", "--remove", listed["name"]).code == 0
        assert (schedules.listed(server), server.request("GET", run)["parameters"]) == ([], kept)


def test_a_form_that_is_nested_too_deep_is_refused_and_stops_nothing(up):
    path = f"/deployments/{up.server.read_deployment('run')['id']}/create_flow_run"
    for depth in 260, 20_000:
        as_the_ui_sends_it = {
            "__prefect_kind": "json",
            "value": '{"a":' * depth + "1" + "}" * depth,
        }
        with pytest.raises(QadError, match=r"422.*nested deeper than the limit"):
            up.server.request("POST", path, {"parameters": {"spec": as_the_ui_sends_it}})
