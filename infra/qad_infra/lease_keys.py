"""The provider's key for each open lease.

It is kept beside the ledger because a timer has none of the user's variables, and because under
another account's key the machine would seem to be gone.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import SecretStr

from qad_core.base.files import write_private
from qad_infra.hyperstack import Hyperstack, ProviderError
from qad_infra.settings import load_settings, state_folder

T = TypeVar("T")


def keep(name: str, provider: Hyperstack) -> None:
    account = {"url": provider.url, "key": provider.key.get_secret_value()}
    write_private(_file(name), json.dumps(account | {"timeout": provider.timeout}))


def forget(name: str) -> None:
    _file(name).unlink(missing_ok=True)


def provider_of(name: str) -> Hyperstack:
    try:
        account = json.loads(_file(name).read_bytes())
    except FileNotFoundError:
        return Hyperstack.from_settings(load_settings())
    return Hyperstack(account["url"], SecretStr(account["key"]), account["timeout"])


def with_provider(name: str, call: Callable[[Hyperstack], T]) -> T:
    """Call the provider with a lease's key or, if the user has replaced that, with the new one."""
    kept = provider_of(name)
    try:
        return call(kept)
    except ProviderError as error:
        if error.status != 401:
            raise
        settings = load_settings()
        if settings.hyperstack_api_key in (None, kept.key) or settings.hyperstack_url != kept.url:
            raise
    renewed = Hyperstack.from_settings(settings)
    result = call(renewed)
    with suppress(OSError):  # A full disk must not stop a deletion.
        keep(name, renewed)
    return result


def _file(name: str) -> Path:
    return state_folder("accounts") / f"{name}.json"
