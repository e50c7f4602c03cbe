"""The operating system's timer, which runs `qad vm reap` each minute while a lease is open."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil
from platformdirs import user_config_path

from qad_core.base.errors import QadError
from qad_core.base.files import write_private
from qad_core.base.settings import Settings
from qad_infra.ledger import Ledger
from qad_infra.settings import settings_file, state_folder


def choose(setting: str) -> str:
    """Return the kind of timer to use. With none, no machine is rented."""
    if setting == "manual":
        return setting
    # cron comes first: a user's systemd timers stop at logout unless the user lingers.
    if setting != "systemd" and shutil.which("crontab") and (setting == "cron" or _cron_runs()):
        return "cron"
    if setting != "cron" and _systemd_runs():
        return "systemd"
    raise QadError(
        "No cron or systemd timer can be set here, so nothing would delete a machine at the end "
        "of its lease. Start cron, or run `qad vm reap` every minute by other means and set "
        f"QAD_REAPER=manual in {settings_file()}."
    )


def arm(ledger: Ledger, setting: str) -> None:
    """Set the timer. Holding the ledger keeps this apart from another process's `disarm`."""
    kind, name = choose(setting), _name(ledger)
    if kind == "manual":
        return
    if ledger.fact("timer") != kind:
        disarm(ledger)
    script = _write_script()
    if kind == "cron":
        command = shlex.quote(str(script)).replace("%", r"\%")
        _replace_cron_line(name, f"* * * * * /bin/sh {command} # {name}")
    else:
        _start_units(name, script)
    ledger.set_fact("timer", kind)


def disarm(ledger: Ledger) -> None:
    kind, name = ledger.fact("timer"), _name(ledger)
    if kind == "cron":
        _replace_cron_line(name, None)
    elif kind == "systemd":
        _run("systemctl", "--user", "disable", "--now", f"{name}.timer", check=False)
        for suffix in ("timer", "service"):
            _unit(f"{name}.{suffix}").unlink(missing_ok=True)
    ledger.set_fact("timer", "")


def _name(ledger: Ledger) -> str:
    return f"qad-reap-{ledger.id}"


def _write_script() -> Path:
    """A timer starts with a bare environment, so the script sets the variables that qad needs."""
    qad = shutil.which("qad", path=sysconfig.get_path("scripts")) or shutil.which("qad")
    if qad is None:
        raise QadError("The timer runs the `qad` command, which is not installed.")
    kept = "PATH", "HTTPS_PROXY", "NO_PROXY", "REQUESTS_CA_BUNDLE", "XDG_CONFIG_HOME"
    variables = {name: value for name, value in os.environ.items() if name.upper() in kept}
    variables["QAD_HOME"] = str(Settings().home)
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    script, log = state_folder() / "reap.sh", state_folder() / "reap.log"
    to_log = f">> {shlex.quote(str(log))}"
    lines.append(f"true {to_log} && exec {to_log} 2>&1  # Without a log, it must still reap.")
    lines.append(f"exec {shlex.quote(qad)} vm reap --quiet")
    write_private(script, "\n".join(lines) + "\n")
    return script


def _systemd_runs() -> bool:
    probe = "systemctl", "--user", "show-environment"
    return shutil.which("systemctl") is not None and _run(*probe, check=False).returncode == 0


def _cron_runs() -> bool:
    names = {process.info["name"] for process in psutil.process_iter(["name"])}
    return sys.platform == "darwin" or bool(names & {"cron", "crond"})  # launchd starts it.


def _replace_cron_line(name: str, line: str | None) -> None:
    listed = _run("crontab", "-l", check=False)
    absent = any(text in listed.stderr.lower() for text in ("no crontab", "no such file"))
    if listed.returncode and not absent:  # Writing now would wipe out the user's own entries.
        raise QadError(f"Cannot read the crontab: {listed.stderr.strip()}")
    lines = [old for old in listed.stdout.splitlines() if not old.endswith(f"# {name}")]
    _run("crontab", "-", stdin="".join(f"{each}\n" for each in lines + ([line] if line else [])))


def _start_units(name: str, script: Path) -> None:
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"}
    argument = str(script).translate(str.maketrans(escapes))
    heading = "[Unit]\nDescription=Delete qad's machines at the end of their lease\n"
    write_private(
        _unit(f"{name}.service"),
        f'{heading}[Service]\nType=oneshot\nExecStart=/bin/sh "{argument}"\n',
    )
    write_private(
        _unit(f"{name}.timer"),
        f"{heading}[Timer]\nOnCalendar=minutely\nAccuracySec=1s\n"
        "[Install]\nWantedBy=timers.target\n",
    )
    _run("systemctl", "--user", "daemon-reload")
    _run("systemctl", "--user", "enable", "--now", f"{name}.timer")


def _unit(file_name: str) -> Path:
    return user_config_path("systemd") / "user" / file_name


def _run(*command: str, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=30,
            env=os.environ | {"LC_ALL": "C"},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise QadError(f"Cannot change the reaper's timer: {error}") from error
    if check and done.returncode:
        raise QadError(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")
    return done
