"""Fixtures for all tests of machines. The provider is always the fake, and the timer is too."""

import json
import os
import resource
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from uuid import uuid4

import psutil
import pytest

from qad_infra import approvals, hyperstack, keys, leases, passphrase
from qad_infra.ledger import transaction
from qad_infra.remote.setup import bring_up
from qad_infra.settings import MachineSettings, settings_file
from tests.infra.provider import KEY, Provider
from tests.infra.sshd import SSHD, Sshd
from tests.infra.vm import Vm

PASSPHRASE = "correct-horse-41d7"

CRONTAB = """#!/bin/sh
table="$(dirname "$0")/table"
if [ "$1" = - ]; then cat > "$table"
elif [ -e "$table" ]; then cat "$table"
else echo "no crontab for you" >&2; exit 1
fi
"""


def configure(**settings):
    """Add settings to the file, which `qad up` and its flow runs read too."""
    with settings_file().open("a") as stream:
        for name, value in settings.items():
            text = json.dumps(value) if isinstance(value, dict) else str(value)
            print(f"QAD_{name.upper()}={json.dumps(text)}", file=stream)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def ask(flavor="n3-A100x1", hours=1, **options):
    return approvals.ask_provision(
        str(uuid4()), approvals.check_provision(flavor, hours), **options
    )


def approved(*arguments, **options):
    """Return an approved request, without paying for the hash."""
    return approvals.update(ask(*arguments, **options).id, state="approved")


def rent(*arguments, **options):
    return leases.carry_out(approved(*arguments, **options).id).machine


def boot(*arguments, **options):
    """Rent a machine and set it up, as the flow does."""
    return bring_up(rent(*arguments, **options)).name


def age(name, **span):
    """Let time pass for a lease."""
    with transaction() as ledger:
        lease = ledger.lease(name)
        ledger.save_lease(lease, started_at=lease.started_at - timedelta(**span))


@contextmanager
def full_disk():
    """No file can take another byte, in this process or in those that it starts."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def use_provider(provider, vm=None):
    configure(hyperstack_url=provider.url, hyperstack_api_key=KEY, spend_cap=10, reaper="manual")
    if vm:
        vm.reset()  # Only a `Vm` has this. A plain sshd would let a set-up change this computer.
        configure(vm_ssh_port=vm.port, vm_user=vm.user, vm_python="python-with-a-card")
        provider.on_key = vm.authorise
    set_passphrase()


def set_passphrase():
    with transaction() as ledger:
        ledger.set_fact("passphrase", _hashed_passphrase())


@cache
def _hashed_passphrase():
    """The hash is slow on purpose, so the tests share one."""
    return passphrase._hash(PASSPHRASE, "salt")


@pytest.fixture(autouse=True, scope="session")
def _no_real_account():
    """A developer's own key, hosts and cap must not reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in MachineSettings.model_fields.keys() - {"home"}:
            patch.delenv(f"QAD_{name.upper()}", raising=False)
        yield


@pytest.fixture
def provider(qad_home, monkeypatch):
    monkeypatch.setattr(hyperstack, "RETRY_SECONDS", (0,) * 6)
    monkeypatch.setattr(leases, "POLL_SECONDS", (0,) * 10)
    with Provider() as fake:
        use_provider(fake)
        yield fake


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    if not SSHD.exists():
        pytest.skip("needs OpenSSH's server, /usr/sbin/sshd")
    with Sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture(scope="session")
def vm(tmp_path_factory):
    if not SSHD.exists() or os.geteuid() != 0:
        pytest.skip("needs OpenSSH's server, and root for a private copy of this computer's files")
    with Vm(tmp_path_factory.mktemp("vm")) as machine:
        yield machine


@pytest.fixture
def lab(qad_home, sshd):
    """The user's own host, named lab."""
    sshd.authorise(keys.public_key())
    configure(hosts={"lab": sshd.host(allow_commands=True)})
    return "lab"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Return the function that puts a script ahead of the system's command of that name."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))

    def add(name, script):
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
        return folder

    add("systemctl", "#!/bin/sh\nexit 1\n")
    add("crontab", CRONTAB)
    return add
