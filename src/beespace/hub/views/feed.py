"""The Sessions Hub: a project's issues by epic, filtered, ordered and cut into pages.

The issues in which something stirs are read and judged one by one, and so are all that a search looks through.
`resting.py` stands for the others.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from beespace.hub.issues import epics
from beespace.hub.issues.record import BOOKKEEPING, DELETED
from beespace.hub.runtime.call import Call, batches
from beespace.hub.runtime.operation import MEMBERS, operation
from beespace.hub.store.schema import issues
from beespace.hub.views import cards, resting
from beespace.hub.views.cards import Circumstances, IssueRow
from beespace.hub.views.resting import Resting, Tier
from beespace.protocol.issue_record import CLOSED, OPEN
from beespace.protocol.views import CARD_STATES, CardGroup, CardGroups, CardState, FeedList

_IS_GROUPED = issues.c.epic_id.is_not(None)
_IS_SHOWN = sa.and_(issues.c.status != DELETED, issues.c.issue_type.not_in(BOOKKEEPING))

# Issues by their states. Each list is in the order of a page: by priority, then the latest first.
_ByState = Mapping[CardState, Sequence[IssueRow]]


class _Heading(NamedTuple):
    id: str
    title: str
    status: str


@operation(FeedList, MEMBERS)
def feed(call: Call, request: FeedList) -> CardGroups:
    """Issues grouped by epic, those that most need a person first."""
    known = cards.circumstances(call)
    statuses = resting.statuses_in_use(call)
    read, at_rest = _matching(call, request, known, statuses)
    state_of = cards.states(call, read, known)
    by_state = _by_state(read, state_of, _states_shown(request))
    matching = _count_by_epic(by_state, at_rest)
    counts = Counter(state_of.values()) + at_rest.counts()

    # Within one epic, `skip` counts issues. Otherwise it counts epics.
    epic_ids = list(matching)[0 if request.epic else request.skip :][: request.most_epics or None]
    page = _page(epic_ids, by_state, at_rest, request.skip if request.epic else 0, request.most_tasks)

    shown = [issue for of_epic in page.values() for issue in of_epic]
    state_of |= cards.states(call, [issue for issue in shown if issue.id not in state_of], known)
    card_of = cards.build(call, shown, known, state_of)
    headings = _headings(call, epic_ids)
    progress = resting.count_in_epics(call, statuses, epic_ids)
    groups = [
        CardGroup(
            id=epic_id,
            title=headings[epic_id].title if epic_id in headings else _title_by_name(epic_id),
            status=headings[epic_id].status if epic_id in headings else OPEN,
            done=progress[epic_id][CLOSED],
            total=progress[epic_id].total(),
            matching=matching[epic_id],
            tasks=[card_of[issue.id] for issue in page[epic_id]],
        )
        for epic_id in epic_ids
    ]
    return CardGroups(groups=groups, group_count=len(matching), counts={state: counts[state] for state in CARD_STATES})


def _matching(
    call: Call, request: FeedList, known: Circumstances, statuses: Sequence[str]
) -> tuple[list[IssueRow], Resting]:
    """The issues that pass every filter but the one by state: those that had to be read, and the others."""
    words = request.search.lower().split()
    alias_key = request.owner and request.owner.lower()
    in_epic = issues.c.epic_id == request.epic if request.epic else _IS_GROUPED
    if request.id:
        read = [issue for issue in _with_id(call, request.id) if request.epic in (None, issue.epic_id)]
    elif alias_key:
        held = [issue_id for issue_id in known.holders if _is_held_by(issue_id, alias_key, known)]
        read = _read(call, in_epic, issues.c.assignee == alias_key, or_ids=held)
    elif words:
        read = _read(call, in_epic, sa.true())
    else:
        read = _read(call, in_epic, issues.c.status.in_(cards.STIRRING_STATUSES), or_ids=known.stirring_ids)
        read = [issue for issue in read if issue.status != CLOSED]
        return read, Resting(call, request.epic, statuses, read)

    if alias_key:
        read = [issue for issue in read if issue.assignee == alias_key or _is_held_by(issue.id, alias_key, known)]
    if words:
        headings = _headings(call, list({issue.epic_id for issue in read}))
        read = [issue for issue in read if _has_words(issue, headings.get(issue.epic_id), words)]
    return read, Resting(call, request.epic, [], [])


def _read(
    call: Call, in_epic: sa.ColumnElement[bool], condition: sa.ColumnElement[bool], or_ids: Collection[str] = ()
) -> list[IssueRow]:
    query = sa.select(*issues.c[IssueRow._fields]).where(issues.c.project_id == call.project_id, in_epic)
    by_id = {issue.id: issue for issue in call.all(IssueRow, query.where(condition))}
    for batch in batches([issue_id for issue_id in or_ids if issue_id not in by_id]):
        by_id |= {issue.id: issue for issue in call.all(IssueRow, query.where(issues.c.id.in_(batch)))}
    return list(by_id.values())


def _with_id(call: Call, issue_id: str) -> list[IssueRow]:
    """An epic has a card only when it is asked for by its id, and so no epic of its own is stored for it."""
    read = _read(call, _IS_SHOWN, issues.c.id == issue_id)
    return [issue._replace(epic_id=issue.epic_id or epics.nearest(call, [issue.id])[issue.id]) for issue in read]


def _headings(call: Call, epic_ids: Sequence[str]) -> dict[str, _Heading]:
    """A group that is named by the start of its issues' ids may have none."""
    query = sa.select(*issues.c[_Heading._fields]).where(issues.c.project_id == call.project_id, _IS_SHOWN)
    found = (call.all(_Heading, query.where(issues.c.id.in_(batch))) for batch in batches(epic_ids))
    return {heading.id: heading for batch in found for heading in batch}


