"""Settings from `QAD_*` environment variables."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from qad_core.base.errors import QadError


class Settings(BaseSettings):
    """The environment as it is when `Settings()` is called; nothing is read at import."""

    model_config = SettingsConfigDict(env_prefix="QAD_", env_ignore_empty=True, frozen=True)

    home: Path = Field(
        default_factory=lambda: user_data_path("qad", appauthor=False),
        description="The folder of per-user state, such as downloads and parsed data.",
    )

    database_url: SecretStr | None = Field(
        default=None, description="A PostgreSQL database for `qad up`, in place of SQLite."
    )

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    def private_folder(self, name: str) -> Path:
        """Return a folder in QAD_HOME that only this user can enter. All state goes in one.

        QAD_HOME itself may be a folder with other uses, so its own permissions are left alone.
        """
        folder = self.home / name
        with suppress(OSError):  # Reading needs no folder, and whoever writes reports the cause.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            if folder.is_dir() and folder.stat().st_mode & 0o077:
                folder.chmod(0o700)
        except OSError as error:
            if os.access(folder, os.W_OK):
                raise QadError(
                    f"Cannot keep other users out of {folder}: {error.strerror}. Set QAD_HOME to "
                    "a folder of your own."
                ) from error
        return folder
