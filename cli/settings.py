"""Settings for a command, with mistakes named by their variable."""

from pydantic import ValidationError

from core.errors import Failure
from store.settings import Settings


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise Failure(f"FEWLABEL_{str(first['loc'][0]).upper()}: {reason}") from None
