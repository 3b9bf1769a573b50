"""A cache for a process that runs for weeks. Its size follows recent use, and not how long the process has run."""

import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class FadingCache(Generic[K, V]):
    """An entry is dropped once a whole period has passed without a use of it. Threads need a lock of their own.

    A period ends at the first `put` after `seconds`, or when `most` entries have been used in it.
    """

    def __init__(self, seconds: float, most: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._seconds = seconds
        self._most = most
        self._clock = clock
        self._period_began_at = clock()
        self._of_this_period: dict[K, V] = {}
        self._of_last_period: dict[K, V] = {}

    def __len__(self) -> int:
        return len(self._of_this_period) + len(self._of_last_period)

    def get(self, key: K) -> V | None:
        if key in self._of_last_period:
            self._of_this_period[key] = self._of_last_period.pop(key)
        return self._of_this_period.get(key)

    def put(self, key: K, value: V) -> None:
        now = self._clock()
        if now - self._period_began_at >= self._seconds or len(self._of_this_period) >= self._most:
            self._of_last_period = self._of_this_period
            self._of_this_period = {}
            self._period_began_at = now
        self._of_last_period.pop(key, None)
        self._of_this_period[key] = value
