"""What the operating system tells of changes to files."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

# Changes are passed on together, once none has come for QUIET_MS, and at the latest after LONGEST_MS.
QUIET_MS = 100
LONGEST_MS = 400


class Change(NamedTuple):
    path: str
    came_or_went: bool


class Listeners(NamedTuple):
    on_changes: Callable[[set[Change]], None]
    # Called with folders that are watched from now on. What changed in them before then has not been heard.
    on_watched: Callable[[set[str]], None]


class Watches(Protocol):
    # Whether a watch on a folder also covers the folders in it.
    covers_trees: bool
    # Why some changes go unheard, if they do.
    fault: str | None

    def follow(self, folders: set[str]) -> None:
        """Watch these and no others."""

    def close(self) -> None: ...
