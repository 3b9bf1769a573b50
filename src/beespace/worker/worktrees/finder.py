"""Looks at each clone's worktrees: at once when git adds or removes one, and every few seconds for all else."""

import logging
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from beespace.client import credentials, settings, shells
from beespace.client.credentials import Agent
from beespace.protocol.errors import BeespaceError
from beespace.watches import Change, Listeners
from beespace.worker.watching import SystemWatches
from beespace.worker.worktrees.clone import Clone

log = logging.getLogger(__name__)

_ROUND_SECONDS = 3


class WorktreeFinder:
    def __init__(self, url: str, stopping: threading.Event, on_change: Callable[[], None]) -> None:
        """`on_change` is called when agents have come or gone."""
        self._url = url
        self._stopping = stopping
        self._on_change = on_change
        self._agents: dict[Path, list[Agent]] = {}
        self._clones: dict[Path, Clone] = {}
        self._faults: dict[Path, str] = {}
        # When each agent was seen to have left, the earliest first.
        self._departed: deque[tuple[float, str]] = deque()
        self._due = threading.Event()
        self._watches = SystemWatches(Listeners(self._note_changes, lambda _folders: self._due.set()))

    def serve(self, agents: Iterable[Agent]) -> None:
        earlier_ids = _ids(self._agents)
        self._agents = _by_clone(agents)
        for agent_id in earlier_ids - _ids(self._agents):
            self._departed.append((time.monotonic(), agent_id))
        self._due.set()

    def catch_up(self, repo_id: str) -> None:
        """Have a repo's agents match its worktrees as they are now."""
        for common_dir, agents in _by_clone(credentials.load_all()).items():
            if any(agent.repo_id == repo_id for agent in agents):
                self._look_at(common_dir, agents, is_hurried=True)

    def run(self) -> None:
        while not self._stopping.is_set():
            self._due.clear()
            by_clone = self._agents
            self._watch(by_clone)
            changed_at = _agents_changed_at()
            pauses = [self._look_at(common_dir, agents) for common_dir, agents in by_clone.items()]
            if _agents_changed_at() != changed_at:
                self._on_change()
            for common_dir in self._clones.keys() - self._agents.keys():
                self._clones.pop(common_dir, None)
                self._faults.pop(common_dir, None)
            self._sweep_traces()
            self._due.wait(min([_ROUND_SECONDS, *(pause for pause in pauses if pause is not None)]))
        self._watches.close()

    def _look_at(self, common_dir: Path, agents: Sequence[Agent], *, is_hurried: bool = False) -> float | None:
        clone = self._clones.setdefault(common_dir, Clone(common_dir, self._url))
        try:
            with shells.acting_in(agents[0].repo_id):
                pause = clone.look(agents, settings.load(), is_hurried=is_hurried)
        except Exception as error:
            if self._faults.get(common_dir) != str(error):
                is_expected = isinstance(error, BeespaceError | OSError)
                log.error("Cannot follow the worktrees of %s: %s", common_dir, error, exc_info=not is_expected)
            self._faults[common_dir] = str(error)
            return None
        self._faults.pop(common_dir, None)
        return pause

    def _sweep_traces(self) -> None:
        """Work that was under way when an agent retired may have written its small files again."""
        while self._departed and time.monotonic() - self._departed[0][0] > _ROUND_SECONDS:
            _, agent_id = self._departed.popleft()
            with suppress(OSError, BeespaceError):
                if credentials.load(agent_id) is None:
                    credentials.forget_traces(agent_id)

    def _watch(self, common_dirs: Iterable[Path]) -> None:
        """git makes the folder `worktrees` with a clone's first linked worktree, and deletes it with the last."""
        folders = set(map(str, common_dirs))
        if not self._watches.covers_trees:
            folders |= {f"{folder}/worktrees" for folder in folders}
        if folders or self._clones:
            self._watches.follow(folders)

    def _note_changes(self, changes: set[Change]) -> None:
        if any("worktrees" in change.path.split("/")[-2:] for change in changes if change.came_or_went):
            self._due.set()


def _by_clone(agents: Iterable[Agent]) -> dict[Path, list[Agent]]:
    by_clone = defaultdict(list)
    for agent in agents:
        if agent.is_default and not agent.task_id:
            by_clone[agent.common_dir].append(agent)
    return dict(by_clone)


def _ids(by_clone: dict[Path, list[Agent]]) -> set[str]:
    return {agent.id for agents in by_clone.values() for agent in agents}


def _agents_changed_at() -> int:
    try:
        return os.stat(credentials.agents_folder()).st_mtime_ns
    except OSError:
        return 0
