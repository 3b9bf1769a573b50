"""Loading and saving issues. Every change goes through `save`, which logs it and ends what it makes void."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from beespace.hub.identity import projects
from beespace.hub.issues import changes, claims, epics, ids
from beespace.hub.issues.record import DELETED, Issue, Lineage, RecordChange, with_changes
from beespace.hub.reservations import holding
from beespace.hub.runtime.call import Call, Kind, batches
from beespace.hub.runtime.clock import iso
from beespace.hub.store.prepared import Prepared
from beespace.hub.store.schema import dependencies, issues, labels
from beespace.protocol import MAX_RECORD_BYTES
from beespace.protocol.errors import Refused, TooLarge
from beespace.protocol.issue_record import CLOSED, IN_PROGRESS

# An issue as it was, if the hub had it, and as it is to be.
Update = tuple[Issue | None, Issue]
_Columns = dict[str, object]


class _IssueRow(NamedTuple):
    id: str
    repo_id: str
    record: str
    lineage: str
    source: str | None
    read_at: int | None


_LOAD = sa.select(*issues.c[_IssueRow._fields]).where(
    issues.c.project_id == sa.bindparam("project"), issues.c.id.in_(sa.bindparam("ids", expanding=True))
)
_LOAD_ONE = Prepared(_LOAD)
_INSERT = issues.insert()
_UPDATE = Prepared(
    issues.update().where(issues.c.project_id == sa.bindparam("project"), issues.c.id == sa.bindparam("issue"))
)
_SET_CLOSER = Prepared(
    issues.update()
    .where(issues.c.project_id == sa.bindparam("project"), issues.c.id == sa.bindparam("issue"))
    .values(closer_id=sa.bindparam("closer"))
)


def load(call: Call, issue_ids: Iterable[str]) -> dict[str, Issue]:
    """Those of the issues that exist, deleted ones included."""
    loaded = {}
    for batch in batches(list(issue_ids)):
        for row in call.all(_IssueRow, _LOAD_ONE if len(batch) == 1 else _LOAD, project=call.project_id, ids=batch):
            lineage = Lineage.from_json(row.lineage)
            loaded[row.id] = Issue(row.repo_id, from_json(row.record), lineage, row.source, row.read_at)
    return loaded


def load_existing(call: Call, issue_ids: Sequence[str]) -> list[Issue]:
    """The issues in the order given, without those that are missing or deleted."""
    loaded = load(call, issue_ids)
    return [loaded[issue_id] for issue_id in issue_ids if issue_id in loaded and loaded[issue_id].status != DELETED]


def find(call: Call, text: str) -> Issue:
    """The issue that an id, or a part of one, names."""
    return find_all(call, [text])[0]


def find_all(call: Call, texts: Iterable[str]) -> list[Issue]:
    return load_existing(call, ids.resolve_all(call, texts))


def edit(call: Call, issue: Issue, change: RecordChange, reason: str | None = None) -> Issue:
    """Save an issue of the built-in tracker with new values."""
    record = with_changes(issue.record, change)
    if record == issue.record:
        return issue
    require_writable(call, issue.repo_id)
    edited_at = time_of_edit(call, issue)
    changed = {name: edited_at for name in change if record.get(name) != issue.record.get(name)}
    record["updated_at"] = iso(edited_at)
    lineage = Lineage(issue.lineage.variants, issue.lineage.in_file or issue.record, issue.lineage.edited | changed)
    edited = Issue(issue.repo_id, record, lineage)
    save(call, [(issue, edited)], reason)
    return edited


def time_of_edit(call: Call, issue: Issue) -> int:
    """Now, but later than the record that the edit replaces, which may come from a clock that runs ahead."""
    return max(call.now, issue.updated_at + 1)


def require_writable(call: Call, repo_id: str) -> None:
    """A mirror of bd changes only by what bd reports."""
    if projects.uses_bd(call, repo_id):
        raise refusal_for_mirror(call, repo_id)


def refusal_for_mirror(call: Call, repo_id: str) -> Refused:
    return Refused(
        f"The issues of {projects.repo_names(call)[repo_id]} are kept by bd, so only bd can change them. "
        "Run this in a checkout that has bd's database, with bd on PATH. "
        "To stop using bd there, run `beespace init --built-in-tracker`.",
        code="needs_bd",
    )


def save(call: Call, updates: Sequence[Update], reason: str | None = None, *, announce_new: bool = True) -> None:
    added = [
        {"project_id": call.project_id, "id": new.id, "epic_id": epics.of_new(new), **_columns(call, new)}
        for old, new in updates
        if old is None
    ]
    changed = [{"project": call.project_id, "issue": new.id, **_columns(call, new)} for old, new in updates if old]
    if added:
        call.db.execute(_INSERT, added)
    _UPDATE.change(call.db, *changed)
    _reindex(call, dependencies, _edge_rows, updates)
    _reindex(call, labels, _label_rows, updates)
    epics.regroup(call, updates)
    for old, new in updates:
        if old or announce_new:
            for event in changes.between(old, new):
                event.title = new.facts.title[:200]
                event.reason = reason
                call.emit(event, new.id)
        if old and old.status != new.status:
            if CLOSED in (old.status, new.status):
                _note_closer(call, new)
            _end_void_holds(call, new, reason)


def _columns(call: Call, issue: Issue) -> _Columns:
    record = to_json(issue.record, inf_nan_mode="strings")
    # The hub adds a few bytes as it claims or closes an issue. A refusal of that would stop every run and landing.
    if len(record) > MAX_RECORD_BYTES and not call.caller.is_hub_itself:
        raise TooLarge(f"{issue.id} would be over {MAX_RECORD_BYTES:,} bytes. Move long text to a file in the repo.")
    facts = issue.facts
    return {
        "repo_id": issue.repo_id,
        "record": record.decode(),
        "lineage": issue.lineage.to_json(),
        "source": issue.source,
        "read_at": issue.read_at,
        "title": facts.title,
        "status": issue.status,
        "priority": facts.priority or 0,
        "issue_type": issue.issue_type,
        "assignee": issue.assignee and issue.assignee.lower(),
        "pinned": bool(facts.pinned),
        "ephemeral": bool(facts.ephemeral or facts.wisp),
        "is_template": bool(facts.is_template),
        "created_at": facts.created_at or 0,
        "updated_at": issue.updated_at,
        "closed_at": facts.closed_at,
        "due_at": facts.due_at,
        "defer_until": facts.defer_until,
    }


def _reindex(
    call: Call, index: sa.Table, rows_of: Callable[[Issue], list[_Columns]], updates: Sequence[Update]
) -> None:
    """Bring up to date a table whose rows are derived from the records."""
    outdated_ids = []
    rows: list[_Columns] = []
    for old, new in updates:
        before = rows_of(old) if old and old.status != DELETED else []
        after = rows_of(new) if new.status != DELETED else []
        if before == after:
            continue
        if before:
            outdated_ids.append(new.id)
        rows += [{"project_id": call.project_id, "issue_id": new.id, **row} for row in after]
    for batch in batches(outdated_ids):
        call.change(index.delete().where(index.c.project_id == call.project_id, index.c.issue_id.in_(batch)))
    if rows:
        call.db.execute(index.insert(), rows)


def _edge_rows(issue: Issue) -> list[_Columns]:
    distinct = {(edge.depends_on_id, edge.kind): edge for edge in issue.edges}
    return [
        {"depends_on_id": edge.depends_on_id, "type": edge.kind, "any_child": edge.any_child}
        for edge in distinct.values()
    ]


def _label_rows(issue: Issue) -> list[_Columns]:
    return [{"label": label} for label in sorted(set(issue.labels))]


def _note_closer(call: Call, issue: Issue) -> None:
    """Keep which agent closed an issue, as the log forgets. A close in nobody's name counts for the issue's holder."""
    closer_id = None
    if issue.status == CLOSED and call.agent_or_none:
        closer_id = call.agent.id
    elif issue.status == CLOSED and call.caller.kind is not Kind.PERSON and (held := claims.holders(call, issue.id)):
        closer_id = held[0].agent_id
    call.change(_SET_CLOSER, project=call.project_id, issue=issue.id, closer=closer_id)


def _end_void_holds(call: Call, issue: Issue, reason: str | None) -> None:
    """End the claims and reservations that an issue's new status leaves no ground for."""
    became = {CLOSED: "closed", DELETED: "deleted"}.get(issue.status, f"set to {issue.status}")
    by_whom = f"by {call.actor}" if call.actor else "outside Beespace"
    why = f"{issue.id} was {became} {by_whom}"
    if reason:
        why += f" (their reason: {reason})"
    if issue.status != IN_PROGRESS:
        claims.end(call, issue.id, why)
    if issue.status in (CLOSED, DELETED):
        holding.free_issue(call, issue.id, why)
