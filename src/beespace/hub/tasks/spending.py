"""The record of what each turn of a task used. It lasts as long as the project, whatever becomes of the task."""

from dataclasses import dataclass

import sqlalchemy as sa

from beespace.hub.runtime.call import Call
from beespace.hub.runtime.operation import OWNERS, operation
from beespace.hub.store.schema import agents, task_turns, tasks
from beespace.hub.tasks import record
from beespace.hub.tasks.record import TaskRow
from beespace.hub.tasks.steps import Status
from beespace.protocol.spending import (
    MICRODOLLARS_PER_DOLLAR,
    SpendingByTask,
    SpendingList,
    SpendingShow,
    Spent,
    TaskSpending,
    Tokens,
    TurnSpending,
    TurnUsage,
)
from beespace.protocol.task_turns import Outcome
from beespace.protocol.tasks import COMMAND, Program


@dataclass(frozen=True, slots=True)
class _Sums:
    turns: int
    command_turns: int
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    microdollars: int
    turns_lacking_tokens: int
    turns_lacking_cost: int


@dataclass(frozen=True, slots=True)
class _SumsOfTask(_Sums):
    task_id: str


@dataclass(frozen=True, slots=True)
class _SumsOfIssue(_Sums):
    issue_id: str


@dataclass(frozen=True, slots=True)
class _SumsOfTurn(_Sums):
    turn: int
    cli: Program | None
    model: str | None


def _sum_of(name: str, condition: sa.ColumnElement[bool], amount: sa.ColumnElement[int] | int = 1) -> sa.Label[int]:
    total = sa.func.coalesce(sa.func.sum(sa.case((condition, amount), else_=0)), 0)
    return sa.cast(total, sa.BigInteger).label(name)


_UNCOUNTED: tuple[Outcome, ...] = ("rate_limit", "no_credit", "bad_key", "no_key", "not_ready", "pod_lost")
_IS_METERED = task_turns.c.cli.is_distinct_from(COMMAND)
_AMOUNTS = task_turns.c["input_tokens", "cached_input_tokens", "output_tokens", "microdollars"]
_SUMS = sa.select(
    sa.func.count().label("turns"),
    _sum_of("command_turns", task_turns.c.cli == COMMAND),
    *(_sum_of(amount.name, _IS_METERED, amount) for amount in _AMOUNTS),
    _sum_of("turns_lacking_tokens", _IS_METERED & ~task_turns.c.has_all_tokens),
    _sum_of("turns_lacking_cost", _IS_METERED & ~task_turns.c.has_all_cost),
).select_from(task_turns)


@operation(SpendingShow, OWNERS)
def show(call: Call, request: SpendingShow) -> TaskSpending:
    """What a task has used, turn by turn and in all, and what its issue has."""
    task = record.find(call, request.id, with_archived=True)
    in_project = _SUMS.where(task_turns.c.project_id == call.project_id)
    of_task = in_project.where(task_turns.c.task_id == task.id)
    of_issue = in_project.where(task_turns.c.issue_id == task.issue_id)
    turn = task_turns.c["turn", "cli", "model"]
    turns = call.all(_SumsOfTurn, of_task.add_columns(*turn).group_by(*turn).order_by(task_turns.c.turn))
    return TaskSpending(
        turns=[TurnSpending(turn=row.turn, agent=row.cli, model=row.model, spent=_view(row)) for row in turns],
        task=_view(call.one(_Sums, of_task)),
        issue=_view(call.one(_Sums, of_issue)) if task.issue_id else None,
    )


@operation(SpendingList, OWNERS)
def listing(call: Call, request: SpendingList) -> SpendingByTask:
    """What each task of an issue or of the project has used, and the sum, which includes removed tasks."""
    sums = _SUMS.where(task_turns.c.project_id == call.project_id)
    if request.issue:
        sums = sums.where(task_turns.c.issue_id == request.issue)
    kept = sa.select(tasks.c.id).join(agents).where(tasks.c.project_id == call.project_id, record.IS_ON_RECORD)
    by_task = (
        sums.add_columns(task_turns.c.task_id).where(task_turns.c.task_id.in_(kept)).group_by(task_turns.c.task_id)
    )
    return SpendingByTask(
        tasks={row.task_id: _view(row) for row in call.all(_SumsOfTask, by_task)}, total=_view(call.one(_Sums, sums))
    )


def begin_turn(call: Call, task: TaskRow, running: Status) -> None:
    """A turn is on record from its start, so one whose worker never reports still counts, as unknown."""
    call.change(
        task_turns.insert(),
        project_id=call.project_id,
        task_id=task.id,
        turn=running.turn,
        issue_id=task.issue_id,
        cli=running.cli,
        model=running.model,
        started_at=call.now,
        run_id=task.run_id,
        is_counted=True,
        **_columns_of(TurnUsage()),
    )


def note(call: Call, task: TaskRow, usage: TurnUsage) -> None:
    """Replace the figures of the running turn. So a report that comes twice counts once."""
    of_turn = task_turns.update().filter_by(project_id=call.project_id, task_id=task.id, turn=task.turn)
    call.change(of_turn.values(_columns_of(usage)))


def note_outcome(call: Call, task: TaskRow, outcome: Outcome) -> None:
    """A turn that was denied or could not begin uses up none of a cap on turns. Its tokens count all the same."""
    if outcome in _UNCOUNTED:
        of_turn = task_turns.update().filter_by(project_id=call.project_id, task_id=task.id, turn=task.turn)
        call.change(of_turn.values(is_counted=False))


def of_run(call: Call, run_id: str) -> Spent:
    return _view(
        call.one(_Sums, _SUMS.where(task_turns.c.project_id == call.project_id, task_turns.c.run_id == run_id))
    )


def by_issue(call: Call) -> dict[str, Spent]:
    """What each issue that has had a turn has used over its lifetime."""
    has_issue = (task_turns.c.project_id == call.project_id) & task_turns.c.issue_id.is_not(None)
    query = _SUMS.add_columns(task_turns.c.issue_id).where(has_issue).group_by(task_turns.c.issue_id)
    return {row.issue_id: _view(row) for row in call.all(_SumsOfIssue, query)}


def _columns_of(usage: TurnUsage) -> dict[str, object]:
    return {
        "input_tokens": usage.input,
        "cached_input_tokens": usage.cached_input,
        "output_tokens": usage.output,
        "has_all_tokens": usage.has_all_tokens,
        "microdollars": usage.microdollars,
        "has_all_cost": usage.has_all_cost,
    }


def _view(sums: _Sums) -> Spent:
    """The one rule for figures: a zero is given only if it is certain, and a part is marked as one."""
    has_only_commands = 0 < sums.turns == sums.command_turns
    has_all_tokens = not (has_only_commands or sums.turns_lacking_tokens)
    has_all_cost = not (has_only_commands or sums.turns_lacking_cost)
    tokens = Tokens(
        input=sums.input_tokens,
        cached_input=sums.cached_input_tokens,
        output=sums.output_tokens,
        total=sums.input_tokens + sums.cached_input_tokens + sums.output_tokens,
    )
    return Spent(
        turns=sums.turns,
        command_turns=sums.command_turns,
        tokens=tokens if tokens["total"] or has_all_tokens else None,
        has_all_tokens=has_all_tokens,
        cost_usd=sums.microdollars / MICRODOLLARS_PER_DOLLAR if sums.microdollars or has_all_cost else None,
        has_all_cost=has_all_cost,
    )
