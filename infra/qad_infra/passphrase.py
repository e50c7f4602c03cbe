"""The approver's passphrase, of which the ledger holds only a salted scrypt hash."""

import hashlib
import secrets
import unicodedata

from qad_core.base.errors import QadError
from qad_infra.ledger import transaction

MIN_LENGTH = 8


def is_set() -> bool:
    return _stored() is not None


def matches(passphrase: str) -> bool:
    stored = _stored()
    if stored is None:
        return False
    return secrets.compare_digest(stored, _hash(passphrase, stored.partition(":")[0]))


def set_passphrase(new: str, old: str = "") -> None:
    """Set the passphrase. Changing it takes the old one."""
    if is_set() and not matches(old):
        raise QadError("That is not the current passphrase.")
    if len(new) < MIN_LENGTH:
        raise QadError(f"A passphrase has at least {MIN_LENGTH} characters.")
    hashed = _hash(new, secrets.token_hex(16))
    with transaction() as ledger:
        ledger.set_fact("passphrase", hashed)


def _stored() -> str | None:
    with transaction() as ledger:
        return ledger.fact("passphrase")


def _hash(passphrase: str, salt: str) -> str:
    # A terminal and a browser may compose an accented letter differently.
    text = unicodedata.normalize("NFKC", passphrase).encode(errors="replace")
    digest = hashlib.scrypt(text, salt=salt.encode(), n=2**15, r=8, p=3, maxmem=2**26)
    return f"{salt}:{digest.hex()}"
