"""Settings for money and machines, from `QAD_*` variables or `QAD_HOME/machines.env`."""

from decimal import Decimal
from ipaddress import IPv4Network
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import SettingsConfigDict, SettingsError

from qad_core.base.errors import QadError, unknown_name
from qad_core.base.settings import Settings

Dollars = Annotated[Decimal, Field(ge=0, le=10**9)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")]
Port = Annotated[int, Field(ge=1, le=65535)]


class Price(BaseModel):
    """What a flavour costs, in US dollars an hour."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    base: Dollars = Decimal(0)
    gpus: int = Field(default=1, ge=0)
    gpu_price: Dollars

    @property
    def hourly(self) -> Decimal:
        return self.base + self.gpus * self.gpu_price


class Host(BaseModel):
    """A machine that is reached by SSH."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    address: str
    user: str
    port: Port = 22
    key_file: Path | None = Field(default=None, description="By default, the key that qad made.")
    host_key: str | None = Field(default=None, description="By default, the first key seen.")
    allow_commands: bool = Field(default=False, description="Whether `ssh_run` may be used.")
    python: str | None = Field(default=None, description="One that has qad's dependencies.")
    folder: str = Field(default=".qad-remote", description="Where qad keeps its files there.")


class MachineSettings(Settings):
    model_config = SettingsConfigDict(extra="forbid", hide_input_in_errors=True)

    spend_cap: Dollars = Field(default=Decimal(0), description="For all that the ledger holds.")
    prices: dict[str, Price] = Field(default_factory=dict)
    hosts: dict[Name, Host] = Field(default_factory=dict)
    approval_minutes: float = Field(default=60, gt=0, le=7 * 24 * 60)
    reaper: Literal["auto", "cron", "systemd", "manual"] = "auto"

    hyperstack_api_key: SecretStr | None = None
    hyperstack_url: str = "https://infrahub-api.nexgencloud.com/v1"
    hyperstack_timeout: float = Field(default=60, gt=0, le=120, description="Seconds for a reply.")
    vm_region: Name = "CANADA-1"
    vm_image: str | None = Field(default=None, description="By default, chosen for the flavour.")
    vm_user: str = Field(default="ubuntu", description="The image's account, which may use sudo.")
    vm_ssh_port: Port = 22
    vm_ssh_from: IPv4Network = IPv4Network("0.0.0.0/0")
    vm_python: str | None = None
    vm_folder: str = ".qad-remote"

    device_seconds_cap: float = Field(default=0, ge=0, le=10**9, description="As `spend_cap`.")
    ibm_token: SecretStr | None = None
    ibm_instance: str | None = Field(default=None, description="Its name or CRN.")

    @field_validator("hyperstack_api_key", "ibm_token")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("It holds a character that no API key has")
        return SecretStr(text) if text else None

    @field_validator("hyperstack_url")
    @classmethod
    def _encrypted(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme != "https" and parts.hostname not in ("127.0.0.1", "localhost", "::1"):
            raise ValueError("The API key travels with each request, so it must start with https")
        return url.rstrip("/")


def settings_file() -> Path:
    return Settings().home / "machines.env"


def load_settings() -> MachineSettings:
    """Read the settings as they are now. A variable wins over the file."""
    try:
        return MachineSettings(_env_file=settings_file())  # type: ignore[call-arg]
    except ValidationError as error:
        problems = (_explain(problem["loc"], problem["msg"]) for problem in error.errors())
        raise QadError(" ".join(problems)) from None
    except SettingsError as error:
        raise QadError(f"QAD_PRICES and QAD_HOSTS must be JSON: {error}.") from None


def _explain(where: tuple[int | str, ...], message: str) -> str:
    name = str(where[0]).upper().removeprefix("QAD_")
    if name.lower() not in MachineSettings.model_fields:
        known = (f"QAD_{field.upper()}" for field in MachineSettings.model_fields)
        return f"In {settings_file()}: {unknown_name('setting', str(where[0]).upper(), known)}"
    return f"{'.'.join([f'QAD_{name}', *map(str, where[1:])])}: {message}."


def state_folder(*parts: str) -> Path:
    """Return a folder for the ledger and keys, which only this user can enter."""
    folder = Settings().private_folder("machines").joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise QadError(f"Cannot use {folder}: {error.strerror}. QAD_HOME sets it.") from error
    return folder
