"""The events that tell one state of an issue from the next."""

from collections.abc import Iterator
from typing import Any

from beespace.hub.issues.record import DELETED, Issue

Change = tuple[str, dict[str, Any]]

_SHOWN = {
    "priority": "priority_changed",
    "assignee": "assignee_changed",
    "issue_type": "type_changed",
    "title": "title_changed",
    "estimated_minutes": "estimate_changed",
}
# Too long to repeat in the log.
_NAMED = {
    "description": "description_changed",
    "design": "field_changed",
    "acceptance_criteria": "field_changed",
    "notes": "field_changed",
    "external_ref": "field_changed",
    "spec_id": "field_changed",
    "metadata": "field_changed",
}


def between(old: Issue | None, new: Issue) -> Iterator[Change]:
    existed = old is not None and old.status != DELETED
    if new.status == DELETED:
        if existed:
            yield "deleted", {}
    elif old is None or not existed:
        yield "created", {}
    else:
        yield from _status(old, new)
        yield from _fields(old, new)
        yield from _lists(old, new)


def _status(old: Issue, new: Issue) -> Iterator[Change]:
    if old.status != new.status:
        kind = "closed" if new.status == "closed" else "reopened" if old.status == "closed" else "status_changed"
        yield kind, _change("status", old.status, new.status)


def _fields(old: Issue, new: Issue) -> Iterator[Change]:
    for name, kind in (_SHOWN | _NAMED).items():
        before, after = old.record.get(name), new.record.get(name)
        if before != after and (before or after):
            yield kind, _change(name, before, after) if name in _SHOWN else {"field": name}
    # As instants: another program may write the same time another way.
    for name, kind in (("due_at", "due_date_changed"), ("defer_until", "field_changed")):
        if getattr(old.facts, name) != getattr(new.facts, name):
            yield kind, _change(name, old.record.get(name), new.record.get(name))


def _lists(old: Issue, new: Issue) -> Iterator[Change]:
    if set(old.labels) != set(new.labels):
        yield "labels_changed", _change("labels", sorted(old.labels), sorted(new.labels))
    before, after = ({(edge.depends_on_id, edge.kind) for edge in issue.edges} for issue in (old, new))
    for kind, edges in (("dependency_removed", before - after), ("dependency_added", after - before)):
        for target, edge_type in sorted(edges):
            yield kind, {"depends_on_id": target, "type": edge_type}
    known = {(comment.author, comment.text) for comment in old.facts.comments or []}
    for place, comment in enumerate(new.facts.comments or []):
        if place >= len(old.facts.comments or []) or (comment.author, comment.text) not in known:
            yield "comment_added", {"author": comment.author, "text": comment.text[:200]}


def _change(name: str, before: Any, after: Any) -> dict[str, Any]:
    return {"field": name, "from": before, "to": after}
