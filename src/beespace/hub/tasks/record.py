"""A task's row: finding it, and reading it as a status and as a view."""

import json
from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from beespace.hub.landings.record import HAS_STOPPED
from beespace.hub.runtime.call import Call
from beespace.hub.runtime.clock import iso, iso_or_none
from beespace.hub.store.schema import agents, backlog_runs, issues, landings, pull_requests, tasks
from beespace.hub.tasks.states import MOST_WAKES, UNFINISHED
from beespace.hub.tasks.steps import NO_LANDING, Plan, Status
from beespace.protocol.backlog import OPEN_RUNS
from beespace.protocol.errors import NotFound, Refused
from beespace.protocol.tasks import (
    COMMAND,
    Cause,
    Opening,
    Program,
    Repair,
    RepairKind,
    StopState,
    Task,
    TaskState,
    Verdict,
)


@dataclass(frozen=True, slots=True)
class TaskRow:
    id: str
    agent_id: str
    prompt: str
    issue_id: str | None
    pipeline: str | None
    # `stages`, `fallback` and `limited` are JSON lists.
    stages: str
    stage: int
    cli: Program
    model: str | None
    fallback: str
    limited: str
    deadline_seconds: int
    lands: bool
    in_pod: bool | None
    state: TaskState
    wanted: StopState | None
    reason: str | None
    cause: Cause | None
    turn: int
    opening: Opening
    note: str | None
    has_session: bool | None
    wakes: int
    woken_seq: int
    verdict: Verdict | None
    last_cli: str | None
    last_words: str | None
    created_at: int
    started_at: int | None
    ended_at: int | None
    did_not_land: bool | None
    most_repairs: int
    repair: RepairKind | None
    fault_seq: int
    repairs: int
    failed_repairs: int
    no_change_reason: str | None
    run_id: str | None
    retries: int
    lost_pods: int
    continues: str | None
    issue_title: str | None
    pull_request: str | None
    cleared_turn: int | None
    is_archived: bool
    # This is its run's.
    needs_review: bool | None
    # These are its agent's.
    alias: str
    repo_id: str
    machine_id: str
    vetoed_by: str | None


