"""How much of the machine a pod may take."""

from enum import Enum
from typing import NamedTuple

import psutil

from beespace import home
from beespace.client import settings
from beespace.protocol.errors import Refused

MEGABYTE = 1_000_000
# No pod may leave less than this free on the disk of this machine, as saving its work takes room too.
DISK_RESERVE_BYTES = 1000 * MEGABYTE
_LEAST_DEFAULT_MEGABYTES = 2000


class Resource(Enum):
    """Each value is the setting that limits it."""

    MEMORY = "pod_memory_megabytes"
    PROCESSES = "pod_processes"
    DISK = "pod_disk_megabytes"


class Exceeded(Refused):
    """A pod was ended for taking too much. That says nothing of whether its code is right."""

    code = "over_limit"


class Limits(NamedTuple):
    memory_bytes: int
    # Each thread counts, as it does for the kernel.
    processes: int
    disk_bytes: int

    def backstop(self) -> "Limits":
        """Higher limits for the kernel, which refuses without saying why. They matter only if the watch is too slow."""
        return Limits(self.memory_bytes * 5 // 4, self.processes * 2, self.disk_bytes * 5 // 4)

    @property
    def folder_bytes(self) -> int:
        """A folder in memory counts as both memory and disk."""
        return min(self.memory_bytes, self.disk_bytes)

    def amount(self, resource: Resource) -> str:
        if resource is Resource.PROCESSES:
            return f"{self.processes:,} processes and threads"
        if resource is Resource.MEMORY:
            return f"{self.memory_bytes // MEGABYTE:,} MB of memory"
        return f"{self.disk_bytes // MEGABYTE:,} MB of disk"

    def complaint(self, resource: Resource) -> str:
        return (
            f"Its pod passed the limit of {self.amount(resource)}. "
            f"To allow more, raise {resource.value} in {home.path('config.toml')}."
        )


def chosen() -> Limits:
    """The limits that config.toml sets now."""
    config = settings.load()
    half_of_memory = psutil.virtual_memory().total // 2 // MEGABYTE
    megabytes = config.pod_memory_megabytes or max(half_of_memory, _LEAST_DEFAULT_MEGABYTES)
    return Limits(megabytes * MEGABYTE, config.pod_processes, config.pod_disk_megabytes * MEGABYTE)
