"""Settings from `QAD_*` environment variables."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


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