_LAST_LANDING_STOPPED = (
    sa.select(HAS_STOPPED)
    .where(landings.c.project_id == tasks.c.project_id, landings.c.agent_id == tasks.c.agent_id)
    .order_by(landings.c.seq.desc())
    .limit(1)
    .scalar_subquery()
)
# A task of format 0002 may have been held back with no landing to record that.
_WAS_NOT_QUEUED = (tasks.c.verdict == "held_back") | ((tasks.c.verdict == "unchanged") & tasks.c.issue_id.is_not(None))
_IS_STUCK = sa.func.coalesce(_LAST_LANDING_STOPPED, _WAS_NOT_QUEUED)
# A task that was not to land by itself can be landed later. Asking for that when it has nothing to land is no failure.
_LATER_LANDING_STOPPED = _LAST_LANDING_STOPPED.where(landings.c.cause.is_distinct_from("nothing_to_land"))
_DID_NOT_LAND = sa.case((tasks.c.state != "done", False), (tasks.c.lands, _IS_STUCK), else_=_LATER_LANDING_STOPPED)
_OF_ITS_RUN = (backlog_runs.c.project_id == tasks.c.project_id) & (backlog_runs.c.id == tasks.c.run_id)
# While its run is open, only the run gives a task a turn.
IS_IN_OPEN_RUN = sa.exists().where(_OF_ITS_RUN, backlog_runs.c.state.in_(OPEN_RUNS))
# Its machine vanished, and another task was to go on with its work.
IS_HANDED_OVER = tasks.c.cause.is_not_distinct_from("machine_gone")
# Its agent has no work to compare with others', as that is on the base or is another task's by now.
IS_WITHDRAWN = IS_HANDED_OVER | tasks.c.cleared_turn.is_not_distinct_from(tasks.c.turn)
# Whether it can be read, given a join with its agent.
IS_ON_RECORD = agents.c.retired_at.is_(None) | tasks.c.is_archived
_NEEDS_REVIEW = sa.select(backlog_runs.c.needs_review).where(_OF_ITS_RUN).scalar_subquery()
_OF_ITS_ISSUE = (issues.c.project_id == tasks.c.project_id) & (issues.c.id == tasks.c.issue_id)
_ISSUE_TITLE = sa.select(issues.c.title).where(_OF_ITS_ISSUE).scalar_subquery()
_PULL_REQUEST = (
    sa.select(sa.func.max(pull_requests.c.url))
    .where(pull_requests.c.agent_id == tasks.c.agent_id, pull_requests.c.state == "open")
    .scalar_subquery()
)
_ALL = (
    sa.select(*(column for column in tasks.c if column.name != "diff"))
    .add_columns(*agents.c["alias", "repo_id", "machine_id", "vetoed_by"], _DID_NOT_LAND.label("did_not_land"))
    .add_columns(_NEEDS_REVIEW.label("needs_review"), _ISSUE_TITLE.label("issue_title"))
    .add_columns(_PULL_REQUEST.label("pull_request"))
    .join(agents)
    .order_by(tasks.c.created_at, tasks.c.id)
)
_LIVE = _ALL.where(tasks.c.project_id == sa.bindparam("project"), agents.c.retired_at.is_(None))
_BY_ID = _LIVE.where(tasks.c.id == sa.bindparam("task"))
# A worker asks for these at every event of a backlog run. SQLAlchemy takes longer over a new statement of this size
# than the database does to answer it.
_ON_MACHINE = _LIVE.where(agents.c.machine_id == sa.bindparam("machine"))
_UNFINISHED = _ON_MACHINE.where(tasks.c.state.in_(UNFINISHED))
_STARTABLE = _ON_MACHINE.where(tasks.c.state == "queued", ~IS_IN_OPEN_RUN)
# `states.wake` would pass the other tasks over too. Leaving them out here spares a look at their messages. A backlog
# run spends only on its issues.
_WAKEABLE = _ON_MACHINE.where(
    tasks.c.state == "done", tasks.c.cli != COMMAND, tasks.c.wakes < MOST_WAKES, tasks.c.run_id.is_(None)
)
_MACHINES_RUNNING = (
    sa.select(agents.c.machine_id).join(tasks).where(tasks.c.state == "running", agents.c.retired_at.is_(None))
)


def in_project(call: Call, *conditions: sa.ColumnElement[bool], with_archived: bool = False) -> list[TaskRow]:
    """The project's tasks that meet the conditions, oldest first."""
    is_wanted = IS_ON_RECORD if with_archived else agents.c.retired_at.is_(None)
    return call.all(TaskRow, _ALL.where(tasks.c.project_id == call.project_id, is_wanted, *conditions))


def unfinished_here(call: Call) -> list[TaskRow]:
    """Those on the caller's machine, oldest first."""
    return call.all(TaskRow, _UNFINISHED, project=call.project_id, machine=call.caller.machine_id)


def startable_here(call: Call) -> list[TaskRow]:
    """The queued tasks on the caller's machine that no open run decides on, oldest first."""
    return call.all(TaskRow, _STARTABLE, project=call.project_id, machine=call.caller.machine_id)


def wakeable_here(call: Call) -> list[TaskRow]:
    """The tasks on the caller's machine to which a question could give another turn, oldest first."""
    return call.all(TaskRow, _WAKEABLE, project=call.project_id, machine=call.caller.machine_id)


def find(call: Call, text: str, *, with_archived: bool = False) -> TaskRow:
    """By its id, its branch, or a unique beginning of either."""
    if task := call.first(TaskRow, _BY_ID, project=call.project_id, task=text):
        return task
    is_named = tasks.c.id.startswith(text.lower().removeprefix("task-"), autoescape=True)
    matches = in_project(call, is_named, with_archived=True)
    if len(matches) > 1:
        raise Refused(f"'{text}' could be several tasks. Give the whole id.", code="ambiguous")
    if not matches:
        raise NotFound(f"There is no task '{text}'. `beespace task list` shows them.", code="unknown_task")
    if matches[0].is_archived and not with_archived:
        raise Refused(
            f"Task {matches[0].id} has landed, and only its record is left.",
            advice="For more work, start another: beespace task run",
            code="archived",
        )
    return matches[0]


