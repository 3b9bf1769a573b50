"""Opening the database, and all that differs between SQLite and PostgreSQL in doing so."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from sqlalchemy import exc
from sqlalchemy.pool import ConnectionPoolEntry

from beespace.hub.store.prepared import Prepared, settle
from beespace.hub.store.transaction import TROUBLE
from beespace.protocol.errors import Invalid, Refused, Unavailable

if TYPE_CHECKING:
    import psycopg
    from psycopg.rows import TupleRow

REVISION = "0019"
READERS = 4
# A server that vanishes without a word is noticed in under a minute.
POSTGRES_OPTIONS: dict[str, str | int] = {
    "client_encoding": "utf8",
    "connect_timeout": 5,
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}
# Each connection keeps its own compiled statements, at some 10 KB each.
_SQLITE_OPTIONS = {"timeout": 30, "detect_types": sqlite3.PARSE_DECLTYPES, "cached_statements": 40}
_SQLITE_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "fullfsync=ON",  # On macOS, a commit would otherwise stay in the drive's cache.
    "foreign_keys=ON",
    "wal_autocheckpoint=3000",
    "journal_size_limit=16000000",
    "temp_store=MEMORY",  # A savepoint's journal would otherwise be a file.
    # In kilobytes. Each write empties the cache of every other connection, so only the writer has use for more.
    "cache_size=-256",
)
_SQLITE_WRITER_CACHE = "PRAGMA cache_size=-1000"
# A replica that freezes loses its locks. Meanwhile the others' writers turn to other projects.
_WRITER_LIMITS = "SET idle_in_transaction_session_timeout = '20s'; SET lock_timeout = '200ms'"
# Starting workers or compiling takes 10 ms, and a prepared lookup can be left with such a plan for good.
_PLAIN_PLANS = "SET max_parallel_workers_per_gather = 0; SET jit = off"
# PostgreSQL's error codes.
_LOCKED = "55P03"
_READ_ONLY = "25006"
# SQLite's driver has no error code of its own for these kinds of damage.
_GARBLED = ("Could not decode to UTF-8", "unsupported file format", "no such table", "no such column")
_MIGRATION_LOCK = 0xBEE5
# Each replica holds a share of this lock for as long as it runs.
SERVING_LOCK = 0xBEE6
# PostgreSQL keeps the plan that it made when a table was small. A connection's plans are dropped past both limits.
_REPLAN_SECONDS = 2
_REPLAN_USES = 50
_DISCARD_PLANS = Prepared(sa.text("DISCARD PLANS"))
_COMMIT = Prepared(sa.text("COMMIT"))
_BEGIN = Prepared(sa.text("BEGIN"))
_BEGIN_SNAPSHOT = Prepared(sa.text("BEGIN ISOLATION LEVEL REPEATABLE READ"))
# Taken up front, SQLite's lock is waited for. Taken midway, it fails with "database is locked".
_BEGIN_LOCKED = Prepared(sa.text("BEGIN IMMEDIATE"))
_HAS_DOUBLED = sa.text(
    "SELECT pg_relation_size(oid) / 8192 > 2 * relpages FROM pg_class WHERE oid = to_regclass(:table)"
)


class Locked(Unavailable):
    """Another process has a lock that a write needs."""


class Damaged(Unavailable):
    """Only a restore mends the database."""

    code = "damaged"


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.is_postgres = self.url.get_backend_name() == "postgresql"
        self.file = None if self.is_postgres else Path(str(self.url.database))
        # How to recover from damage. Whoever opens the database knows its backups, and may say it better.
        self.recovery_advice: Callable[[], str] = lambda: "Restore a backup."
        # Only `Prepared` statements are prepared: another's plan must be made for its project and its table's size.
        options = {**POSTGRES_OPTIONS, "prepare_threshold": None} if self.is_postgres else _SQLITE_OPTIONS
        # By thread, and by whether it is for writing.
        self._kept_connections: dict[tuple[int, bool], sa.Connection] = {}
        try:
            self.engine = sa.create_engine(
                self.url, pool_size=2 * READERS + 1, pool_use_lifo=True, connect_args=options, hide_parameters=True
            )
        except ImportError:
            raise Invalid("PostgreSQL needs a driver: install Beespace with its `postgres` extra.") from None
        if self.is_postgres:
            sa.event.listen(self.engine, "connect", _prepare_postgres)
            sa.event.listen(self.engine, "before_cursor_execute", lambda db, *_: settle(db))
        else:
            sa.event.listen(self.engine, "do_connect", self._create_private)
            sa.event.listen(self.engine, "connect", _prepare_sqlite)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view, which holds up no writer."""
        with self._translated(), self.engine.begin() as db:
            _freshen(db)
            begin = _BEGIN_SNAPSHOT if self.is_postgres else _BEGIN
            begin.change(db, {})
            yield db

    @contextmanager
    def glancing(self) -> Iterator[sa.Connection]:
        """For a few lookups that need no one view."""
        with self._translated(), self._kept_connection(writes=False) as db:
            _freshen(db)
            yield db

    @contextmanager
    def writing(self, *, often: bool = False) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends. A thread that writes `often` keeps its connection."""
        with (
            self._translated(),
            self._kept_connection(writes=True) if often else self.engine.connect() as db,
            db.begin(),
        ):
            _freshen(db)
            begin = _BEGIN if self.is_postgres else _BEGIN_LOCKED
            begin.change(db, {})
            yield db
            if self.is_postgres:
                _COMMIT.change(db, {})
                settle(db, commits=True)

    @contextmanager
    def _kept_connection(self, *, writes: bool) -> Iterator[sa.Connection]:
        """A connection that stays with this thread, as taking one from the pool is slow."""
        key = threading.get_ident(), writes
        if key not in self._kept_connections:
            db = self.engine.connect()
            if writes:
                with db.begin():
                    db.exec_driver_sql(_WRITER_LIMITS if self.is_postgres else _SQLITE_WRITER_CACHE)
            self._kept_connections[key] = db if writes else db.execution_options(isolation_level="AUTOCOMMIT")
        try:
            yield self._kept_connections[key]
        except exc.DBAPIError as error:
            if _state(error) != _LOCKED:
                self._kept_connections.pop(key).invalidate()
            raise

    @contextmanager
    def altering(self) -> Iterator[sa.Connection]:
        """A transaction in which no other process changes the schema."""
        with self.writing() as db:
            if self.is_postgres:
                db.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            yield db

    def migrate(self, before_upgrade: Callable[[], None] | None = None) -> None:
        """`before_upgrade` is called if there is data in an older format, while no other process can migrate it."""
        with self.altering() as db:
            revision = revision_of(db)
            if revision == REVISION:
                return
            if revision:
                if before_upgrade:
                    before_upgrade()
                if not self.is_postgres:
                    self._keep_copy(revision)
            elif self.is_postgres:
                _require_utf8(db)
            upgrade(db, REVISION)

    def damaged(self, cause: str) -> Damaged:
        return Damaged(f"The hub's database is damaged ({cause}).", advice=self.recovery_advice())

    def empty_log(self) -> None:
        """Move all of SQLite's log into the database's own file."""
        with self._translated(), self.engine.connect() as db:
            db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            state = _state(error)
            if state == _LOCKED:
                raise Locked("Another replica of the hub holds this project's lock. Try again.") from error
            if is_damage(error.orig) or type(error) is exc.DatabaseError:
                # The driver goes on to quote the text that it could not decode, which may be anyone's message.
                raise self.damaged(cause.partition(" with text ")[0]) from error
            if "no password supplied" in cause:
                raise Unavailable(
                    "The database wants a password, and Beespace keeps none. "
                    "Put the whole URL in BEESPACE_DATABASE, or the password in PGPASSWORD or ~/.pgpass."
                ) from error
            if isinstance(error, TROUBLE) or state == _READ_ONLY:
                # A commit that was cut off may have been made.
                in_doubt = error.connection_invalidated and error.statement is None
                message = f"The hub cannot use its database ({cause}). Mend that and try again."
                raise Unavailable(message, in_doubt=in_doubt) from error
            raise

    def _create_private(self, *_: object) -> None:
        """SQLite gives its journals the mode of the database."""
        with suppress(OSError):
            os.close(os.open(str(self.file), os.O_CREAT | os.O_EXCL, 0o600))

    def _keep_copy(self, revision: str) -> None:
        copy = Path(f"{self.file}.format-{revision}")
        copy.touch(0o600)
        with closing(sqlite3.connect(str(self.file))) as source, closing(sqlite3.connect(copy)) as target:
            try:
                source.backup(target)
            except sqlite3.Error as error:
                raise Unavailable(f"Cannot write {copy} ({error}), so nothing was migrated. Mend that.") from None

    @contextmanager
    def alone(self) -> Iterator[None]:
        """On SQLite, be the only hub: one would not wake another's waiters."""
        if self.file is None:
            yield
            return
        with open(os.open(f"{self.file}.lock", os.O_CREAT, 0o600)) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refused(
                    f"A hub is serving {self.file}. Stop it first. Replicas need PostgreSQL.", code="in_use"
                ) from None
            yield

    def close(self) -> None:
        while self._kept_connections:
            self._kept_connections.popitem()[1].invalidate()
        self.engine.dispose()


