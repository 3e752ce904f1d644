"""`Idempotency-Key`: a request that is sent again makes no second job or dataset."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from core.plan import Json
from store.database import Database
from store.lookup import Conflict
from store.tables import DatasetRow, Job


def digest(request: Json) -> str:
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Submission:
    """Columns of the row that a request makes."""

    owner: str
    idempotency_key: str | None
    request_hash: str

    def once(self, database: Database, table: type[Job | DatasetRow], create: Callable[[], str]) -> str:
        """The id of the row that this owner's key made before, or else of the one that `create` writes."""
        if id := self._earlier(database, table):
            return id
        try:
            return create()
        except IntegrityError:
            # Another request with this key committed first.
            if id := self._earlier(database, table):
                return id
            raise

    def _earlier(self, database: Database, table: type[Job | DatasetRow]) -> str | None:
        if not self.idempotency_key:
            return None
        same_key = select(table.id, table.request_hash).filter_by(
            owner=self.owner, idempotency_key=self.idempotency_key
        )
        with database.read() as session:
            row = session.execute(same_key).first()
        if row and row.request_hash != self.request_hash:
            raise Conflict(f"This Idempotency-Key made '{row.id}' from another spec or file. Use a new key.")
        return row.id if row else None