def withdrawn_agents(call: Call) -> set[str]:
    """The ids of the agents that have not retired, but whose work is no longer compared with others'."""
    of_live_agents = sa.select(agents.c.id).join(tasks).where(agents.c.retired_at.is_(None))
    return set(call.column(str, of_live_agents.where(agents.c.project_id == call.project_id, IS_WITHDRAWN)))


def count_running(call: Call) -> dict[str, int]:
    """By machine, how many tasks it runs. They are counted in every project, as projects share a machine."""
    return Counter(call.column(str, _MACHINES_RUNNING))


def update(call: Call, task: TaskRow) -> sa.Update:
    """A statement for columns that are no part of the task's status. Those that are change only by `effects.store`."""
    return tasks.update().filter_by(project_id=call.project_id, id=task.id)


def status_of(row: TaskRow) -> Status:
    plan = Plan(
        id=row.id,
        stages=tuple(json.loads(row.stages)),
        is_pipeline=bool(row.pipeline),
        fallback=tuple(json.loads(row.fallback)),
        lands=row.lands,
        most_repairs=row.most_repairs,
    )
    return Status(
        plan=plan,
        cli=row.cli,
        model=row.model,
        state=row.state,
        cause=row.cause,
        reason=row.reason,
        wanted=row.wanted,
        stage=row.stage,
        turn=row.turn,
        opening=row.opening,
        note=row.note,
        limited=tuple(json.loads(row.limited)),
        wakes=row.wakes,
        woken_seq=row.woken_seq,
        verdict=row.verdict,
        retries=row.retries,
        lost_pods=row.lost_pods,
        repair=row.repair,
        fault_seq=row.fault_seq,
        repairs=row.repairs,
        failed_repairs=row.failed_repairs,
    )


def columns_of(status: Status) -> dict[str, object]:
    return {
        "cli": status.cli,
        "model": status.model,
        "state": status.state,
        "cause": status.cause,
        "reason": status.reason,
        "wanted": status.wanted,
        "stage": status.stage,
        "turn": status.turn,
        "opening": status.opening,
        "note": status.note,
        "limited": json.dumps(status.limited),
        "wakes": status.wakes,
        "woken_seq": status.woken_seq,
        "verdict": status.verdict,
        "retries": status.retries,
        "lost_pods": status.lost_pods,
        "repair": status.repair,
        "fault_seq": status.fault_seq,
        "repairs": status.repairs,
        "failed_repairs": status.failed_repairs,
    }


def repair_view(kind: RepairKind | None, number: int, fault_seq: int) -> Repair | None:
    if kind is None:
        return None
    return Repair(kind=kind, number=number, landing=None if fault_seq == NO_LANDING else f"l{fault_seq}")


def view(row: TaskRow) -> Task:
    return Task(
        id=row.id,
        state=row.state,
        branch=row.alias,
        reason=row.reason,
        cause=row.cause,
        prompt=row.prompt,
        issue_id=row.issue_id,
        issue_title=row.issue_title,
        agent=row.cli,
        model=row.model,
        fallback=json.loads(row.fallback),
        pipeline=row.pipeline,
        stages=json.loads(row.stages),
        stage=row.stage,
        wanted=row.wanted,
        turn=row.turn,
        opening=row.opening,
        note=row.note,
        lands=row.lands,
        verdict=row.verdict,
        did_not_land=bool(row.did_not_land),
        pull_request=row.pull_request,
        repair=repair_view(row.repair, row.repairs, row.fault_seq),
        failed_repairs=row.failed_repairs,
        most_repairs=row.most_repairs,
        no_change_reason=row.no_change_reason,
        run_id=row.run_id,
        continues=row.continues,
        is_archived=row.is_archived,
        in_pod=row.in_pod,
        deadline_seconds=row.deadline_seconds,
        last_agent=row.last_cli,
        last_words=row.last_words,
        workspace_id=row.agent_id,
        repo_id=row.repo_id,
        created_at=iso(row.created_at),
        started_at=iso_or_none(row.started_at),
        ended_at=iso_or_none(row.ended_at),
    )
