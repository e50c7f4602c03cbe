"""Take a rented machine from its boot to where it accepts jobs, or else delete it.

The image's own account can become root, and only this module uses it. Every step can be repeated.
"""

import json
import shlex
import time
from collections.abc import Callable
from importlib.resources import files

from qad_core.base.errors import QadError
from qad_infra import keys, lease_keys, leases, machines
from qad_infra.hyperstack import ProviderError
from qad_infra.records import Lease, now
from qad_infra.remote.drivers import read_driver
from qad_infra.settings import load_settings
from qad_infra.ssh import Connection, Unreachable

APT_SECONDS = 900
APT_PAUSE_SECONDS = 5

_FOLDER = "/etc/qad"  # Only root can enter it.
_DELETER = f"/usr/bin/python3 -I {_FOLDER}/self_delete.py {_FOLDER}/lease.json"

# The account is in no group: `docker` and `lxd` lead to root as surely as `sudo` does.
_ADD_ACCOUNT = """
user=$1 key=$2 folder=$3
id "$user" >/dev/null 2>&1 || useradd --create-home --shell /bin/bash --password '*' "$user"
install -d -m 755 "/home/$user/.ssh"
printf '%s\\n' "$key" > "/home/$user/.ssh/new_keys"
chmod 644 "/home/$user/.ssh/new_keys"
mv "/home/$user/.ssh/new_keys" "/home/$user/.ssh/authorized_keys"
case $folder in /*) [ -e "$folder" ] || install -d -m 700 -o "$user" "$folder" ;; esac
"""

_IS_UNPRIVILEGED = """
if [ "$(id -u)" = 0 ] || [ "$(id -G)" != "$(id -g)" ] || sudo -n true 2>/dev/null; then
  echo "This image lets the account for jobs become root: $(id)" >&2; exit 1
fi
"""

_UNIT = f"""[Unit]
Description=Delete this machine at the end of its lease
[Service]
ExecStart={_DELETER}
Restart=on-failure
RestartSec=10
OOMScoreAdjust=-1000
[Install]
WantedBy=multi-user.target
"""

_START_DELETER = f"""
install -d -m 700 {_FOLDER}
printf '%s' "$1" > {_FOLDER}/self_delete.py
printf '%s' "$2" > /etc/systemd/system/qad-self-delete.service
{_DELETER} --store
systemctl daemon-reload
systemctl enable qad-self-delete.service
systemctl restart qad-self-delete.service
"""

# Ubuntu's Python comes without venv, and Triton compiles C code that includes Python.h.
_INSTALL_PACKAGES = """
cloud-init status --wait >/dev/null 2>&1 || true
export LC_ALL=C DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
apt-get -qq -o Acquire::Retries=3 update
apt-get -qq -o Acquire::Retries=3 install -y python3-venv python3-dev build-essential >/dev/null
"""


def bring_up(name: str, say: Callable[[str], None] = lambda _step: None) -> Lease:
    """Wait for a machine to boot, and set it up. One that fails at either is deleted."""
    deadline, pause = time.monotonic() + machines.BOOT_SECONDS, 0.05
    while True:
        try:
            lease, instance = leases.refresh(name)
            if lease.setup != "pending" or lease.state == "closed":
                return lease
            if lease.state == "deleting":
                return leases.delete(name, lease.note)
            if instance and instance.has_booted:
                _set_up(lease, say)
                return leases.mark_set_up(name)
            trouble = f"The provider says {instance.status!r}." if instance else lease.note
        except (ProviderError, Unreachable) as error:
            trouble = str(error)
        except QadError as error:
            return leases.delete_if_unused(name, f"Its set-up failed. {error}")
        if time.monotonic() > deadline:
            late = f"It was not ready after {machines.BOOT_SECONDS / 60:.0f} minutes. {trouble}"
            return leases.delete_if_unused(name, late)
        time.sleep(pause := min(5, 1.5 * pause))


def _set_up(lease: Lease, say: Callable[[str], None]) -> None:
    with machines.connection(lease.name, lease, as_admin=True) as admin:
        say(f"Setting up {lease.name} at {lease.address}")
        account = machines.JOB_USER, keys.public_key(), load_settings().vm_folder
        admin.check(_as_root(_ADD_ACCOUNT, *account), 120, "Adding the account for jobs")
        try:
            with machines.connection(lease.name, lease) as link:
                link.check(_IS_UNPRIVILEGED, 60, "Checking the account for jobs")
                if lease.quote.gpus:
                    say(f"It has NVIDIA driver {read_driver(link, required=True)}")
        except Unreachable as error:
            if not admin.transport.is_active():
                raise
            raise QadError(f"The account for jobs cannot log in. {error}") from error
        _start_self_deletion(admin, lease)
        _install_packages(admin)


def _start_self_deletion(admin: Connection, lease: Lease) -> None:
    """The key goes through standard input, since any account can read a command's arguments."""
    provider = lease_keys.provider_of(lease.name)
    assert lease.instance_id is not None
    facts = {
        "url": provider.url_of(lease.instance_id),
        "headers": provider.headers,
        "seconds_left": (lease.ends_at - now()).total_seconds(),
    }
    program = files("qad_infra.remote").joinpath("self_delete.py").read_text("utf-8")
    result = admin.run(_as_root(_START_DELETER, program, _UNIT), 600, stdin=json.dumps(facts))
    if result.exit_code != 0:
        raise admin.failure("Starting the self-deletion", result)


def _install_packages(admin: Connection) -> None:
    """Ubuntu updates itself at first boot. apt has no option to wait for all of its locks."""
    deadline = time.monotonic() + APT_SECONDS
    while (result := admin.run(_as_root(_INSTALL_PACKAGES), APT_SECONDS)).exit_code != 0:
        if "Could not get lock" not in result.stderr or time.monotonic() > deadline:
            raise admin.failure("Installing Python's headers and a C compiler", result)
        time.sleep(APT_PAUSE_SECONDS)


def _as_root(script: str, *arguments: str) -> str:
    return shlex.join(["sudo", "-n", "sh", "-ec", script, "sh", *arguments])
