"""Who a token, a browser's cookie or a printed link stands for."""

import hmac
import secrets
import time
from dataclasses import dataclass, field

from fastapi.concurrency import run_in_threadpool

from store import tokens
from store.access import ADMINISTRATOR
from store.database import Database

SIGN_IN_SECONDS = 7 * 86_400
TICKET_SECONDS = 15 * 60


@dataclass(frozen=True)
class Credentials:
    database: Database
    admin_token: str = field(repr=False)
    _tickets: dict[str, float] = field(default_factory=dict, repr=False)
    """When each expires. They are kept in memory, so that none outlives the server that printed it."""

    def ticket(self) -> str:
        """For a link that signs the administrator in, once."""
        self._tickets[self._digest(ticket := secrets.token_urlsafe(32))] = time.time() + TICKET_SECONDS
        return ticket

    async def token_holder(self, token: str) -> str | None:
        if self._is_admin_token(token):
            return ADMINISTRATOR

        def look_up() -> str | None:
            with self.database.read() as session:
                return tokens.holder(session, token)

        return await run_in_threadpool(look_up) if token else None

    def cookie_holder(self, cookie: str) -> str | None:
        with self.database.read() as session:
            return tokens.signed_in(session, self._digest(cookie))

    def sign_in(self, secret: str) -> str | None:
        """A new cookie for a token or a ticket. None if it is neither."""
        is_admin = self._is_admin_token(secret) or self._tickets.pop(self._digest(secret), 0) > time.time()
        with self.database.write() as session:
            if not (name := ADMINISTRATOR if is_admin else tokens.holder(session, secret)):
                return None
            tokens.sign_in(session, name, self._digest(cookie := secrets.token_urlsafe(32)), SIGN_IN_SECONDS)
        return cookie

    def sign_out(self, cookie: str, everywhere_as: str | None = None) -> None:
        """End this cookie's sign-in, and all those of the name `everywhere_as`."""
        with self.database.write() as session:
            tokens.sign_out(session, self._digest(cookie), everywhere_as)

    def _is_admin_token(self, token: str) -> bool:
        return hmac.compare_digest(token.encode(), self.admin_token.encode())

    def _digest(self, secret: str) -> str:
        # Keyed, so that a new administrator's token ends every sign-in.
        return hmac.new(self.admin_token.encode(), secret.encode(), "sha256").hexdigest()
