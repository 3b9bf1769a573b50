"""Ending a pod that passes one of its limits, and knowing which."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from beespace.sandbox.bubblewrap.backstops import Backstops
from beespace.sandbox.bubblewrap.usage import Usage
from beespace.sandbox.limits import DISK_RESERVE_BYTES, MEGABYTE, Exceeded, Limits, Resource

_TICK_SECONDS = 0.2
# The folders are measured when the disk's free space hints at trouble, and otherwise this often.
_WALK_SECONDS = 30
# With this much room, a command's end needs no walk over the folders, which is slow where packages are installed.
_AMPLE_ROOM_BYTES = 10_000 * MEGABYTE


class Watch:
    def __init__(self, pid: int, limits: Limits, folders: Sequence[Path], end_pod: Callable[[], None]) -> None:
        # Why the pod was ended.
        self._complaint: str | None = None
        self.backstops = Backstops(pid, limits.backstop())
        self._limits = limits
        self._end_pod = end_pod
        self._usage = Usage(pid, folders)
        self._closed = threading.Event()
        self._on_disk_at_start = self._usage.folders_on_disk()
        self._on_disk = self._on_disk_at_start
        self._free_at_start = self._usage.free_disk()
        self._usage.processes()  # A pod that can't be measured must not start.
        # Each has a thread, as a walk over a large clone takes seconds, and memory runs out sooner.
        for work in (self._watch_processes, self._watch_disk):
            threading.Thread(target=self._until_ended, args=(work,), name="limits", daemon=True).start()

    def require_within_limits(self) -> None:
        """Call this when a command has ended. The command may have failed at a limit since the last look."""
        if not self._complaint:
            with suppress(OSError):  # The pod has been ended.
                self._look_at_processes()
                if not self._has_ample_room():
                    self._look_at_disk()
        if self._complaint:
            raise Exceeded(self._complaint)

    def close(self) -> None:
        self._closed.set()

    def _has_ample_room(self) -> bool:
        free = self._usage.free_disk()
        most_on_disk = max(self._on_disk, self._on_disk_at_start + self._free_at_start - free)
        return min(self._limits.disk_bytes - most_on_disk, free) > _AMPLE_ROOM_BYTES

    def _until_ended(self, work: Callable[[], None]) -> None:
        try:
            work()
        except OSError as error:  # A pod that is not watched must not go on.
            self._end(f"Its pod could not be measured against its limits: {error}.")

    def _watch_processes(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            self._look_at_processes()

    def _watch_disk(self) -> None:
        walked_at = time.monotonic()
        walk_seconds = 0.0
        most_free = self._usage.free_disk()
        while not self._closed.wait(max(_TICK_SECONDS, walk_seconds)):
            free = self._usage.free_disk()
            most_free = max(most_free, free)
            room = min(self._limits.disk_bytes - self._on_disk, max(free - DISK_RESERVE_BYTES, MEGABYTE))
            is_due = time.monotonic() - walked_at > max(_WALK_SECONDS, 100 * walk_seconds)
            if most_free - free > room or is_due:
                started = time.monotonic()
                self._look_at_disk()
                walked_at = time.monotonic()
                walk_seconds = walked_at - started
                most_free = free

    def _look_at_processes(self) -> None:
        threads, memory = self._usage.processes()
        in_memory = self._usage.folders_in_memory()
        limits = self._limits
        if reached := self.backstops.reached():
            self._end(limits.complaint(reached))
        elif threads > limits.processes:
            self._end(limits.complaint(Resource.PROCESSES))
        elif self._on_disk + in_memory > limits.disk_bytes:
            self._end(limits.complaint(Resource.DISK))
        elif memory + in_memory > limits.memory_bytes and self._usage.exact_memory() > limits.memory_bytes:
            self._end(limits.complaint(Resource.MEMORY))

    def _look_at_disk(self) -> None:
        self._on_disk = self._usage.folders_on_disk()
        free = self._usage.free_disk()
        if self._on_disk + self._usage.folders_in_memory() > self._limits.disk_bytes:
            self._end(self._limits.complaint(Resource.DISK))
        elif free < min(DISK_RESERVE_BYTES, self._on_disk - self._on_disk_at_start):
            self._end(f"Its pod was filling the disk, which has {free // MEGABYTE:,} MB left. Make room there.")

    def _end(self, complaint: str) -> None:
        self._complaint = self._complaint or complaint
        self._closed.set()
        self._end_pod()
