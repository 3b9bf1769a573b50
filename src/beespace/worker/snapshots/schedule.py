"""When each workspace of a repo has its next snapshot: as it changes, a few at once, and with pauses after failures."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from beespace.client import shells
from beespace.client.credentials import Agent
from beespace.protocol.errors import BeespaceError
from beespace.worker import watching
from beespace.worker.snapshots import moved, saving, spare_room
from beespace.worker.snapshots.catalogue import Snapshot
from beespace.worker.snapshots.store import Store, head_refs_of
from beespace.worker.snapshots.unsaved import Unsaved
from beespace.worker.snapshots.upkeep import Upkeep
from beespace.worker.watching import Layout

log = logging.getLogger(__name__)

_AT_ONCE = 4
# A snapshot that has run for this long no longer counts against `_AT_ONCE`, so stuck ones hold up no other.
_SLOW_SECONDS = 3
# A snapshot that fails is tried again after the first pause, and then after twice as long each time.
_FIRST_PAUSE_SECONDS = 3
_LONGEST_PAUSE_SECONDS = 120
# A person hears of a snapshot that has failed twice, or that has run for this long.
_OVERDUE_SECONDS = 40


class NoSnapshot(NamedTuple):
    """Why no snapshot holds a workspace's present state."""

    reason: str
    # True while this process has yet to finish the workspace's first snapshot.
    is_pending: bool = False


_PENDING = NoSnapshot("its first snapshot is still being taken", is_pending=True)
_LATE = NoSnapshot("its snapshot is taking too long")


@dataclass
class _Workspace:
    agent: Agent
    snapshot: Snapshot | None = None
    # Why the last attempt failed.
    problem: str | None = None
    layout: Layout | None = None
    is_due: bool = True
    # Whether no watch has told of a change, and no rescan has come, since its last snapshot was begun.
    seems_unchanged: bool = False
    # Whether files or folders may have come or gone since its layout was surveyed.
    is_reshaped: bool = True
    started_at: float | None = None
    # When the last finished snapshot was begun: it holds all that happened before then.
    as_of: float = 0
    # How many in a row have failed, since when by the wall clock, and when the next may begin.
    failures: int = 0
    failing_since: float = 0
    not_before: float = 0

    def state(self, as_of: float) -> Snapshot | NoSnapshot:
        if self.problem:
            return NoSnapshot(self.problem)
        if self.snapshot is None:
            return _PENDING
        return self.snapshot if self.as_of >= as_of else _LATE

    def unsaved(self) -> Unsaved | None:
        """Why its work is not being saved, if it is not. One that was deleted has no work to save."""
        if self.started_at and time.monotonic() - self.started_at > _OVERDUE_SECONDS and not self.failures:
            return Unsaved(_LATE.reason, self.failing_since)
        if self.failures > 1 and self.problem:
            reason = self.problem if self.agent.root.exists() else moved.notice(self.agent)
            return Unsaved(reason, self.failing_since) if reason else None
        return None


class Finished(NamedTuple):
    """What an attempt at a snapshot changed."""

    has_new_state: bool
    has_new_layout: bool


