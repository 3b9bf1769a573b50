"""Telling the hub what a running task says and changes, a little at a time."""

import threading
import time
from contextlib import suppress
from typing import Any

from beespace.client import untrusted
from beespace.client.connection import Connection
from beespace.client.credentials import Agent
from beespace.errors import BeespaceError
from beespace.snapshots import catalogue, sharing
from beespace.snapshots.store import Store
from beespace.tasks import brief

_CHUNK = 8000
_MOST_WAITING = 200_000
_LOG_SECONDS, _DIFF_SECONDS = 0.4, 3
_MOST_DIFF = 100_000


class Reporter:
    def __init__(self, hub: Connection, task: dict[str, Any]) -> None:
        self.last_words: str | None = None
        self._hub, self._turn = hub, {"id": task["id"], "turn": task["turn"]}
        self._text, self._lock = "", threading.Lock()
        self._sent_words: str | None = None
        self._sent_commit = ""
        self._logged_at = self._compared_at = 0.0

    def log(self, line: str) -> None:
        """Any thread may call this."""
        text = untrusted.storable(line[: 4 * _CHUNK])
        with self._lock:
            self._text += f"{text}\n"
            if len(self._text) > _MOST_WAITING:
                self._text = "… (too much output; some is left out)\n" + self._text[-_MOST_WAITING // 2 :]

    def flush(self, *, at_once: bool = False) -> None:
        if not at_once and time.monotonic() - self._logged_at < _LOG_SECONDS:
            return
        with self._lock:
            text, self._text = self._text, ""
        with suppress(BeespaceError):  # The task matters more than its log.
            for start in range(0, len(text), _CHUNK):
                self._hub.call("task.progress", **self._turn, text=text[start : start + _CHUNK])
            if self.last_words and self.last_words != self._sent_words:
                words = untrusted.storable(self.last_words)[-_CHUNK:]
                self._hub.call("task.progress", **self._turn, last_words=words)
                self._sent_words = self.last_words
        self._logged_at = time.monotonic()

    def compare(self, agent: Agent, start: str, *, at_once: bool = False) -> None:
        """Send the diff of the latest snapshot."""
        if not at_once and time.monotonic() - self._compared_at < _DIFF_SECONDS:
            return
        store = Store(agent.repo_id)
        with suppress(BeespaceError), store.in_use():
            for snapshot in catalogue.listing(store, agent.id, most=1):
                if snapshot.commit != self._sent_commit:
                    diff = sharing.patch(store, brief.fork_of(store, agent, snapshot, start), snapshot.tree, _MOST_DIFF)
                    self._hub.call("task.progress", **self._turn, diff=diff)
                    self._sent_commit = snapshot.commit
        self._compared_at = time.monotonic()
