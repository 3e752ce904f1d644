"""Named tokens. Only their hashes are stored, and a name owns what its token made."""

import hashlib
import re
import secrets
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from core.errors import Failure
from core.specs.base import ID_PATTERN
from store.lookup import Conflict, find
from store.tables import Token

ADMINISTRATOR = "admin"


class Forbidden(Failure):
    code = "forbidden"


def _digest(token: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()


def create(session: Session, name: str) -> str:
    """The new token. It cannot be shown again."""
    if not re.fullmatch(ID_PATTERN, name) or name.lower() == ADMINISTRATOR:
        raise Failure(f"A name is 1 to 64 letters, digits, '-' or '_', and not '{ADMINISTRATOR}'.")
    if session.get(Token, name):
        raise Conflict(f"'{name}' has a token. To replace it, revoke it first; the name keeps its jobs and datasets.")
    token = f"fl_{secrets.token_urlsafe(32)}"
    session.add(Token(name=name, digest=_digest(token)))
    return token


def revoke(session: Session, name: str) -> None:
    session.delete(find(session, Token, name, "token named"))


def listed(session: Session) -> Sequence[Token]:
    return session.scalars(select(Token).order_by(Token.name)).all()


def holder(session: Session, token: str) -> str | None:
    return session.scalar(select(Token.name).where(Token.digest == _digest(token)))


def require_owner(caller: str, owner: str, action: str) -> None:
    if caller not in (owner, ADMINISTRATOR):
        raise Forbidden(f"Only its owner '{owner}' or the administrator can {action}, and this token is '{caller}'.")
