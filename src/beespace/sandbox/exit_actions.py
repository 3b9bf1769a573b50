"""What this process does as it ends, to take back what it has made on other machines."""

import atexit
import signal
from collections.abc import Callable
from types import FrameType

_actions: set[Callable[[], None]] = set()


def add(action: Callable[[], None]) -> None:
    _actions.add(action)


def discard(action: Callable[[], None]) -> None:
    _actions.discard(action)


def run_when_terminated() -> None:
    """SIGTERM ends a process without Python's own way out. Call this in the main thread."""

    def end(number: int, _frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        try:
            _run_all()
        finally:
            signal.raise_signal(number)

    signal.signal(signal.SIGTERM, end)


@atexit.register
def _run_all() -> None:
    for action in list(_actions):
        action()
