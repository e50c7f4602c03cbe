"""A rented machine: a real sshd in a private copy of this computer's files.

The copy is an overlay in a mount namespace of its own, so the accounts and files that a set-up
makes there go to memory, and end with the sshd. Programs that would reach outside it are fakes.
"""

import shlex
import sys
from pathlib import Path

import qad_core
from tests.infra.sshd import Sshd

_LOG = 'echo "${0##*/} $*" >> /var/fake/calls'

# Files in /var/fake switch faults on.
FAKES = {
    # Several leases share this machine, and useradd does not wait for its lock.
    "sudo": '[ "$(id -u)" = 0 ] || [ -e /var/fake/all-may-sudo ] || exit 1\n'
    'shift; [ "$1" = true ] || exec flock /var/fake "$@"',
    "systemctl": _LOG,
    "cloud-init": "",
    "apt-get": f"""{_LOG}
if rm /var/fake/apt-is-locked 2>/dev/null; then echo "E: Could not get lock" >&2; exit 100; fi
if [ -e /var/fake/apt-is-broken ]; then echo "E: No mirror answers" >&2; exit 100; fi""",
    "nvidia-smi": 'cat /var/fake/driver 2>/dev/null || { echo "NVIDIA-SMI has failed"; exit 9; }',
    "python-without-a-card": f'CUDA_VISIBLE_DEVICES= exec {shlex.quote(sys.executable)} "$@"',
    # The checkout's kernels are compiled already, unlike those of the source that is sent.
    "python-with-a-card": f"""
[ "$2" != qad_infra.remote.card ] || exec echo "A fake card"
[ ! -e /var/fake/jobs-fail ] || exit 1
PYTHONPATH= exec {shlex.quote(sys.executable)} "$@" """,
}

_ENTER_A_COPY = """
folder=$1 root=$1/root; shift
mount -t tmpfs tmpfs "$folder/layers"
mkdir "$folder/layers/upper" "$folder/layers/work"
layers="lowerdir=/,upperdir=$folder/layers/upper,workdir=$folder/layers/work"
mount -t overlay overlay -o "$layers" "$root"
mount --rbind /dev "$root/dev"
mount --rbind /proc "$root/proc"
mkdir -p "$root/run/sshd" "$root$folder" "$root/var/fake" "$root/etc/systemd/system"
mount --bind "$folder" "$root$folder"
cp "$folder"/fakes/* "$root/usr/local/bin"
exec chroot "$root" "$@"
"""


class Vm(Sshd):
    def __init__(self, folder):
        super().__init__(folder)
        config = (folder / "sshd_config").read_text().replace(f"SetEnv HOME={folder}\n", "")
        own_keys = config.replace(f"{folder}/authorized_keys", ".ssh/authorized_keys")
        admin = (
            f"Match User root\nAuthorizedKeysFile {folder}/authorized_keys\nSetEnv HOME={folder}\n"
        )
        (folder / "sshd_config").write_text(own_keys + admin)
        for name in ("layers", "root", "fakes"):
            (folder / name).mkdir()
        for name, script in FAKES.items():
            (folder / "fakes" / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / "fakes" / name).chmod(0o755)
        self.prefix = ["unshare", "--mount", "--propagation", "private"]
        self.prefix += ["sh", "-ec", _ENTER_A_COPY, "sh", folder]

    def __enter__(self):
        super().__enter__()
        assert self.path("/").stat().st_dev != Path("/").stat().st_dev
        # In the copy, any account may use this Python and the checkout's compiled kernels.
        # A link would be followed out of the copy, so each path is resolved here.
        needed = [Path(path).resolve() for path in (qad_core.__file__, sys.executable, sys.prefix)]
        core = needed[0].parent
        for parent in {parent for path in needed for parent in path.parents}:
            self.path(parent).chmod(self.path(parent).stat().st_mode | 0o001)
        for compiled in self.path(core).rglob("__pycache__"):
            compiled.chmod(0o777)
        return self

    def path(self, inside):
        return Path(f"/proc/{self._process.pid}/root{inside}")

    def reset(self):
        for switch in self.path("/var/fake").iterdir():
            switch.unlink()
        self.fake("driver", "570.195.03\n")
        self.path("/etc/qad/lease.json").unlink(missing_ok=True)

    def fake(self, name, text=""):
        self.path(f"/var/fake/{name}").write_text(text)

    def calls(self):
        return self.path("/var/fake/calls").read_text().splitlines()
