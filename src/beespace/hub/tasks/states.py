"""A task's states and transitions. Each is a pure function from a task's status and what happened to the next step.

    from                      on                                            to
    (none)                    create                                        queued
    queued                    start                                         running
    queued, paused            pause                                         paused
    any but running           cancel                                        cancelled
    running                   pause, cancel                                 running, with `wanted` set
    any at rest               resume                                        queued
    paused for a key          supply_key                                    queued
    done                      wake                                          queued
    done                      repair, while it has any left                 queued
    any at rest               request_changes                               queued
    any in a repair           call_off_repair                               paused or cancelled, once it has stopped
    running                   end_turn, with `wanted` set                   what is wanted
                              end_turn: a stage passed, or a fallback       queued
                              end_turn: its pod was lost                    queued, or at last paused
                              end_turn: the last stage passed               done
                              end_turn: it lacks something, or a restart    paused
                              end_turn: a denial, with no fallback left     paused
                              end_turn: an error, a stall or a limit        failed
    any                       a backlog run's halt                          paused or cancelled, once it has stopped
    any                       a backlog run's abandon                       cancelled
    failed, done              a backlog run's retry                         queued
    queued, paused            a backlog run's go_on                         running

`steps.py` has their types. `effects.store` writes a step and carries out what follows from it.
"""

from dataclasses import replace
from typing import assert_never

from beespace.hub.tasks.steps import (
    NO_LANDING,
    AskToStop,
    Effect,
    Enter,
    Fault,
    HandOn,
    HoldBack,
    PastLandings,
    Plan,
    QueueLanding,
    Status,
    Step,
    TakeRole,
    TurnEnd,
    Work,
)
from beespace.protocol.agent_clis import CLI_NAMES
from beespace.protocol.errors import Refused
from beespace.protocol.tasks import (
    ACTIVE_TASKS,
    COMMAND,
    Cause,
    CauseOfRun,
    Cli,
    Denial,
    Opening,
    Program,
    SeenTask,
    StopState,
    TaskState,
    Verdict,
)

# A task in one of these keeps all that it holds, and its sandbox, however long it waits.
UNFINISHED: tuple[TaskState, ...] = (*ACTIVE_TASKS, "paused")
# In these its claim may have passed to another agent. A task that is done keeps its claim until its work lands.
ABANDONED: tuple[TaskState, ...] = ("failed", "cancelled")
# Entering one of these frees its reservations at once. A failed task keeps them for the grace period.
RELEASING: tuple[TaskState, ...] = ("done", "cancelled")

# Two tasks could otherwise wake each other for ever, at their owner's cost.
MOST_WAKES = 10
# A repair that a moving base undoes has not failed, but it has cost a turn. This many are allowed beside the others.
MOST_UNDONE_REPAIRS = 8
# A task that ends its own pod would otherwise go on for ever, as such a turn counts against no cap.
MOST_LOST_PODS = 5


# What a person does.


def create(plan: Plan) -> Step:
    first = plan.stages[0]
    return _enter(Status(plan, first["agent"], first["model"]), "queued")


def pause(task: Status, person: str | None, *, has_open_landing: bool = False, is_in_run: bool = False) -> Step:
    if task.state not in UNFINISHED:
        refusal = f"Task {task.plan.id} is {task.state}, so there is nothing to pause."
        if has_open_landing:
            refusal += f" To keep its work from landing: beespace task cancel {task.plan.id}"
        raise Refused(refusal, code="not_running")
    # A task that waits for a key, or that its backlog run would go on with, is paused anew so that it stays so.
    goes_on_by_itself = task.cause == "key" or (is_in_run and task.cause != "person")
    if task.state == "paused" and not goes_on_by_itself:
        return Step(task)
    return _stop(task, "paused", f"{person} paused it.")


def cancel(task: Status, person: str | None, *, can_stop_landing: bool = False, too_late: str | None = None) -> Step:
    """`too_late` tells the person of a landing that is past stopping."""
    task_id = task.plan.id
    if task.state == "done" and not can_stop_landing:
        if too_late:
            raise Refused(f"Task {task_id} is done. {too_late}", code="too_late")
        raise Refused(f"Task {task_id} is done. `beespace task remove {task_id}` frees its claim.", code="not_running")
    if task.state == "cancelled":
        return Step(task)
    reason = f"{person} cancelled it."
    if too_late:
        reason += f" {too_late}"
    return _stop(task, "cancelled", reason)


