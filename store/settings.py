"""Settings, from FEWLABEL_* environment variables."""

import os
import secrets
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

_Directory = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


def _under_home(name: str, scheme: str = "") -> Any:
    return Field(default_factory=lambda settings: f"{scheme}{settings['home'] / name}")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FEWLABEL_", env_ignore_empty=True)

    home: _Directory = Path("~/.fewlabel")
    token: str | None = Field(None, repr=False, pattern=r"^[!-~]+$")
    url: str = "http://127.0.0.1:8000"
    """Where the command line finds the API."""
    database_url: str = _under_home("fewlabel.db", "sqlite:///")
    broker_url: str = "memory://"
    storage_url: str = _under_home("storage")
    datasets: _Directory = _under_home("datasets")
    lease_seconds: float = Field(30, ge=1)
    stall_seconds: float = Field(1800, gt=0)
    """A trainer that reports nothing for this long is killed."""
    checkpoint_seconds: float = Field(10, ge=0)

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str) -> str:
        scheme, _, rest = url.partition("://")
        if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
            return f"postgresql+psycopg://{rest}"
        if scheme != "sqlite":
            raise ValueError("must start with postgresql:// or sqlite:///")
        return url

    @field_validator("storage_url")
    @classmethod
    def _local_directory(cls, url: str) -> str:
        directory = url.removeprefix("file://")
        if "://" in directory:
            raise ValueError("must be a directory that the API and all workers share")
        return str(Path(directory).expanduser().resolve())

    @property
    def token_file(self) -> Path:
        return self.home / "token"

    def find_token(self) -> str | None:
        """The administrator's token: the setting, else the one that the first start stored."""
        if self.token is None and self.token_file.exists():
            return self.token_file.read_text().strip() or None
        return self.token

    def ensure_token(self) -> str:
        if token := self.find_token():
            return token
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        token = secrets.token_urlsafe(32)
        with open(self.token_file, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(token + "\n")
        return token
