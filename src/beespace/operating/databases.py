"""Which database a command means."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import click

from beespace import home, settings
from beespace.client import background
from beespace.errors import NotFound
from beespace.hub.call import Tuning
from beespace.hub.store.database import Database, sqlite_url

option = click.option(
    "--database",
    "url",
    metavar="URL",
    envvar="BEESPACE_DATABASE",
    help="postgresql://… or sqlite:///…, also as BEESPACE_DATABASE. Default: team.db, or for `admin` the last served.",
)


def own() -> str:
    """That of the user's own hub."""
    return settings.load().database or _in_home("hub.db")


def to_serve(url: str | None) -> str:
    return url or _in_home("team.db")


def remember_served(database: Database, site_url: str | None) -> None:
    """So that an `admin` command with no --database can't mean another."""
    url = database.url.set(database=str(database.file.absolute())) if database.file else database.url
    with suppress(OSError):  # A replica needs no home.
        home.write_json(home.path("served.json"), url.render_as_string(hide_password=False))
        home.write_json(home.path("served-at.json"), site_url)


def served_at(url: str | None) -> str | None:
    """The --url of the hub that an `admin` command means, if that is known."""
    return None if url else home.read_json(home.path("served-at.json"))


def served(url: str | None) -> str:
    return to_serve(url or home.read_json(home.path("served.json")))


def name_of(database: Database) -> str:
    """Without its password."""
    return str(database.file or database.url.set(drivername="postgresql", query={}))


def has_served() -> bool:
    return home.path("served.json").exists() or home.path("team.db").exists()


def tuning(requests_per_minute: int = 0) -> Tuning:
    chosen = settings.load()
    return Tuning(
        chosen.keep_events, chosen.grace_seconds, chosen.stale_hours, chosen.keep_snapshot_days, requests_per_minute
    )


@contextmanager
def opened(url: str, *, must_exist: bool = False) -> Iterator[Database]:
    with closing(Database(url)) as database:
        if must_exist and database.file and not database.file.exists():
            raise NotFound(f"There is no database at {database.file}. Name one with --database.", code="no_database")
        yield database


@contextmanager
def own_hub_stopped() -> Iterator[None]:
    """Commands that need it wait meanwhile."""
    running = None
    try:
        with home.locked("start"):
            if running := background.find():
                background.end(running)
            yield
    finally:
        if running:  # Or no snapshot would be taken until the next command.
            background.ensure()


def _in_home(name: str) -> str:
    home.folder().mkdir(0o700, parents=True, exist_ok=True)
    return sqlite_url(home.path(name))
