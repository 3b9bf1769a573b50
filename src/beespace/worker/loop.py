"""The worker's round: look at each of this machine's workspaces, and tell the hub what changed."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from beespace import home
from beespace.beads import following, jsonl
from beespace.client import credentials, git
from beespace.client.credentials import Agent

log = logging.getLogger(__name__)

ROUND_SECONDS = 1


class Worker:
    def __init__(self, url: str, on_orphaned: Callable[[], None]) -> None:
        self._url = url
        self._on_orphaned = on_orphaned
        self._stopping = threading.Event()
        self._agents: list[Agent] = []
        self._agents_changed_at = 0
        self._heads: dict[str, jsonl.Signature | None] = {}
        self._faults: dict[str, str] = {}

    def run(self) -> None:
        while not self._stopping.wait(ROUND_SECONDS):
            if not home.path("hub.json").exists():
                self._on_orphaned()
                return
            self._attempt("the list of agents", self._reload)
            for agent in self._agents:
                self._attempt(agent.path, lambda: self._look_at(agent))  # noqa: B023

    def stop(self) -> None:
        self._stopping.set()

    def _attempt(self, subject: str, work: Callable[[], None]) -> None:
        """One broken workspace holds up no other, and fills no log."""
        try:
            work()
            self._faults.pop(subject, None)
        except Exception as error:
            if self._faults.get(subject) != str(error):
                log.exception("Cannot follow %s", subject)
            self._faults[subject] = str(error)

    def _reload(self) -> None:
        folder = credentials.agents_folder()
        changed_at = folder.stat().st_mtime_ns if folder.exists() else 0
        if changed_at != self._agents_changed_at:
            self._agents, self._agents_changed_at = credentials.load_all(), changed_at

    def _look_at(self, agent: Agent) -> None:
        head = jsonl.signature(Path(agent.git_dir, "HEAD"))
        if head and head != self._heads.get(agent.id):
            hub = credentials.as_machine(agent.project_id, self._url)
            hub.call("agent.report", agent_id=agent.id, branch=git.branch(agent.root))
            self._heads[agent.id] = head
        following.catch_up(agent, self._url)
