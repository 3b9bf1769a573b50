"""admin backup and admin restore."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click
import sqlalchemy as sa

from beespace.cli import kit, people, progress
from beespace.cli.session import Session
from beespace.client import layout, teams
from beespace.errors import NotFound, Refused
from beespace.hub.store import dumps
from beespace.hub.store.database import Database, check_revision
from beespace.hub.store.schema import projects
from beespace.operating import databases

_own_option = click.option(
    "--own", is_flag=True, help="Your own hub's database, though this home also serves a team's."
)


@kit.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@databases.option
@_own_option
def backup(session: Session, file: Path, url: str | None, own: bool) -> None:
    """Write all of a hub's data to a new FILE, as of one moment. The hub can go on running."""
    if not (own or url or databases.has_served()):
        own = True
        if team := teams.of(people.project_here(session)):
            session.warn(f"This is of your own hub, not of {team.url}. Back that up where it runs, or pass --database.")
    url = databases.own() if own else databases.served(url)
    with databases.opened(url, must_exist=True) as database, progress.shown("Backing up"):
        rows = write(database, file, is_own=own)
    whose = databases.name_of(database)
    session.show({"path": str(file), "rows": rows}, f"Wrote {layout.count(rows, 'row')} of {whose} to {file}.")


@kit.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@databases.option
@click.option("--replace", is_flag=True, help="Even if it has projects. They are first backed up beside FILE.")
def restore(session: Session, file: Path, url: str | None, replace: bool) -> None:
    """Fill a database of either kind from a backup. Stop a team's hub first."""
    with ExitStack() as stack:
        heading, rows = stack.enter_context(dumps.reading(stack.enter_context(file.open("rb"))))
        if heading.get("is_one_project"):
            raise Refused(f"{file} holds one project, not a hub. `beespace projects move --from FILE` takes it.")
        own = not url and bool(heading.get("is_own"))
        database = stack.enter_context(databases.opened(databases.own() if own else databases.served(url)))
        stack.enter_context(database.alone())
        database.migrate()
        with database.reading() as db:
            if not own:
                dumps.check_unserved(db)
            held = db.scalars(sa.select(projects.c.name).limit(5)).all()
        if held and not replace:
            advice = "Name an empty one, or pass --replace." + " That pauses any running task." * own
            raise Refused(f"That database has {', '.join(held)}. {advice}", code="not_empty")
        if own:
            stack.enter_context(databases.own_hub_stopped())
        if held:
            write(database, earlier := file.with_name(f"{file.name}.replaced-{os.urandom(3).hex()}"), is_own=own)
            session.warn(f"What the database held is in {earlier}.")
        with database.altering() as db, progress.shown("Restoring"):
            count = dumps.restore(db, heading["beespace"], rows)
    session.show({"rows": count}, f"Restored {layout.count(count, 'row')}.")


def write(database: Database, file: Path, project_id: str | None = None, *, is_own: bool) -> int:
    """The file is whole once it has its name."""
    if not file.parent.is_dir():
        raise NotFound(f"There is no folder {file.parent}. Make it, or name another.")
    if os.path.lexists(file):
        raise Refused(f"{file} exists, and a backup never writes over anything. Name a new file.", code="exists")
    with (
        database.reading() as db,
        tempfile.NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.", delete=False) as draft,
    ):
        try:
            if not check_revision(db):
                raise NotFound("That database holds no hub. Check --database.", code="no_database")
            rows = dumps.write(db, draft, project_id, is_own=is_own, is_one_project=bool(project_id))
            draft.flush()
            os.fsync(draft.fileno())
            os.rename(draft.name, file)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    return rows
