"""Opening the database, and all that differs between SQLite and PostgreSQL in doing so."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from beespace.errors import BeespaceError, Invalid, Unavailable

REVISION = "0002"
READERS = 4
_MIGRATION_LOCK = 0xBEE5
_HAS_DOUBLED = sa.text(
    "SELECT pg_relation_size(oid) / 8192 > 2 * relpages FROM pg_class WHERE oid = to_regclass(:table)"
)


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.is_postgres = self.url.get_backend_name() == "postgresql"
        # A prepared statement keeps a plan that was made for a small table, and for no project in particular.
        options = {"connect_timeout": 5, "prepare_threshold": None} if self.is_postgres else {"timeout": 30}
        try:
            self.engine = sa.create_engine(self.url, pool_size=READERS + 1, connect_args=options, hide_parameters=True)
        except ImportError:
            raise Invalid("PostgreSQL needs a driver: install Beespace with its `postgres` extra.") from None
        if not self.is_postgres:
            sa.event.listen(self.engine, "connect", _prepare_sqlite)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view, which holds up no writer."""
        with _translated(), self.engine.connect() as db:
            if self.is_postgres:
                db.execution_options(isolation_level="REPEATABLE READ")
            else:
                db.exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends."""
        with _translated(), self.engine.begin() as db:
            if not self.is_postgres:
                # Taken up front, the lock is waited for. Taken midway, it fails with "database is locked".
                db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    def migrate(self) -> None:
        with self.writing() as db:
            if self.is_postgres:
                db.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            revision = _revision(db)
            if revision > REVISION:
                raise BeespaceError("This database was written by a newer Beespace. Upgrade Beespace to open it.")
            if revision < REVISION:
                _upgrade(db)

    def close(self) -> None:
        self.engine.dispose()


def note_growth(db: sa.Connection, *tables: sa.Table) -> None:
    """After a bulk write. PostgreSQL plans for a table as it last measured it, and is slow to look again."""
    if db.dialect.name == "postgresql":
        for table in tables:
            if db.scalar(_HAS_DOUBLED, {"table": table.name}):
                db.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {table.name}")


def _parse(url: str) -> sa.URL:
    advice = "The database must be a URL that starts with postgresql:// or sqlite:///."
    try:
        parsed = sa.make_url(url)
    except (exc.ArgumentError, ValueError):
        raise Invalid(advice) from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.drivername != "sqlite" or not parsed.database:
        raise Invalid(advice)
    return parsed


def sqlite_url(path: Path) -> str:
    return sa.URL.create("sqlite", database=str(path)).render_as_string()


def _prepare_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "journal_size_limit=16000000"):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError) as error:
        cause = str(error.orig).partition("\n")[0]
        raise Unavailable(f"The hub cannot use its database ({cause}). Mend that and try again.") from error


def _revision(db: sa.Connection) -> str:
    if not sa.inspect(db).has_table("alembic_version"):
        return ""
    return str(db.scalar(sa.text("SELECT version_num FROM alembic_version")) or "")


def _upgrade(db: sa.Connection) -> None:
    # Imported here: most starts need no migration, and Alembic is slow to load.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "beespace.hub.store:migrations")
    command.upgrade(config, "head")
