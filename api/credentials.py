"""Who a token or a ticket stands for.

A ticket is what a sign-in link and a browser's cookie hold in place of the token: a name and an expiry, signed. It
ends within a week, or when the token behind it is revoked.
"""

import hmac
import re
import time
from dataclasses import dataclass, field

from fastapi.concurrency import run_in_threadpool

from store import tokens
from store.database import Database
from store.tables import Token
from store.tokens import ADMINISTRATOR

TICKET_SECONDS = 7 * 86_400
_TICKET = re.compile(r"([\w-]{1,64})\.(\d{1,12})\.[0-9a-f]{64}", re.ASCII)


@dataclass(frozen=True)
class Credentials:
    database: Database
    admin_token: str = field(repr=False)

    async def token_holder(self, token: str) -> str | None:
        if hmac.compare_digest(token.encode(), self.admin_token.encode()):
            return ADMINISTRATOR

        def look_up() -> str | None:
            with self.database.read() as session:
                return tokens.holder(session, token)

        return await run_in_threadpool(look_up) if token else None

    async def ticket_holder(self, ticket: str) -> str | None:
        if not (parts := _TICKET.fullmatch(ticket)) or int(parts[2]) < time.time():
            return None
        genuine = await run_in_threadpool(self.ticket, parts[1], int(parts[2]))
        return parts[1] if genuine and hmac.compare_digest(ticket, genuine) else None

    def ticket(self, name: str = ADMINISTRATOR, expiry: int | None = None) -> str | None:
        """None for a name that has no token."""
        key = self.admin_token
        if name != ADMINISTRATOR:
            with self.database.read() as session:
                if not (token := session.get(Token, name)):
                    return None
            key += token.digest
        claim = f"{name}.{expiry or int(time.time()) + TICKET_SECONDS}"
        return f"{claim}.{hmac.new(key.encode(), claim.encode(), 'sha256').hexdigest()}"
