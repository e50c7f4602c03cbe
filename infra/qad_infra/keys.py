"""The SSH key that qad makes for itself, and the host key pinned for each machine."""

import hashlib
from pathlib import Path

from qad_core.base.errors import QadError
from qad_core.base.files import write_private
from qad_infra.ledger import transaction
from qad_infra.settings import state_folder


def private_key_file() -> Path:
    from cryptography.hazmat.primitives import serialization as formats
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    path = state_folder() / "id_ed25519"
    with transaction():  # Two processes must not each make a key.
        if not path.exists():
            key = Ed25519PrivateKey.generate()
            public = key.public_key().public_bytes(
                formats.Encoding.OpenSSH, formats.PublicFormat.OpenSSH
            )
            private = key.private_bytes(
                formats.Encoding.PEM, formats.PrivateFormat.OpenSSH, formats.NoEncryption()
            )
            write_private(path.with_suffix(".pub"), f"{public.decode()} qad\n")
            write_private(path, private.decode())
    return path


def public_key() -> str:
    """Return the line for a host's `authorized_keys`."""
    return private_key_file().with_suffix(".pub").read_text().strip()


def key_id() -> str:
    return hashlib.sha256(public_key().encode()).hexdigest()[:12]


def pin_file(machine: str) -> Path:
    return state_folder("host-keys") / f"{machine}.pub"


def pinned_key(machine: str, configured: str | None) -> list[str] | None:
    """Return the type and the base64 text of the key that a machine must show, if one is known."""
    path = pin_file(machine)
    text = configured or (path.read_text() if path.exists() else None)
    return None if text is None else text.split()[:2]


def check_host_key(machine: str, shown: list[str], configured: str | None) -> None:
    """Pin the first key that a machine shows, and refuse any other from then on."""
    with transaction():
        expected = pinned_key(machine, configured)
        if expected is None:
            write_private(pin_file(machine), " ".join(shown) + "\n")
        elif expected != shown:
            mend = "correct its host_key" if configured else f"delete {pin_file(machine)}"
            raise QadError(
                f"The host key of {machine} has changed, so nothing was sent. Someone else may be "
                f"answering at its address. If the machine was reinstalled, the user can {mend}."
            )
