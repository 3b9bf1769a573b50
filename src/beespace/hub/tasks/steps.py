"""What the transitions in `states.py` read and give: a task's status, what happened to it, and its next step."""

from dataclasses import dataclass

from beespace.protocol.task_turns import Outcome
from beespace.protocol.tasks import (
    Cause,
    Cli,
    Denial,
    Opening,
    Program,
    RepairKind,
    StopState,
    TaskStage,
    TaskState,
    Verdict,
)

# The number of the failed landing, for a repair that has none.
NO_LANDING = 0


@dataclass(frozen=True, slots=True)
class Plan:
    """What is fixed when a task is made."""

    id: str
    stages: tuple[TaskStage, ...]
    is_pipeline: bool
    fallback: tuple[Cli, ...]
    lands: bool
    most_repairs: int = 0


@dataclass(frozen=True, slots=True)
class Status:
    """Where a task stands: all that its transitions read and change."""

    plan: Plan
    cli: Program
    model: str | None
    state: TaskState = "queued"
    cause: Cause | None = None
    reason: str | None = None
    wanted: StopState | None = None
    stage: int = 0
    turn: int = 0
    opening: Opening = "start"
    note: str | None = None
    # The CLIs that their vendors have denied since the task last got anywhere.
    limited: tuple[Program, ...] = ()
    # How often a question has woken it since a person last resumed it, and the number of the last such message.
    wakes: int = 0
    woken_seq: int = 0
    verdict: Verdict | None = None
    # How often its backlog run has tried it again since a person last resumed it.
    retries: int = 0
    # How many turns in a row have ended because their pod went away.
    lost_pods: int = 0
    # The kind of repair that it is in. Only the end of its last stage ends that, so it outlasts any other stop.
    repair: RepairKind | None = None
    # The number of the last landing whose fault it has taken up.
    fault_seq: int = 0
    # How many repairs it has begun since a person last resumed it, and how many of those have failed.
    repairs: int = 0
    failed_repairs: int = 0


@dataclass(frozen=True, slots=True)
class Fault:
    """A landing has failed for something that an agent can mend."""

    kind: RepairKind
    landing_seq: int
    # The landing's work came from a repair, which did not mend what it was given.
    is_failed_repair: bool = False


@dataclass(frozen=True, slots=True)
class Work:
    """What a worker saved at the end of a turn."""

    commit: str | None = None
    is_unchanged: bool = False
    concerns: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TurnEnd:
    outcome: Outcome
    reason: str = ""
    # The CLI was given our hooks, and none of them fired.
    lacked_hooks: bool = False
    work: Work = Work()


@dataclass(frozen=True, slots=True)
class PastLandings:
    """What became of a task's earlier work."""

    # Its latest landing is the record of work that was held back.
    is_held_back: bool = False
    # A person cancelled a landing, and none has asked for or approved one since.
    is_vetoed: bool = False
    # The commits of the landings that were cancelled, and those of all the others.
    cancelled_commits: frozenset[str] = frozenset()
    tried_commits: frozenset[str] = frozenset()
    # That of its latest landing.
    fault: Fault | None = None


@dataclass(frozen=True, slots=True)
class Enter:
    """The task enters its state, even if it was in that one before. Its agent follows suit, and all hear of it."""


@dataclass(frozen=True, slots=True)
class AskToStop:
    """The worker is told to end the running turn."""


@dataclass(frozen=True, slots=True)
class HandOn:
    """A fallback CLI takes over."""

    was: Program
    cause: Denial


@dataclass(frozen=True, slots=True)
class TakeRole:
    role: str


@dataclass(frozen=True, slots=True)
class QueueLanding:
    commit: str
    # A message began the turn, so no person has asked for this work.
    was_woken: bool
    is_repaired: bool = False


@dataclass(frozen=True, slots=True)
class HoldBack:
    reason: str


Effect = Enter | AskToStop | HandOn | TakeRole | QueueLanding | HoldBack


@dataclass(frozen=True, slots=True)
class Step:
    status: Status
    # In order. With none, nobody hears of the step.
    effects: tuple[Effect, ...] = ()
