"""The issues at rest: those that are closed, and those that nobody has started and nothing hangs on.

They are nearly all of a large project, and each one's state follows from its status. So the database counts and orders
them from an index, and only those on a page are read.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from beespace.hub.runtime.call import Call, batches
from beespace.hub.store.prepared import Prepared
from beespace.hub.store.schema import issues
from beespace.hub.views import cards
from beespace.hub.views.cards import IssueRow
from beespace.protocol.views import CardState

_SIZE = sa.func.count().label("size")
_NEXT_STATUS = Prepared(
    sa.select(issues.c.status)
    .where(issues.c.project_id == sa.bindparam("project"), issues.c.status > sa.bindparam("after"))
    .order_by(issues.c.status)
    .limit(sa.literal_column("1"))
)


class Tier(NamedTuple):
    """Some issues of one epic that have the same state and priority."""

    epic_id: str
    priority: int
    updated_at: int
    size: int


class _EpicCount(NamedTuple):
    epic_id: str
    status: str
    size: int


def statuses_in_use(call: Call) -> list[str]:
    """The index of epics serves only a query that names the statuses. Each is found by one look-up in it."""
    statuses = [""]
    while following := call.column(str, _NEXT_STATUS, project=call.project_id, after=statuses[-1]):
        statuses += following
    return statuses[1:]


def count_in_epics(call: Call, statuses: Collection[str], epic_ids: Sequence[str]) -> dict[str, Counter[str]]:
    """For each epic, its issues by status."""
    query = (
        sa.select(issues.c.epic_id, issues.c.status, _SIZE)
        .where(issues.c.project_id == call.project_id, issues.c.status.in_(_inline("statuses", statuses)))
        .group_by(issues.c.status, issues.c.epic_id)
    )
    counts = {epic_id: Counter[str]() for epic_id in epic_ids}
    for batch in batches(epic_ids):
        for count in call.all(_EpicCount, query.where(issues.c.epic_id.in_(batch))):
            counts[count.epic_id][count.status] = count.size
    return counts


class Resting:
    def __init__(self, call: Call, epic_id: str | None, statuses: Iterable[str], stirring: Iterable[IssueRow]) -> None:
        """The issues of these statuses, in one epic or in all, other than the `stirring` ones."""
        self._call = call
        is_in_epic = issues.c.epic_id.is_not(None) if epic_id is None else issues.c.epic_id == epic_id
        self._scope = (issues.c.project_id == call.project_id, is_in_epic)
        self._left_out = [issue.id for issue in stirring if cards.state_at_rest(issue.status)]
        self._statuses: dict[CardState, list[str]] = {}
        for status in statuses:
            if state := cards.state_at_rest(status):
                self._statuses.setdefault(state, []).append(status)
        self._counts: dict[CardState, int] = {}

    def tiers(self, state: CardState) -> list[Tier]:
        """Each has the time of its latest change."""
        if state not in self._statuses:
            return []
        query = (
            sa.select(issues.c.epic_id, issues.c.priority, sa.func.max(issues.c.updated_at).label("updated_at"), _SIZE)
            .where(*self._scope, *self._in_state(state))
            .group_by(issues.c.status, issues.c.epic_id, issues.c.priority)
        )
        tiers = self._call.all(Tier, query)
        self._counts[state] = sum(tier.size for tier in tiers)
        return tiers

    def counts(self) -> Counter[CardState]:
        """A state whose tiers were read is not counted again."""
        for state in self._statuses.keys() - self._counts.keys():
            [self._counts[state]] = self._call.column(int, sa.select(_SIZE).where(*self._scope, *self._in_state(state)))
        return Counter(self._counts)

    def first(self, state: CardState, epic_ids: Sequence[str], most: int | None) -> list[IssueRow]:
        """Of each of these epics, the issues in this state that come first: by priority, then the latest."""
        if state not in self._statuses:
            return []
        query = (
            sa.select(*issues.c[IssueRow._fields])
            .where(issues.c.project_id == self._call.project_id, issues.c.epic_id == sa.bindparam("epic"))
            .where(*self._in_state(state))
            .order_by(issues.c.priority, issues.c.updated_at.desc(), issues.c.id)
            .limit(most)
        )
        return [issue for epic_id in epic_ids for issue in self._call.all(IssueRow, query, epic=epic_id)]

    def _in_state(self, state: CardState) -> list[sa.ColumnElement[bool]]:
        conditions: list[sa.ColumnElement[bool]] = [issues.c.status.in_(_inline("statuses", self._statuses[state]))]
        if self._left_out:
            conditions.append(issues.c.id.not_in(_inline("left_out", self._left_out)))
        return conditions


def _inline(name: str, texts: Collection[str]) -> sa.BindParameter[str]:
    """A list that is written into the statement, as it may be longer than a statement's parameters can be."""
    return sa.bindparam(name, list(texts), sa.Text, expanding=True, literal_execute=True)
