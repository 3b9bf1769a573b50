"""A task's sandbox from one turn to the next."""

from collections.abc import Callable

from beespace.client.credentials import Agent
from beespace.worker.tasks.local_records import TaskSpec
from beespace.worker.tasks.task_sandbox import TaskSandbox


class KeptSandbox:
    def __init__(self, hub_url: str) -> None:
        self._hub_url = hub_url
        self._sandbox: TaskSandbox | None = None
        self._log: Callable[[str], None] = lambda line: None

    def open(
        self, agent: Agent, spec: TaskSpec, log: Callable[[str], None], while_waiting: Callable[[], None]
    ) -> tuple[TaskSandbox, bool]:
        """The last turn's sandbox if that still suits the task, else a new one, and whether it is new.

        From now on it writes to `log`.
        """
        self._log = log
        if self._sandbox and self._sandbox.suits(spec):
            return self._sandbox, False
        self.close()
        self._sandbox = TaskSandbox(agent, spec, self._hub_url, lambda line: self._log(line), while_waiting)
        return self._sandbox, True

    def rest(self, *, has_stopped_short: bool) -> None:
        if self._sandbox:
            self._sandbox.rest()
            # Such a task may be paused for days, and others could use its share of a cluster.
            if has_stopped_short and self._sandbox.is_remote:
                self.close()

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()
        self._sandbox = None
