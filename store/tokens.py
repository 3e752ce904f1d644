"""Named tokens and sign-ins. Only their hashes are stored, and a name owns what its token made."""

import hashlib
import re
import secrets
from collections.abc import Sequence

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from core.errors import Failure
from core.specs.base import ID_PATTERN
from store.access import ADMINISTRATOR, EVERYONE
from store.database import now
from store.lookup import Conflict, find
from store.tables import SignIn, Token


def _digest(token: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()


def create(session: Session, name: str) -> str:
    """The new token. It cannot be shown again."""
    if not re.fullmatch(ID_PATTERN, name) or name.lower() in (ADMINISTRATOR, EVERYONE):
        raise Failure(f"A name is 1 to 64 letters, digits, '-' or '_', and not '{ADMINISTRATOR}' or '{EVERYONE}'.")
    if session.get(Token, name):
        raise Conflict(f"'{name}' has a token. To replace it, revoke it first; the name keeps its jobs and datasets.")
    token = f"fl_{secrets.token_urlsafe(32)}"
    session.add(Token(name=name, digest=_digest(token)))
    return token


def revoke(session: Session, name: str) -> None:
    """Its sign-ins end with it."""
    session.delete(find(session, Token, name, "token named"))


def listed(session: Session) -> Sequence[Token]:
    return session.scalars(select(Token).order_by(Token.name)).all()


def holder(session: Session, token: str) -> str | None:
    return session.scalar(select(Token.name).where(Token.digest == _digest(token)))


def sign_in(session: Session, name: str, digest: str, seconds: float) -> None:
    session.execute(delete(SignIn).where(SignIn.expires_at < now()))
    session.add(SignIn(digest=digest, token_name=None if name == ADMINISTRATOR else name, expires_at=now(seconds)))


def signed_in(session: Session, digest: str) -> str | None:
    row = session.scalar(select(SignIn).where(SignIn.digest == digest, SignIn.expires_at >= now()))
    return (row.token_name or ADMINISTRATOR) if row else None


def sign_out(session: Session, digest: str, everywhere_as: str | None) -> None:
    same_name = func.coalesce(SignIn.token_name, ADMINISTRATOR) == everywhere_as
    session.execute(delete(SignIn).where((SignIn.digest == digest) | same_name))