def note_growth(db: sa.Connection, *tables: sa.Table) -> None:
    """Call this after a bulk write. PostgreSQL plans for a table as it last measured it, and measures seldom."""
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


def _require_utf8(db: sa.Connection) -> None:
    encoding = db.scalar(sa.text("SHOW server_encoding"))
    if encoding != "UTF8":
        raise Invalid(f"That database is in {encoding}. Make one with `createdb -E UTF8 -T template0 NAME`.")


def _freshen(db: sa.Connection) -> None:
    """Make a PostgreSQL connection ready for its next use."""
    info = db.info
    if pipeline := info.get("pipeline"):
        pipeline.drop()  # What a failed use left unsent.
        info["uses"] += 1
        if info["uses"] > _REPLAN_USES and time.monotonic() - info["planned_at"] > _REPLAN_SECONDS:
            info.update(uses=0, planned_at=time.monotonic())
            _DISCARD_PLANS.change(db, {})
            settle(db)


def _prepare_postgres(connection: "psycopg.Connection[TupleRow]", record: ConnectionPoolEntry) -> None:
    from beespace.hub.store.pipeline import Pipeline  # The driver is optional.

    connection.execute(_PLAIN_PLANS)
    connection.commit()
    record.info.update(pipeline=Pipeline(connection), uses=0, planned_at=time.monotonic())


def _prepare_sqlite(connection: sqlite3.Connection, record: ConnectionPoolEntry) -> None:
    connection.isolation_level = None
    record.info["cursor"] = connection.cursor()
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def is_damage(error: BaseException | None) -> bool:
    """Whether SQLite raised this because of what is in its files."""
    if type(error) is sqlite3.DatabaseError:
        return True
    return isinstance(error, sqlite3.OperationalError) and str(error).startswith(_GARBLED)


def _state(error: exc.DBAPIError) -> str | None:
    return getattr(error.orig, "sqlstate", None)


def revision_of(db: sa.Connection) -> str:
    """The format of a database, which is empty for a new database. One in a newer format than ours is refused."""
    if not sa.inspect(db).has_table("alembic_version"):
        return ""
    revision = str(db.scalar(sa.text("SELECT version_num FROM alembic_version")) or "")
    if revision > REVISION:
        raise Unavailable("This database was written by a newer Beespace. Upgrade Beespace to open it.", code="newer")
    return revision


def upgrade(db: sa.Connection, revision: str) -> None:
    # Imported here: most starts need no migration, and Alembic is slow to load.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "beespace.hub.store:migrations")
    command.upgrade(config, revision)
