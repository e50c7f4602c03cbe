"""A rented machine's image, set-up, self-deletion and GPU: the fake provider and a real sshd."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from qad_core.base.errors import QadError
from qad_core.runs.presets import load_spec
from qad_infra import leases, machines, reaper
from qad_infra.records import now
from qad_infra.remote import build, setup
from qad_infra.remote.job import prepare
from qad_infra.remote.runner import Watcher, run_job
from tests.infra.fixtures import age, ask, boot, configure, rent, use_provider
from tests.infra.provider import DELETE, KEY
from tests.infra.test_remote import SMALL


@pytest.fixture
def cloud(provider, vm, monkeypatch):
    monkeypatch.setattr(setup, "APT_PAUSE_SECONDS", 0)
    use_provider(provider, vm)
    return provider


def test_the_image_has_the_newest_driver_that_the_flavour_may_boot(provider):
    def image_of(flavor):
        rent(flavor, "0.1")
        return provider.last_body["image_name"].removeprefix("Ubuntu Server ")

    provider.prices["B200-SXM"] = "1"
    assert image_of("n3-A100x1") == "24.04 LTS R570 CUDA 12.8"
    assert image_of("n3-B200x8") == "24.04 LTS R595 CUDA 13.2"
    assert image_of("n1-cpu-small") == "24.04 LTS (Noble Numbat)"
    provider.images.append({"name": "Ubuntu Server 22.04 LTS R580 CUDA 13.0"})
    assert image_of("n3-A100x1") == "22.04 LTS R580 CUDA 13.0"
    only_first = {"has_image_restrictions": True, "compatible_images": [{"image_id": 0}]}
    provider.flavors[0] = provider.flavors[0] | {"image_restrictions": only_first}
    assert image_of("n3-A100x1") == "22.04 LTS R535 CUDA 12.2"

    provider.images = provider.images[2:3]
    with pytest.raises(QadError, match="no Ubuntu image with NVIDIA driver 525 or newer"):
        ask("n3-A100x2")
    configure(vm_image=provider.images[0]["name"])
    assert image_of("n3-A100x2") == "24.04 LTS (Noble Numbat)"


def test_torch_s_build_follows_the_driver():
    def torch(driver):
        specs = [load_spec("demo", {"baselines": ["autoencoder"]})]
        return [pin for pin in build.requirements(specs, driver) if "torch" in pin]

    assert torch(535) == torch(570) == ["torch==2.10.*"]
    assert torch(580) == torch(None) != torch(570)


def test_commands_can_neither_become_root_nor_read_the_key(cloud, vm):
    configure(vm_folder="/ephemeral/qad")
    assert "It gets your Hyperstack key" in ask().question
    name = boot()
    stored = vm.path("/etc/qad/lease.json")
    assert KEY in stored.read_text() and (stored.stat().st_uid, stored.stat().st_mode & 0o777) == (
        0,
        0o600,
    )
    assert KEY not in json.dumps(cloud.last_body)
    assert machines.run_command(name, "id -Gn; touch /ephemeral/qad/mine", 60).stdout == "qad\n"
    assert vm.path("/ephemeral/qad/mine").exists()
    for command in (
        "cat /etc/qad/lease.json",
        "touch /etc/qad/self_delete.py",
        "touch /etc/systemd/system/qad-self-delete.service",
    ):
        assert "Permission denied" in machines.run_command(name, command, 60).stderr


def test_set_up_waits_for_apt_s_lock_and_installs_the_headers(cloud, vm):
    vm.fake("apt-is-locked")
    assert machines.status(boot()).state == "active"
    *_, refused, update, install = vm.calls()
    assert refused == update and update.endswith("update")
    assert {"python3-dev", "python3-venv", "build-essential"} <= set(install.split())


def test_a_machine_deletes_itself_while_this_computer_sleeps(cloud, vm, until):
    name = rent()
    age(name, minutes=57, seconds=56)
    lease = setup.bring_up(name)
    assert "systemctl enable qad-self-delete.service" in vm.calls()
    unit = vm.path("/etc/systemd/system/qad-self-delete.service").read_text()
    ends_at = json.loads(vm.path("/etc/qad/lease.json").read_text())["ends_at"]
    assert 0 <= ends_at - lease.ends_at.timestamp() < 30
    asked_at = []
    cloud.faults[DELETE] = [lambda _: asked_at.append(now())]  # Its first call gets no reply.
    with machines.connection(name, lease, as_admin=True) as admin, ThreadPoolExecutor() as pool:
        service = pool.submit(admin.run, re.search("ExecStart=(.*)", unit)[1], 60)
        until(lambda: [each["status"] for each in cloud.machines.values()] == ["DELETING"])
        cloud.machines.clear()
    assert asked_at[0] >= lease.ends_at and "Traceback" not in service.result().stderr

    age(name, hours=8)
    (closed,) = reaper.reap().closed
    assert (closed.cost, closed.note) == (lease.quote.total, "Its lease ended.")


@pytest.mark.parametrize(
    ("switch", "text", "cause"),
    [
        ("apt-is-broken", "", "No mirror answers"),
        ("all-may-sudo", "", "lets the account for jobs become root"),
        ("driver", "470.256.02", "has NVIDIA driver 470"),
        ("driver", None, "NVIDIA-SMI has failed"),
    ],
)
def test_a_machine_whose_set_up_fails_is_deleted(cloud, vm, switch, text, cause):
    vm.path("/var/fake/driver").unlink() if text is None else vm.fake(switch, text)
    machine = machines.status(boot())
    assert cloud.names() == [] and "set-up failed" in machine.detail and cause in machine.detail
    assert vm.path("/etc/qad/lease.json").exists() == (switch == "apt-is-broken")


def test_a_machine_that_never_boots_is_deleted(provider, monkeypatch):
    monkeypatch.setattr(machines, "BOOT_SECONDS", 0.2)
    provider.boots_to = "BUILD"
    assert "It was not ready after" in leases.read(boot()).note and provider.names() == []


def test_a_job_that_cannot_use_the_card_fails_with_the_cause(cloud, vm, tmp_path):
    """A machine with a user's files on it is kept."""
    configure(vm_python="python-without-a-card")
    job = prepare(SMALL, None, tmp_path / "home")
    with pytest.raises(
        QadError,
        match=r"(?s)Trying the GPU .*Error: .*(NVIDIA|CUDA|'torch').*qad deletes it",
    ):
        run_job(boot(), job, Watcher())
    machines.run_command(kept := boot(), "true", 60)
    vm.path("/var/fake/driver").unlink()
    with pytest.raises(QadError, match="NVIDIA-SMI has failed"):
        run_job(kept, job, Watcher())
    assert cloud.names() == [kept] and not (tmp_path / "home").exists()
