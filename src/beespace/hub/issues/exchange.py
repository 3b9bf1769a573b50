"""Taking in lines of `issues.jsonl`, and giving them back.

Worktrees hold copies of different ages. The newer `updated_at` wins, issue by issue, and absence never deletes.
"""

import hashlib
import json
from typing import Annotated

from pydantic import Field, ValidationError
from pydantic_core import from_json, to_json
from typing_extensions import TypedDict

from beespace.hub import projects
from beespace.hub.call import Call
from beespace.hub.clock import SECOND
from beespace.hub.fields import Name
from beespace.hub.issues import ids, table
from beespace.hub.issues.record import DELETED, Comment, Issue, Record
from beespace.hub.operation import OWNERS, Request, explain, operation
from beespace.hub.store.database import note_growth
from beespace.hub.store.schema import dependencies, issues, labels
from beespace.protocol import MAX_RECORD_BYTES

# More new issues than this at once are one event, not a flood.
_BULK = 100
_MOST_VARIANTS = 20
_PAGE = 2000
_MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")


class Import(Request):
    repo_id: Name
    lines: Annotated[list[str], Field(max_length=5000)]


class Problem(TypedDict):
    index: int
    reason: str


class Imported(TypedDict):
    created: int
    updated: int
    problems: list[Problem]


class _BadLine(Exception):
    pass


@operation("issue.import", OWNERS, writes=True)
def take_in(call: Call, request: Import) -> Imported:
    """Merge lines of a beads file into a repo's issues. Bad lines are reported, and the rest are taken."""
    projects.check_repo(call, request.repo_id)
    problems, parsed = [], {}
    for index, line in enumerate(request.lines):
        try:
            if issue := _parse(request.repo_id, line):
                parsed[index] = issue
        except _BadLine as error:
            problems.append(Problem(index=index, reason=str(error)))

    stored = table.load(call, {issue.id for issue in parsed.values()})
    merged = dict(stored)
    for index, issue in parsed.items():
        try:
            merged[issue.id] = _merge(call, merged.get(issue.id), issue)
        except _BadLine as error:
            problems.append(Problem(index=index, reason=str(error)))

    updates = [(stored.get(issue.id), issue) for issue in merged.values() if stored.get(issue.id) != issue]
    created = [new.id for old, new in updates if old is None]
    table.save(call.as_hub(), updates, announce_new=len(created) <= _BULK)
    if len(created) > _BULK:
        call.emit("issues_imported", count=len(created))
        note_growth(call.db, issues, dependencies, labels)
    ids.learn_prefix(call, request.repo_id, created)
    updated = sum(old is not None and old.record != new.record for old, new in updates)
    return Imported(created=len(created), updated=updated, problems=sorted(problems, key=lambda item: item["index"]))


class Export(Request):
    repo_id: Name
    after: str = Field(default="", max_length=255)


class Exported(TypedDict):
    id: str
    line: str
    # False for what is deleted or ephemeral: a file that lacks it should go on lacking it.
    belongs: bool


@operation("issue.export", OWNERS)
def give_out(call: Call, request: Export) -> list[Exported]:
    """A page of a repo's issues in order of id. The page after the last is empty."""
    query = table.STORED.add_columns(issues.c.status, issues.c.ephemeral).order_by(issues.c.id).limit(_PAGE)
    rows = call.rows(
        query.where(issues.c.repo_id == request.repo_id, issues.c.id > request.after), project=call.project_id
    )
    return [Exported(id=row.id, line=row.record, belongs=row.status != DELETED and not row.ephemeral) for row in rows]


def _parse(repo_id: str, line: str) -> Issue | None:
    """The issue on a line, or None for the other kinds of record that `bd` keeps in the file."""
    if line.startswith(_MARKERS):
        raise _BadLine("is a merge conflict marker")
    try:
        record = from_json(line, allow_inf_nan=False)
    except ValueError:
        raise _BadLine("is not whole JSON") from None
    if not isinstance(record, dict):
        raise _BadLine("is not a JSON object")
    if record.get("_type", "issue") != "issue" or ("_schema" in record and "id" not in record):
        return None
    issue = Issue(repo_id, record)
    try:
        issue.facts  # noqa: B018
    except ValidationError as error:
        raise _BadLine(f"is not an issue ({explain(error).removesuffix('.')})") from None
    return _fitting(issue)


def _merge(call: Call, known: Issue | None, seen: Issue) -> Issue:
    if known is None:
        return seen
    if known.repo_id != seen.repo_id and abs((known.facts.created_at or 0) - (seen.facts.created_at or 0)) > SECOND:
        owner = projects.repo_names(call)[known.repo_id]
        raise _BadLine(f"has the id {seen.id}, which another issue has in the repo {owner}; give one repo a new prefix")
    if seen.record == known.record:
        return known
    if seen.updated_at != known.updated_at:
        newer, older = (seen, known) if seen.updated_at > known.updated_at else (known, seen)
        variants = newer.variants
    elif _digest(seen.record) in known.variants:
        return known
    else:
        # `bd` adds labels and edges without touching `updated_at`, and so do people who edit the file.
        newer, older = seen, known
        variants = [*known.variants, _digest(known.record)][-_MOST_VARIANTS:]
    return _fitting(Issue(known.repo_id, _with_comments(newer, older), variants))


def _with_comments(newer: Issue, older: Issue) -> Record:
    """Comments are only ever added, so one that only the older record has was written meanwhile."""

    def same(a: Comment, b: Comment) -> bool:
        # `bd` rounds times to the second and renumbers comments.
        return (a.author, a.text) == (b.author, b.text) and abs((a.created_at or 0) - (b.created_at or 0)) <= SECOND

    known = newer.facts.comments or []
    lost = [
        older.record["comments"][place]
        for place, comment in enumerate(older.facts.comments or [])
        if not any(same(comment, other) for other in known)
    ]
    return newer.record | {"comments": [*(newer.record.get("comments") or []), *lost]} if lost else newer.record


def _fitting(issue: Issue) -> Issue:
    if len(to_json(issue.record)) > MAX_RECORD_BYTES:
        raise _BadLine(f"makes {issue.id} larger than {MAX_RECORD_BYTES:,} bytes")
    return issue


def _digest(record: Record) -> str:
    return hashlib.blake2b(json.dumps(record, sort_keys=True).encode(), digest_size=8).hexdigest()
