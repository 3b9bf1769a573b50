"""Keeps this machine's running tasks as the hub wants them: starts turns, stops them, and takes idle pods down."""

from collections.abc import Collection

from beespace import settings
from beespace.client import credentials
from beespace.errors import BeespaceError, NotFound, Unauthorized
from beespace.tasks.runner import Runner


class Foreman:
    """One for all projects, as they share the limit on how many tasks run at once."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._runners: dict[tuple[str, str], Runner] = {}

    def mind(self, project_ids: Collection[str]) -> None:
        unfinished, trouble = set(), None
        for project_id in project_ids:
            try:
                hub = credentials.as_machine(project_id, self._url, patience=2)
                assigned = hub.call("task.assign", most_running=settings.load().max_tasks)
            except (NotFound, Unauthorized):  # The project is gone.
                continue
            except BeespaceError as error:  # One hub that is away must not hold up another's tasks, or end its own.
                unfinished |= {key for key in self._runners if key[0] == project_id}
                trouble = error
                continue
            for task in assigned["tasks"]:
                unfinished.add(key := (project_id, task["id"]))
                if task["state"] == "running":
                    runner = self._runners[key] = self._runners.get(key) or Runner(project_id, self._url)
                    if runner.turn != task["turn"]:
                        runner.begin(task, assigned["is_coordinated"])
                    if task["wanted"]:
                        runner.stop()
        for key in self._runners.keys() - unfinished:
            self._runners.pop(key).close()
        if trouble:
            raise trouble
