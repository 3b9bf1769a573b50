"""Writing one backup, and proving that it restores."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import exc

from beespace import platforms
from beespace.hub.store import dumps
from beespace.hub.store.database import Database, revision_of, sqlite_url
from beespace.hub.store.schema import agents, issues, messages, orgs, projects
from beespace.protocol.errors import BeespaceError, Invalid, NotFound, Refused

# What a person would miss. Events and receipts come and go with time alone.
_LASTING_TABLES = (projects, agents, issues, messages)


class Summary(BaseModel):
    """What a backup's heading says of its contents. One from an earlier version says nothing."""

    org_ids: set[str] = set()
    # By project, the number of its last event.
    last_events: dict[str, int] = {}
    lasting_rows: int = 0


def summarise(db: sa.Connection) -> Summary:
    if not revision_of(db):
        return Summary()
    return Summary(
        org_ids=set(db.scalars(sa.select(orgs.c.id))),
        last_events=dict(db.execute(sa.select(projects.c.id, projects.c.last_seq)).all()),
        lasting_rows=sum(db.scalar(sa.select(sa.func.count()).select_from(table)) or 0 for table in _LASTING_TABLES),
    )


def summary_of(file: Path) -> Summary:
    """Empty for a file that can't be read."""
    try:
        with file.open("rb") as stream, dumps.reading(stream) as (heading, _):
            return Summary.model_validate(heading.get("summary", {}))
    except (BeespaceError, OSError):
        return Summary()


def is_readable(file: Path) -> bool:
    """Whether a backup can be read to its end, where gzip keeps its checksum."""
    try:
        with file.open("rb") as stream, dumps.reading(stream) as (_, rows):
            return sum(len(batch) for _, batch in rows) > 0
    except (Invalid, OSError):
        return False


def write(
    database: Database, file: Path, project_id: str | None = None, *, is_own: bool, must_restore: bool = False
) -> int:
    """Write a backup, and count its rows. The file is whole once it has its name."""
    if not file.parent.is_dir():
        raise NotFound(f"There is no folder {file.parent}. Make it, or name another.")
    if os.path.lexists(file):
        raise Refused(f"{file} exists, and a backup never writes over anything. Name a new file.", code="exists")
    with _draft_beside(file) as draft:
        with database.reading() as db, draft.open("wb") as stream:
            if not revision_of(db):
                raise NotFound("That database holds no hub. Check --database.", code="no_database")
            summary = Summary() if project_id else summarise(db)
            remarks = dumps.Remarks(
                is_own=is_own, is_one_project=bool(project_id), summary=summary.model_dump(mode="json")
            )
            rows = dumps.write(db, stream, project_id, remarks)
            stream.flush()
            platforms.flush_to_disk(stream.fileno())
        if must_restore:
            _try_restoring(draft, rows, database)
        draft.rename(file)
    flush(file.parent)
    return rows


def flush(path: Path) -> None:
    """Put a file's contents, or a folder's names, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        platforms.flush_to_disk(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _draft_beside(file: Path) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _try_restoring(backup: Path, expected_rows: int, source: Database) -> None:
    with (
        tempfile.TemporaryDirectory(dir=backup.parent, prefix=".trial.") as folder,
        closing(Database(sqlite_url(Path(folder, "trial.db")))) as trial,
        backup.open("rb") as stream,
        dumps.reading(stream) as (heading, rows),
    ):
        try:
            with trial.altering() as db:
                restored_rows = dumps.restore(db, heading["beespace"], rows)
        except exc.IntegrityError as error:
            raise source.damaged(f"its rows do not restore: {error.orig}") from None
    if restored_rows != expected_rows:
        raise Invalid(f"The new backup gave back {restored_rows} of {expected_rows} rows. Check the disk.")
