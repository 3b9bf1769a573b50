"""Keeps the hub's mirror of each `bd` database current. One thread does them all, so one bd runs at a time."""

import logging
import signal
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from beespace import home, platforms
from beespace.beads import database as databases
from beespace.beads import journal, jsonl, mirroring, refreshing
from beespace.beads.database import Database
from beespace.beads.program import Bd
from beespace.client import credentials, processes, settings
from beespace.protocol.errors import BeespaceError
from beespace.protocol.events import CommentQueued, EditQueued, Payload

log = logging.getLogger(__name__)

# Not every change made with plain bd leaves a trace on disk, so we also look unprompted: often while things are
# happening, and ever less often while they are not.
_BUSY_SECONDS = 5
_QUIET_SECONDS = 120
# After each look bd rests four times as long, up to this.
_LONGEST_REST_SECONDS = 15
_TRACES = ("last-touched", "issues.jsonl", "*.db", "*.db-wal", "*dolt/*/.dolt/noms/vvvv*")


@dataclass
class _Schedule:
    """When to look at one database again."""

    # How its files were after the last look.
    traces: list[jsonl.Signature | None] | None = None
    interval: float = _BUSY_SECONDS
    looked_at: float = 0
    not_before: float = 0


class BdFollower:
    def __init__(self, url: str, stopping: threading.Event) -> None:
        self._url = url
        self._stopping = stopping
        self._schedules: dict[str, _Schedule] = {}
        self._active_at: dict[str, float] = {}

    def run(self) -> None:
        self.end_bd()
        while not self._stopping.wait(1):
            for database in databases.enlisted():
                try:
                    self._look_at(database)
                except Exception:
                    log.exception("Cannot follow %s", database.folder)
                    self._stopping.wait(_BUSY_SECONDS)

    def note_activity(self, project_id: str, event: Payload) -> None:
        if isinstance(event, CommentQueued | EditQueued):
            for database in databases.enlisted():
                if database.project_id == project_id:
                    home.touch(database.file("changed"))
        self._active_at[project_id] = time.monotonic()

    def end_bd(self) -> None:
        """End the bd that is running, or that a crashed process left behind."""
        if (running := home.read_json(_running_file())) and processes.is_alive(running):
            platforms.signal_group(processes.pid_of(running), signal.SIGKILL)

    def _look_at(self, database: Database) -> None:
        schedule = self._schedules.setdefault(database.key, _Schedule())
        started = time.monotonic()
        if self._stopping.is_set() or not Path(database.folder).is_dir():
            return
        if started < schedule.not_before:
            return
        if self._active_at.get(database.project_id, 0) > schedule.looked_at:
            schedule.interval = _BUSY_SECONDS
        prompted = jsonl.signature(database.file("changed"))
        if [prompted, *_traces(database)] == schedule.traces and started < schedule.looked_at + schedule.interval:
            return
        has_changed = self._refresh(database)
        schedule.traces = [prompted, *_traces(database)]  # Taken afterwards, as bd's own reading may leave traces.
        schedule.looked_at = time.monotonic()
        schedule.interval = _BUSY_SECONDS if has_changed else min(2 * schedule.interval, _QUIET_SECONDS)
        schedule.not_before = schedule.looked_at + min(4 * (schedule.looked_at - started), _LONGEST_REST_SECONDS)

    def _refresh(self, database: Database) -> bool:
        """True if anything had changed. A failure is noted for `status` to show."""
        from beespace.beads import relaying  # Only those who use bd need it.

        try:
            bd = Bd(databases.completed(database), settings.load().bd_timeout, on_start=_note_running)
            journal.replay(bd, self._url)
            hub = credentials.as_machine(database.project_id, self._url)
            refreshing.relay_comments(bd, hub)
            relaying.relay_edits(bd, hub, self._url)
            return refreshing.refresh(bd, hub)
        except (BeespaceError, OSError) as error:
            mirroring.note_failure(database, str(error))
            return False


def _traces(database: Database) -> list[jsonl.Signature | None]:
    return [jsonl.signature(file) for pattern in _TRACES for file in sorted(Path(database.folder).glob(pattern))]


def _running_file() -> Path:
    return home.path("bd", "running.json")


def _note_running(pid: int) -> None:
    home.write_json(_running_file(), processes.name(pid))