class SnapshotSchedule:
    """Call every method with `lock` held. Each snapshot has a thread, which holds it when it calls `on_finished`.

    Times are those of `time.monotonic`.
    """

    def __init__(
        self, store: Store, upkeep: Upkeep, lock: threading.Condition, on_finished: Callable[[Finished], None]
    ) -> None:
        self._store = store
        self._upkeep = upkeep
        self._lock = lock
        self._on_finished = on_finished
        self._workspaces: dict[str, _Workspace] = {}
        self._hurried_at = 0.0

    def serve(self, agents: Collection[Agent]) -> bool:
        """Take one agent for each workspace. Returns whether they differ from before."""
        known = {workspace.agent: workspace for workspace in self._workspaces.values()}
        if set(agents) == known.keys():
            return False
        for agent_id in self._workspaces.keys() - {agent.id for agent in agents}:
            self._store.stop_remembering(head_refs_of(agent_id))
        self._workspaces = {agent.id: known.get(agent) or _Workspace(agent) for agent in agents}
        return True

    def note_changes(self, agent_ids: set[str], reshaped: set[str]) -> None:
        for agent_id in agent_ids & self._workspaces.keys():
            self._workspaces[agent_id].is_due = True
            self._workspaces[agent_id].seems_unchanged = False
            self._workspaces[agent_id].is_reshaped |= agent_id in reshaped

    def make_all_due(self) -> None:
        for workspace in self._workspaces.values():
            workspace.is_due = True
            workspace.seems_unchanged = False

    def hurry(self) -> None:
        """Someone waits for a new snapshot of every workspace, so none pauses after a failure."""
        self._hurried_at = time.monotonic()
        for workspace in self._workspaces.values():
            workspace.is_due = True
            workspace.not_before = 0

    def retry_failed(self) -> None:
        """A broken workspace may have no watch to tell of its mending."""
        for workspace in self._workspaces.values():
            if workspace.failures and not workspace.started_at:
                workspace.is_due = True

    def start_due(self) -> None:
        now = time.monotonic()
        running = 0
        due = []
        for workspace in self._workspaces.values():
            if workspace.started_at is None:
                if workspace.is_due and now >= workspace.not_before:
                    due.append(workspace)
            elif now - workspace.started_at < _SLOW_SECONDS:
                running += 1
        due.sort(key=lambda workspace: workspace.as_of)
        for workspace in due[: max(_AT_ONCE - running, 0)]:
            self._start(workspace, now)

    def is_busy(self) -> bool:
        return any(workspace.is_due or workspace.started_at for workspace in self._workspaces.values())

    def are_all_as_of(self, moment: float) -> bool:
        return all(workspace.as_of >= moment for workspace in self._workspaces.values())

    def states(self, as_of: float = 0) -> dict[Agent, Snapshot | NoSnapshot]:
        """A snapshot that was begun before `as_of` does not count."""
        return {workspace.agent: workspace.state(as_of) for workspace in self._workspaces.values()}

    def unsaved(self) -> dict[Agent, Unsaved]:
        return {workspace.agent: fault for workspace in self._workspaces.values() if (fault := workspace.unsaved())}

    def layouts(self) -> dict[str, Layout]:
        return {agent_id: workspace.layout for agent_id, workspace in self._workspaces.items() if workspace.layout}

    def _start(self, workspace: _Workspace, now: float) -> None:
        surveys = workspace.is_reshaped or workspace.layout is None
        seems_unchanged = workspace.seems_unchanged and not workspace.problem
        workspace.is_due = False
        workspace.seems_unchanged = True
        workspace.is_reshaped = False
        workspace.started_at = now
        if not workspace.failures:
            workspace.failing_since = time.time()
        arguments = (workspace, now, surveys, seems_unchanged)
        threading.Thread(target=self._take, args=arguments, name="snapshot", daemon=True).start()

    def _take(self, workspace: _Workspace, started_at: float, surveys: bool, seems_unchanged: bool) -> None:
        snapshot = workspace.snapshot
        layout = workspace.layout
        problem = None
        try:
            with shells.acting_in(self._store.repo_id):
                snapshot = saving.save(self._store, workspace.agent, is_routine=True, seems_unchanged=seems_unchanged)
                if surveys:
                    layout = watching.survey(workspace.agent)
        except Exception as error:
            problem = str(error) or type(error).__name__
            if not isinstance(error, BeespaceError | OSError):
                log.exception("Cannot snapshot %s", workspace.agent.path)
        if problem:
            spare_room.give_up_if_short()
        else:
            spare_room.set_aside()
        if problem or snapshot != workspace.snapshot:
            self._upkeep.note_snapshot(has_failed=bool(problem))
        with self._lock:
            has_new_state = snapshot != workspace.snapshot or problem != workspace.problem
            workspace.snapshot = snapshot
            workspace.problem = problem
            workspace.layout = layout
            workspace.as_of = started_at
            workspace.started_at = None
            self._set_pause(workspace)
            self.start_due()
            self._on_finished(Finished(has_new_state, has_new_layout=surveys and not problem))

    def _set_pause(self, workspace: _Workspace) -> None:
        """Say when the next snapshot may begin, going by whether the last one failed."""
        workspace.not_before = 0
        if not workspace.problem:
            workspace.failures = 0
            return
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(workspace.failures, 10), _LONGEST_PAUSE_SECONDS)
        workspace.failures += 1
        workspace.is_reshaped = True
        if self._hurried_at <= workspace.as_of:
            workspace.not_before = time.monotonic() + pause
