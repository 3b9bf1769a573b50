"""Taking a task through its turns on a hub, as a worker would."""

from beespace import protocol
from tests.support.hubs import Client


def create(project, **fields):
    return project.person(
        "task.create", **{"repo_id": project.repo_id, "prompt": "Go", "stages": [{"agent": "claude"}], **fields}
    )


def assign(project, most=4):
    return project.machine("task.assign", most_running=most)["tasks"]


def launch(project, **fields):
    """A running task, and its agent."""
    create(project, **fields)
    task, token = assign(project)[-1], protocol.new_token()
    project.machine(
        "task.admit", id=task["id"], turn=1, token_hash=protocol.token_hash(token), path="/pod", in_pod=True
    )
    return task, Client(project.hub, token)


def finish(project, task, outcome, **facts):
    turn = project.person("task.show", id=task["id"])["turn"]
    return project.machine("task.finish", id=task["id"], turn=turn, outcome=outcome, **facts)
