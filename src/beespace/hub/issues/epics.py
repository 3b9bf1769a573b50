"""The epic under which the Sessions Hub shows each issue. It is stored, so that a page need not read every issue."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from beespace.hub.issues.record import BOOKKEEPING, DELETED, Issue
from beespace.hub.runtime.call import Call, batches
from beespace.hub.store.prepared import Prepared
from beespace.hub.store.schema import dependencies, issues
from beespace.protocol.issue_record import PARENT

NO_EPIC = "uncategorized"
# An imported file can bring a cycle of parents.
_DEEPEST_NESTING = 50

_IDS: sa.BindParameter[str] = sa.bindparam("ids", expanding=True)
_PARENT_EDGES = sa.select(dependencies.c.issue_id, dependencies.c.depends_on_id).where(
    dependencies.c.project_id == sa.bindparam("project"), dependencies.c.type == PARENT
)
_EDGES_UP = _PARENT_EDGES.where(dependencies.c.issue_id.in_(_IDS))
_EDGES_DOWN = _PARENT_EDGES.where(dependencies.c.depends_on_id.in_(_IDS))
_ROWS = sa.select(*issues.c["id", "status", "issue_type", "epic_id"]).where(
    issues.c.project_id == sa.bindparam("project"), issues.c.id.in_(_IDS)
)
_SET_EPIC = Prepared(
    issues.update()
    .where(issues.c.project_id == sa.bindparam("project"), issues.c.id == sa.bindparam("issue"))
    .values(epic_id=sa.bindparam("epic"))
)


class _Edge(NamedTuple):
    issue_id: str
    depends_on_id: str


class _Row(NamedTuple):
    id: str
    status: str
    issue_type: str
    epic_id: str | None


class _Position(NamedTuple):
    """All of one issue that bears on its own epic, and on that of the issues beneath it."""

    parent_ids: frozenset[str]
    is_epic: bool
    is_grouped: bool


def of_new(issue: Issue) -> str | None:
    """What to store for an issue as it is added. Most parents are epics, and `regroup` corrects the others."""
    return (issue.parent or _by_name(issue.id)) if _is_grouped(issue) else None


def regroup(call: Call, updates: Sequence[tuple[Issue | None, Issue]]) -> None:
    """Bring the stored epics up to date, once these changes and their edges are stored."""
    moved = {new.id for old, new in updates if _has_moved(old, new)}
    if not moved:
        return
    rows = _rows(call, _with_descendants(call, moved))
    epic_of = nearest(call, [row.id for row in rows if _is_grouped(row)])
    changes = [
        {"project": call.project_id, "issue": row.id, "epic": epic_of.get(row.id)}
        for row in rows
        if row.epic_id != epic_of.get(row.id)
    ]
    _SET_EPIC.change(call.db, *changes)


def nearest(call: Call, issue_ids: Collection[str]) -> dict[str, str]:
    """Each issue's nearest epic above it, else its id before the first dot."""
    epic_of = {issue_id: _by_name(issue_id) for issue_id in issue_ids}
    # For each issue whose epic is still sought, the ancestor that the search has come to.
    reached = {issue_id: issue_id for issue_id in issue_ids}
    for _ in range(_DEEPEST_NESTING):
        # Of several parents, the one with the last id counts.
        parent_of = dict(sorted(_edges(call, _EDGES_UP, set(reached.values()))))
        epic_ids = {row.id for row in _rows(call, set(parent_of.values())) if _is_epic(row)}
        parents = {issue_id: parent_of[ancestor] for issue_id, ancestor in reached.items() if ancestor in parent_of}
        epic_of |= {issue_id: parent for issue_id, parent in parents.items() if parent in epic_ids}
        reached = {issue_id: parent for issue_id, parent in parents.items() if parent not in epic_ids}
        if not reached:
            break
    return epic_of


def _has_moved(old: Issue | None, new: Issue) -> bool:
    if old is None:
        return _is_epic(new) or new.parent is not None
    return _position(new) != _position(old)


def _position(issue: Issue) -> _Position:
    edges = [] if issue.status == DELETED else issue.edges
    parent_ids = frozenset(edge.depends_on_id for edge in edges if edge.kind == PARENT)
    return _Position(parent_ids, _is_epic(issue), _is_grouped(issue))


def _is_epic(issue: Issue | _Row) -> bool:
    return issue.issue_type == "epic" and issue.status != DELETED


def _is_grouped(issue: Issue | _Row) -> bool:
    return issue.issue_type not in ("epic", *BOOKKEEPING) and issue.status != DELETED


def _by_name(issue_id: str) -> str:
    return issue_id.partition(".")[0] if "." in issue_id else NO_EPIC


def _with_descendants(call: Call, issue_ids: set[str]) -> set[str]:
    found = set(issue_ids)
    generation = issue_ids
    for _ in range(_DEEPEST_NESTING):
        generation = {edge.issue_id for edge in _edges(call, _EDGES_DOWN, generation)} - found
        if not generation:
            break
        found |= generation
    return found


def _edges(call: Call, query: sa.Executable, issue_ids: set[str]) -> list[_Edge]:
    parts = batches(list(issue_ids))
    return [edge for part in parts for edge in call.all(_Edge, query, project=call.project_id, ids=part)]


def _rows(call: Call, issue_ids: set[str]) -> list[_Row]:
    parts = batches(list(issue_ids))
    return [row for part in parts for row in call.all(_Row, _ROWS, project=call.project_id, ids=part)]