def _title_by_name(epic_id: str) -> str:
    return "No epic" if epic_id == epics.NO_EPIC else epic_id


def _is_held_by(issue_id: str, alias_key: str, known: Circumstances) -> bool:
    return any(agent.alias_key == alias_key for agent in known.holders.get(issue_id, ()))


def _has_words(issue: IssueRow, epic: _Heading | None, words: Sequence[str]) -> bool:
    text = f"{issue.id} {issue.title} {epic.title if epic else ''}".lower()
    return all(word in text for word in words)


def _states_shown(request: FeedList) -> Sequence[CardState]:
    if request.state:
        return [request.state]
    if request.with_completed or request.search.strip():
        return CARD_STATES
    return [state for state in CARD_STATES if state != "completed"]


def _by_state(read: Iterable[IssueRow], state_of: Mapping[str, CardState], states: Sequence[CardState]) -> _ByState:
    by_state: dict[CardState, list[IssueRow]] = {state: [] for state in states}
    for issue in sorted(read, key=lambda issue: (issue.priority, -issue.updated_at, issue.id)):
        if state_of[issue.id] in by_state:
            by_state[state_of[issue.id]].append(issue)
    return by_state


def _count_by_epic(by_state: _ByState, at_rest: Resting) -> dict[str, int]:
    """How many issues each epic has in these states. The epics are in the order of their first issues."""
    sizes: dict[str, int] = {}
    for state, read in by_state.items():
        tiers = [*(Tier(issue.epic_id, issue.priority, issue.updated_at, 1) for issue in read), *at_rest.tiers(state)]
        for tier in sorted(tiers, key=lambda tier: (tier.priority, -tier.updated_at, tier.epic_id)):
            sizes[tier.epic_id] = sizes.get(tier.epic_id, 0) + tier.size
    return sizes


def _page(
    epic_ids: Sequence[str], by_state: _ByState, at_rest: Resting, skipped: int, most: int
) -> dict[str, list[IssueRow]]:
    """A state's issues were either all read, or are all at rest. A `most` of 0 is no limit."""
    end = skipped + most if most else None
    page: dict[str, list[IssueRow]] = {epic_id: [] for epic_id in epic_ids}
    for state, read in by_state.items():
        unfilled = [epic_id for epic_id in epic_ids if end is None or len(page[epic_id]) < end]
        for issue in (*read, *at_rest.first(state, unfilled, end)):
            if issue.epic_id in page:
                page[issue.epic_id].append(issue)
    return {epic_id: of_epic[skipped:end] for epic_id, of_epic in page.items()}
