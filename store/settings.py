"""Settings, from FEWLABEL_* environment variables."""

import os
import secrets
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from core.errors import Failure
from fewlabel.connection import DEFAULT_HOME, TOKEN_PATTERN, stored_token

_Directory = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


def s3_endpoint() -> str:
    return os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL") or os.getenv("AWS_ENDPOINT", "")


def _under_home(name: str, scheme: str = "") -> Any:
    return Field(default_factory=lambda settings: f"{scheme}{settings['home'] / name}")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FEWLABEL_", env_ignore_empty=True)

    home: _Directory = DEFAULT_HOME
    token: str | None = Field(None, repr=False, pattern=TOKEN_PATTERN)
    database_url: str = _under_home("fewlabel.db", "sqlite:///")
    broker_url: str = "memory://"
    storage_url: str = _under_home("storage")
    datasets: _Directory = _under_home("datasets")
    cache_gb: float = Field(20, ge=0)
    """The most that this machine keeps of the files in S3."""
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

    @field_validator("broker_url")
    @classmethod
    def _known_broker(cls, url: str) -> str:
        if url.partition("://")[0] not in ("memory", "redis", "rediss", "redis+socket"):
            raise ValueError("must start with redis://, rediss:// or memory://")
        return url

    @field_validator("storage_url")
    @classmethod
    def _known_storage(cls, url: str) -> str:
        if url.startswith("s3://") and url.removeprefix("s3://").partition("/")[0]:
            if (endpoint := s3_endpoint()) and not endpoint.startswith(("http://", "https://")):
                raise ValueError("is in S3, so AWS_ENDPOINT_URL must start with http:// or https://")
            return url.rstrip("/")
        directory = url.removeprefix("file://")
        if "://" in directory:
            raise ValueError("must be s3://BUCKET/PREFIX, or a directory that the API and all workers share")
        return str(Path(directory).expanduser().resolve())

    @property
    def token_file(self) -> Path:
        return self.home / "token"

    def make_home_private(self) -> None:
        """Also one that was there before. In a directory that is not ours alone, as /tmp, only our part of it."""
        with suppress(OSError):  # A worker may need none, and whatever does need it will say what is wrong.
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            status, private = self.home.stat(), [self.home]
            if status.st_uid != os.geteuid() or status.st_mode & stat.S_ISVTX:
                os.umask(0o077)
                private = [path for name in ("fewlabel.db*", "storage", "cache") for path in self.home.glob(name)]
            for path in private:
                path.chmod(path.stat().st_mode & 0o7700)

    def ensure_token(self) -> str:
        """The administrator's token: the setting, else the one that the first start stored."""
        if token := self.token or stored_token(self.home):
            return token
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Of several servers that start at once, the first one's token counts. The draft has mode 0600.
        with tempfile.NamedTemporaryFile("w", dir=self.home) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(32), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, self.token_file)
        if token := stored_token(self.home):
            return token
        raise Failure(f"{self.token_file} is empty. Delete it, and the next start makes a new token.")