def resume(
    task: Status, cli: Cli | None = None, model: str | None = None, note: str | None = None, fault: Fault | None = None
) -> Step:
    """Another turn of the present stage or, with a `fault`, a first repair. The model stays only if the CLI does."""
    if task.state in ACTIVE_TASKS:
        advice = f"Pause it first: beespace task pause {task.plan.id}"
        raise Refused(f"Task {task.plan.id} is {task.state}. {advice}", code="running")
    if fault and task.repair is None:
        task = _at_repairing_stage(task)
    task = replace(task, repair=None, repairs=0, failed_repairs=0)
    if fault:
        task = replace(task, repair=fault.kind, fault_seq=fault.landing_seq, repairs=1)
    if model is None and cli in (None, task.cli):
        model = task.model
    resumed = replace(task, cli=cli or task.cli, model=model, opening="resume", note=note)
    return _enter(replace(resumed, limited=(), wakes=0, retries=0), "queued")


def request_changes(task: Status, note: str) -> Step:
    """A person has reviewed the work here. The repair is for their note alone, and for no landing."""
    return resume(task, note=note, fault=Fault("review", NO_LANDING))


def try_again(task: Status, cli: Cli | None, model: str | None, note: str | None, fault: Fault | None) -> Step:
    """A person unsticks a task of a backlog run. One that is stuck at a cap is queued already."""
    if task.state != "queued":
        return resume(task, cli, model, note, fault)
    if not (cli or model or note):
        return Step(task)
    return resume(replace(task, state="paused"), cli, model, note, fault)


def require_as_seen(task: Status, seen: SeenTask | None) -> None:
    """Refuse a person's decision if the task has moved on since they looked."""
    if seen is None or (task.state, task.turn) == (seen.state, seen.turn):
        return
    if seen.state == "queued" and (task.state, task.turn) == ("running", seen.turn + 1):
        return  # The turn that the person saw waiting has only begun.
    raise Refused(f"Task {task.plan.id} has moved on, and is {task.state} now. Look again, then decide.", code="stale")


def _stop(task: Status, wanted: StopState, reason: str, cause: CauseOfRun | None = None) -> Step:
    """With no `cause`, a person stops it."""
    if task.wanted == "cancelled":
        return Step(task)  # A pause does not soften a cancel that is under way.
    if task.state == "running":
        return Step(replace(task, wanted=wanted, reason=reason, cause=cause), (AskToStop(),))
    return _enter(task, wanted, reason, cause or "person")


# What a backlog run does.


def halt(task: Status, wanted: StopState, cause: CauseOfRun, reason: str) -> Step:
    """Unlike a person, a run can cancel a task that is done, so that its claim is free for others."""
    if task.state == "cancelled" or task.wanted == wanted:
        return Step(task)
    return _stop(task, wanted, reason, cause)


def abandon(task: Status, reason: str) -> Step:
    """Its machine has vanished, so no report will end a running turn."""
    return _enter(task, "cancelled", reason, "machine_gone")


def retry(task: Status) -> Step:
    return _enter(replace(task, opening="resume", retries=task.retries + 1), "queued")


def go_on(task: Status, cli: Program, denial: Denial | None) -> Step:
    """Start a turn with `cli`. `denial` is why the task's last CLI is held back, if it is."""
    if task.state == "paused":
        task = replace(task, state="queued", limited=(), opening=_opening_to_go_on(task))
    if cli == task.cli:
        return start(task)
    stage = task.plan.stages[task.stage]
    started = start(replace(task, cli=cli, model=stage["model"] if cli == stage["agent"] else None))
    return _after(HandOn(task.cli, denial), started) if denial else started


# What happens when a worker asks for turns. Each leaves a task alone that it does not apply to.


def start(task: Status) -> Step:
    if task.state != "queued":
        return Step(task)
    return _enter(replace(task, turn=task.turn + 1), "running")


def supply_key(task: Status) -> Step:
    if (task.state, task.cause) != ("paused", "key"):
        return Step(task)
    return _enter(task, "queued")


def wake(task: Status, message_seq: int) -> Step:
    """A question has come for the task."""
    if task.state != "done" or task.cli == COMMAND or task.wakes >= MOST_WAKES:
        return Step(task)
    woken = replace(task, opening="question", note=None, woken_seq=message_seq, wakes=task.wakes + 1)
    return _enter(woken, "queued")


# What happens when a landing fails.


