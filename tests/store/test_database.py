import sqlite3
import time

import pytest
from sqlalchemy import text
from sqlalchemy.exc import ProgrammingError

from core.errors import Failure
from store import tokens
from store.database import Database, Unreachable
from store.settings import Settings


def test_a_reader_sees_one_snapshot(database):
    with database.read() as reader:
        assert not tokens.listed(reader)
        with database.write() as writer:
            tokens.create(writer, "ann")
        assert not tokens.listed(reader)
    with database.read() as reader:
        assert tokens.listed(reader)


@pytest.mark.parametrize("setting", ["idle_in_transaction_session_timeout = 10", "transaction_read_only = on"])
def test_a_transaction_that_froze_or_met_a_standby_is_an_outage_and_gets_a_new_connection(postgres, setting):
    database = Database(Settings(database_url=postgres.new_database()).database_url)
    with pytest.raises(Unreachable), database.write() as session:
        first = session.scalar(text("SELECT pg_backend_pid()"))
        session.execute(text(f"SET LOCAL {setting}"))
        time.sleep(0.2)
        session.execute(text("CREATE TABLE notes (line text)"))
    with database.read() as session:
        assert session.scalar(text("SELECT pg_backend_pid()")) != first


def test_the_options_in_a_postgres_url_are_kept_beside_ours(postgres):
    url = Settings(database_url=f"{postgres.url}?options=-csearch_path%3Dlab").database_url
    with Database(url).read() as session:
        shown = [
            session.scalar(text(f"SHOW {name}")) for name in ("search_path", "idle_in_transaction_session_timeout")
        ]
    assert shown == ["lab", "1min"]


@pytest.mark.parametrize("statement", ["SELEC 1", "SELECT nothing_here", f"SELECT {', '.join('1' * 3000)}"], ids=len)
def test_a_wrong_statement_is_no_outage(database, statement):
    with pytest.raises(ProgrammingError), database.read() as session:
        session.execute(text(statement))


def test_an_sqlite_that_is_too_old_is_refused_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Failure, match=r"needs 3\.35"):
        Database(f"sqlite:///{tmp_path}/db")
