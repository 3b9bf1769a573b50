"""A task's turns and output, as a worker runs and reports them."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from beespace.protocol.constraints import Length, Range
from beespace.protocol.fields import Commit, Count, PathText, Seq, TokenHash
from beespace.protocol.requests import Request
from beespace.protocol.spending import TurnUsage
from beespace.protocol.tasks import Denial, OneTask, Task, TaskId, TaskState

Outcome = Literal[
    "done",
    "error",
    # The turn could not begin, for want of something that a person can give: a program or their consent, or a key.
    "not_ready",
    "no_key",
    # The turn passed its deadline or a limit of its sandbox.
    "deadline",
    "limit",
    # It printed nothing and changed nothing for too long.
    "stalled",
    Denial,
    # The turn was begun by a background process that has since ended.
    "restart",
    # Its pod went away, through no fault of the task's. The next turn gets a new one.
    "pod_lost",
    # The worker ended the turn, as the hub asked or because it is shutting down.
    "stopped",
]
LONGEST_REASON = 2000
MOST_CONCERNS = 10
LONGEST_RETRY_AFTER_SECONDS = 1_000_000
RetryAfter = Annotated[int, Range(0, LONGEST_RETRY_AFTER_SECONDS)]


class AssignedTasks(TypedDict):
    # This machine's tasks that are queued, running or paused.
    tasks: list[Task]
    is_coordinated: bool
    # If so, the machine is to make its offer, with `backlog.offer`.
    has_open_run: bool


class TaskAssign(Request[AssignedTasks]):
    operation = "task.assign"

    most_running: Count
    supplied: Annotated[Sequence[TaskId], Length(most=1000), "Tasks whose key has come."] = []


class TaskTurn(OneTask):
    turn: Count


class TaskAdmit(TaskTurn, Request[None]):
    operation = "task.admit"

    token_hash: TokenHash
    path: PathText
    in_pod: bool


class TaskFinish(TaskTurn, Request[Task]):
    operation = "task.finish"

    outcome: Outcome
    reason: Annotated[str, Length(most=LONGEST_REASON)] = ""
    retry_after_seconds: Annotated[RetryAfter | None, "For a rate limit: when the vendor says that it ends."] = None
    expects_hooks: bool = False
    commit: Annotated[Commit | None, "The commit that holds its work. Left out if that was not saved."] = None
    is_unchanged: Annotated[bool, "The commit is the one that the task started from."] = False
    concerns: Annotated[
        Sequence[Annotated[str, Length(most=LONGEST_REASON)]],
        Length(most=MOST_CONCERNS),
        "Each thing that a person should know before the commit lands, such as work that it lacks.",
    ] = []
    usage: Annotated[TurnUsage | None, "Left out, what was last reported stands."] = None


MOST_CHUNKS = 2000


class TurnStanding(TypedDict):
    # A person or a backlog run wants the turn ended, as for a cap that this very report has reached.
    is_to_stop: bool
    # Its agent awaits a peer's reply, a person's answer or a landing. Given only for a report that `is_quiet`.
    is_waiting: bool


class TaskProgress(TaskTurn, Request[TurnStanding]):
    operation = "task.progress"

    text: Annotated[str, Length(most=20_000)] = ""
    last_words: Annotated[str | None, Length(most=10_000)] = None
    diff: Annotated[str | None, Length(most=200_000)] = None
    usage: TurnUsage | None = None
    is_quiet: Annotated[bool, "The turn has long given no sign of life, and has stalled unless it is waiting."] = False


class LogChunk(TypedDict):
    seq: int
    text: str
    created_at: str


class TaskLog(TypedDict):
    chunks: list[LogChunk]
    state: TaskState


class TaskLogs(OneTask, Request[TaskLog]):
    operation = "task.logs"

    after: Annotated[Seq | None, "Left out, the latest are given."] = None
    limit: Annotated[int, Range(1, MOST_CHUNKS)] = 100
    follow: Annotated[bool, "If there is none yet and it is at work, wait for under a minute."] = False


class TaskDiff(OneTask, Request[str]):
    operation = "task.diff"
