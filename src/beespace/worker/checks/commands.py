"""Running one command in a scratch clone, in a sandbox of its own."""

import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import NamedTuple

from beespace.sandbox.interface import Access, Backend, Line, Misses, Needs, Order, Sandbox
from beespace.sandbox.limits import Exceeded
from beespace.worker.secrets import blanking
from beespace.worker.tasks.awake_clock import AwakeClock

_NICENESS = 10
_LAST_LINES = 40
_LONGEST_LINE = 300
# Many test runners colour their output whenever CI is set.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Abandoned(Exception):
    """The caller no longer wants the result."""


class Job(NamedTuple):
    # For /bin/sh, at the top of the clone.
    command: str
    seconds: float
    # Given each line that the command prints, and one for each connection that its pod refused.
    on_line: Callable[[Line], None]
    variables: Mapping[str, str] = {}


class Tail:
    """The end of what a job prints."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=_LAST_LINES)

    def add(self, line: Line) -> None:
        self._lines.append(blanking.shortened(_COLOUR.sub("", line.text), _LONGEST_LINE))

    def lines(self, clone: Path) -> list[str]:
        return [line.replace(f"{clone}/", "") for line in self._lines]


class Launch(NamedTuple):
    """How a job's sandbox is set up."""

    needs: Needs
    hosts: Sequence[str]
    # Given the sandbox's own variables, it returns those of the command.
    variables: Callable[[dict[str, str]], dict[str, str]]
    # The text of files to write first, by absolute path.
    files: Mapping[str, str] = {}


class Exit(NamedTuple):
    # None if the job ran out of time.
    code: int | None
    misses: Misses


def run(backend: Backend, launch: Launch, job: Job, is_wanted: Callable[[], bool]) -> Exit:
    """No process of the job's is left when this returns. Raises `Exceeded` if its pod passed a limit."""
    with started(backend, launch.needs, job, is_wanted) as sandbox:
        return run_in(sandbox, launch, job, is_wanted)


def started(backend: Backend, needs: Needs, job: Job, is_wanted: Callable[[], bool]) -> AbstractContextManager[Sandbox]:
    def log(text: str) -> None:
        job.on_line(Line(is_stdout=False, text=text))

    def give_up_if_unwanted() -> None:
        if not is_wanted():
            raise Abandoned

    return closing(backend.start(needs._replace(log=log, while_waiting=give_up_if_unwanted)))


def run_in(sandbox: Sandbox, launch: Launch, job: Job, is_wanted: Callable[[], bool]) -> Exit:
    """A job that runs out of time goes on until the sandbox is closed."""
    clock = AwakeClock()
    sandbox.allow(Access(hosts=launch.hosts))
    variables = {**launch.variables(sandbox.variables(launch.needs.shell)), "CI": "1", **job.variables}
    command = sandbox.run(Order(["/bin/sh", "-c", job.command], variables, launch.files, niceness=_NICENESS))
    for line in command.lines():
        if line:
            job.on_line(line)
        elif clock.seconds() > job.seconds:
            break
        elif not is_wanted():
            raise Abandoned
    try:
        sandbox.require_within_limits()
    except Exceeded as error:
        raise Exceeded(f"The check was stopped, which says nothing of the code. {error}") from None
    return Exit(command.code, sandbox.misses())