def repair(task: Status, fault: Fault) -> Step:
    """Send the work back to its agent. With no repair left, the task stays done and waits for a person."""
    if task.state != "done":
        return Step(task)
    failed_repairs = task.failed_repairs + 1 if fault.is_failed_repair else task.failed_repairs
    if fault.kind == "review":  # A reviewer gives the work a new start, as a person's `resume` does.
        failed_repairs = 0
    task = replace(task, fault_seq=fault.landing_seq, failed_repairs=failed_repairs)
    most = task.plan.most_repairs
    if failed_repairs >= most or task.repairs >= most + MOST_UNDONE_REPAIRS:
        return Step(task)
    begun = replace(task, repair=fault.kind, repairs=task.repairs + 1, opening="repair", note=None)
    return _enter(_at_repairing_stage(begun), "queued")


def call_off_repair(task: Status, wanted: StopState, reason: str) -> Step:
    """The pull request that the repair is for has ended."""
    if task.repair is None or task.state == "cancelled":
        return Step(task)
    return _stop(task, wanted, reason)


def _at_repairing_stage(task: Status) -> Status:
    """A pipeline goes back to its last agent or, if it has none, to its start. The commands after that run again."""
    stages = task.plan.stages
    number = max((number for number, stage in enumerate(stages) if stage["agent"] != COMMAND), default=0)
    if number == task.stage:
        return task
    return replace(task, stage=number, cli=stages[number]["agent"], model=stages[number]["model"])


# The end of a running task's turn.


def end_turn(task: Status, end: TurnEnd, past: PastLandings) -> Step:
    if end.outcome != "pod_lost":
        task = replace(task, lost_pods=0)
    if end.outcome == "done" and not end.lacked_hooks:
        return _pass_stage(task, end, past)
    if task.wanted:
        reason = f"{task.reason} {end.reason}" if end.outcome == "error" else task.reason
        return _enter(task, task.wanted, reason, task.cause or "person")
    return _fall_short(task, end)


def judge(work: Work) -> Verdict:
    """The one rule for whether a task's work may land with no person looking at it."""
    if work.commit is None or work.concerns:
        return "held_back"
    return "unchanged" if work.is_unchanged else "may_land"


def _fall_short(task: Status, end: TurnEnd) -> Step:
    # A task that was woken for a question has finished its work, whatever comes of the answer.
    was_woken = task.opening == "question"
    reason = end.reason or None
    match end.outcome:
        case "done":
            reason = (
                f"Our hooks never ran, so {task.cli} worked unaware of the others. "
                "Do the repo's settings turn them off?"
            )
            return _enter(task, "failed", reason, "error")
        case "error" | "deadline" | "stalled" | "limit":
            if was_woken:
                return _enter(task, "done", f"It could not answer a question. {end.reason}")
            return _enter(task, "failed", reason, end.outcome)
        case "not_ready":
            return _enter(task, "done" if was_woken else "paused", reason, "error")
        case "no_key":  # The opening stays, so that a question is still answered once the key comes.
            advice = f"To go on, run in a shell that has what it lacks: beespace task resume {task.plan.id}"
            return _enter(task, "paused", f"{end.reason} {advice}", "key")
        case "pod_lost":
            return _after_lost_pod(task, end.reason)
        case "restart" | "stopped":
            reason = f"The background process ended while it ran. {_how_to_resume(task, task.cli)}"
            return _enter(task, "paused", reason, "restart")
        case "rate_limit" | "no_credit" | "bad_key":
            return _fall_back(task, end.outcome, end.reason)
        case _:
            assert_never(end.outcome)


def _after_lost_pod(task: Status, complaint: str) -> Step:
    lost_pods = task.lost_pods + 1
    if lost_pods < MOST_LOST_PODS:
        return _enter(replace(task, opening=_opening_to_go_on(task), lost_pods=lost_pods), "queued")
    reason = f"{complaint} It has lost {lost_pods} pods in a row. {_how_to_resume(task, task.cli)}"
    return _enter(replace(task, lost_pods=0), "done" if task.opening == "question" else "paused", reason, "error")


def _fall_back(task: Status, denial: Denial, complaint: str) -> Step:
    limited = (*task.limited, task.cli)
    if untried := [cli for cli in task.plan.fallback if cli not in limited]:
        opening: Opening = "question" if task.opening == "question" else "resume"
        handed_on = replace(task, cli=untried[0], model=None, limited=limited, opening=opening)
        return _after(HandOn(task.cli, denial), _enter(handed_on, "queued"))
    other_cli = next((cli for cli in CLI_NAMES if cli not in limited), None)
    return _enter(task, "paused", _why_denied(task, denial, complaint, other_cli), denial)


