"""Giving the system back the memory that this process no longer uses."""

import ctypes
import gc
import sys
import time

_SWEEP_SECONDS = 10
# About a third of a megabyte. An idle process never gains that many, and so pays for no collection.
_BLOCKS_WORTH_A_SWEEP = 4000
# Only glibc has this call. Without it, glibc keeps each free page that lies below one in use.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def return_free_pages() -> None:
    if _malloc_trim:
        _malloc_trim(0)


class Sweeper:
    """Python seldom makes a full collection by itself, and only that empties its lists of spare tuples and dicts."""

    def __init__(self) -> None:
        self._swept_at = time.monotonic()
        self._blocks_in_use = sys.getallocatedblocks()

    def sweep(self, now: float) -> None:
        """`now` is a time of `time.monotonic`."""
        if now - self._swept_at >= _SWEEP_SECONDS:
            self._swept_at = now
            self._collect_if_grown()
        return_free_pages()

    def _collect_if_grown(self) -> None:
        blocks = sys.getallocatedblocks()
        if blocks - self._blocks_in_use > _BLOCKS_WORTH_A_SWEEP:
            gc.collect()
            self._blocks_in_use = sys.getallocatedblocks()
        else:
            self._blocks_in_use = min(self._blocks_in_use, blocks)
