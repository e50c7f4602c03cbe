"""A real OpenSSH server on loopback, with its own configuration and keys."""

import getpass
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.processes import free_port

SSHD = Path("/usr/sbin/sshd")


class Sshd:
    prefix = ()  # of the command

    def __init__(self, folder):
        self.folder, self.user, self.port = folder, getpass.getuser(), free_port()
        (folder / "authorized_keys").touch()
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\n"
            f"HostKey {folder}/host_key\n"
            f"AuthorizedKeysFile {folder}/authorized_keys\n"
            f"SetEnv HOME={folder}\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            "Subsystem sftp internal-sftp\n"
        )

    def __enter__(self):
        """Start with a new host key."""
        for old in self.folder.glob("host_key*"):
            old.unlink()
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "host_key"]
        subprocess.run(keygen, check=True)
        if os.geteuid() == 0:  # The package leaves this folder to its service.
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        log = self.folder / "sshd.log"
        log.write_text("")
        options = "-D", "-f", self.folder / "sshd_config", "-E", log
        self._process = subprocess.Popen([*self.prefix, SSHD, *options])
        while "Server listening" not in log.read_text():
            assert self._process.poll() is None, log.read_text()
            time.sleep(0.01)
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def authorise(self, public_key):
        with (self.folder / "authorized_keys").open("a") as keys:
            print(public_key, file=keys)

    def host(self, **changes):
        """Return an entry of QAD_HOSTS."""
        # Servers side by side share qad's folder, so that the kernels are compiled there once.
        there = {"python": sys.executable, "folder": str(self.folder.parent / "qad's folder")}
        return {"address": "127.0.0.1", "port": self.port, "user": self.user} | there | changes