def _why_denied(task: Status, denial: Denial, complaint: str, other_cli: Cli | None) -> str:
    """The cause, in the vendor's words too, and the next step."""
    resume = f"`beespace task resume {task.plan.id}`"
    match denial:
        case "rate_limit":
            cause = f"{task.cli} is rate-limited"
            advice = _how_to_resume(task, other_cli or task.cli)
        case "no_credit":
            cause = f"{task.cli} is out of credit"
            advice = f"Add credit or raise the account's spending limit, then run {resume}."
        case "bad_key":
            cause = f"{task.cli}'s key or login was refused"
            advice = f"Set a key that works, or log in again, then run {resume} in that shell."
        case _:
            assert_never(denial)
    if other_cli and denial != "rate_limit":
        advice += f" To hand it on instead, add `--agent {other_cli}`."
    if complaint := complaint[:300].rstrip(". "):
        cause += f": {complaint}"
    return f"{cause}. {advice}"


def _pass_stage(task: Status, end: TurnEnd, past: PastLandings) -> Step:
    task = replace(task, limited=())
    stages = task.plan.stages
    is_command_stage = task.plan.is_pipeline and stages[task.stage]["agent"] == COMMAND
    if is_command_stage and task.cli != COMMAND and task.opening != "question":
        # An agent was called in to mend what the stage's command found. Only that command can pass the stage.
        return _queue_unless_stopped(replace(task, cli=COMMAND, model=None, opening="stage", note=None))
    if task.stage + 1 < len(stages):
        stage = stages[task.stage + 1]
        advanced = replace(
            task, stage=task.stage + 1, cli=stage["agent"], model=stage["model"], opening="stage", note=None
        )
        return _after(TakeRole(stage["role"]), _queue_unless_stopped(advanced))
    if task.wanted:
        return _enter(task, task.wanted, task.reason, task.cause or "person")
    return _complete(task, end, past)


def _complete(task: Status, end: TurnEnd, past: PastLandings) -> Step:
    """The last stage has passed."""
    done = _enter(replace(task, repair=None), "done", end.reason or None)
    was_woken = task.opening == "question"
    if was_woken and (past.is_held_back or past.is_vetoed):
        return done  # The work waits for a person, and this turn was another agent's doing.
    verdict = judge(end.work)
    judged = replace(done.status, verdict=verdict)
    effects = list(done.effects)
    if task.plan.lands and verdict == "held_back":
        effects.append(HoldBack(_why_held_back(task, end.work)))
    elif task.plan.lands and verdict == "may_land" and end.work.commit:
        # Only a turn that a person began offers a cancelled commit again.
        settled = past.tried_commits | past.cancelled_commits if was_woken else past.tried_commits
        if task.repair or end.work.commit not in settled:
            effects.append(QueueLanding(end.work.commit, was_woken, is_repaired=task.repair is not None))
        elif past.fault and past.fault.landing_seq > task.fault_seq:  # Its landing failed during this turn.
            return Step(repair(judged, past.fault).status, done.effects)
    return Step(judged, tuple(effects))


def _why_held_back(task: Status, work: Work) -> str:
    concerns = " ".join(work.concerns) or "Its work was not saved."
    return f"It was held back. {concerns} To land the branch as it is: beespace land {task.plan.id}"


def _opening_to_go_on(task: Status) -> Opening:
    """After a turn that was cut short. A question is still to be answered, and a repair still to be made."""
    has_begun = task.turn > 0 and task.opening in ("start", "stage")
    return "resume" if has_begun else task.opening


def _how_to_resume(task: Status, cli: Program) -> str:
    advice = f"To go on: beespace task resume {task.plan.id}"
    return advice if cli == task.cli else f"{advice} --agent {cli}"


def _queue_unless_stopped(task: Status) -> Step:
    if task.wanted:
        return _enter(task, task.wanted, task.reason, task.cause or "person")
    return _enter(task, "queued")


def _enter(task: Status, state: TaskState, reason: str | None = None, cause: Cause | None = None) -> Step:
    return Step(replace(task, state=state, reason=reason, cause=cause, wanted=None), (Enter(),))


def _after(effect: Effect, step: Step) -> Step:
    """The same step, with another effect before its own."""
    return Step(step.status, (effect, *step.effects))
