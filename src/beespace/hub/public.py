"""What a stranger sees of a public project. Only the fields that are named here can reach them."""

import re
from typing import Any

from pydantic import Field
from typing_extensions import TypedDict

from beespace.hub import claims, overview
from beespace.hub.call import Call
from beespace.hub.desk import feed
from beespace.hub.fields import Count, Name
from beespace.hub.operation import PEOPLE, STRANGERS, Request, operation
from beespace.hub.store.schema import projects

PAGE = 20
# Titles and assignees are free text, and can hold an e-mail address or a machine's path.
_PRIVATE = re.compile(r"[^\s@]+@[^\s@]+|(?<![\w.])(?:~?/[^\s/.]*[/.]\w|~/|[A-Za-z]:\\|\\\\)\S*")


class Publish(Request):
    public: bool


@operation("project.publish", PEOPLE, writes=True, for_admins=True)
def publish(call: Call, request: Publish) -> None:
    """Let anyone read the project's issues, agents and claims, or stop that."""
    call.change(projects.update().filter_by(id=call.project_id).values(is_public=request.public))
    call.wake(call.project_id)


class Look(Request):
    epic: Name | None = None
    skip: Count = Field(default=0, description="Epics or, within one, tasks.")


class View(TypedDict):
    agents: list[dict[str, Any]]
    claims: list[dict[str, Any]]
    epics: list[dict[str, Any]]
    has_more: bool


@operation("public.view", STRANGERS)
def view(call: Call, request: Look) -> View:
    """The dashboard shows this to whoever has not signed in."""
    limits = {"skip": request.skip, "most_epics": PAGE, "most_tasks": PAGE}
    found = feed.feed(
        call, feed.Feed.model_validate(limits | {"epic": request.epic, "with_completed": bool(request.epic)})
    )
    total = sum(group["matching"] for group in found["groups"]) if request.epic else found["group_count"]
    return View(
        agents=[_only(member, "alias", "role", "state", "cli") for member in overview.who(call, overview.Who())],
        claims=[_only(claim, "issue_id", "title", "alias", "created_at") for claim in claims.in_project(call)],
        epics=[
            _only(group, "id", "title", "done", "total")
            | {"tasks": [_only(task, "id", "title", "state", "priority", "owner") for task in group["tasks"]]}
            for group in found["groups"]
        ],
        has_more=request.skip + PAGE < total,
    )


def _only(record: Any, *names: str) -> dict[str, Any]:
    return {name: _PRIVATE.sub("…", value) if isinstance(value := record[name], str) else value for name in names}
