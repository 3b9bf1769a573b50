"""What a person can do from a page. Each form is one operation."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from beespace.dashboard.visit import Visit, form_of
from beespace.errors import NotFound

Form = dict[str, str]
Call = tuple[str, dict[str, Any]]


def _say(form: Form) -> Call:
    if form["category"] == "COMMENT":
        return "comment.add", {"id": form["issue"], "text": form["text"]}
    about = {"issue": form["issue"] or None, "issue_as_given": True}
    return "mail.send", {"to": [form["to"]], "body": form["text"], "category": form["category"], **about}


def _run_task(form: Form) -> Call:
    return "task.create", {
        "repo_id": form["repo"],
        "prompt": form["text"].strip() or None,
        "issue": form["issue"].strip() or None,
        "stages": [{"agent": form["agent"]}],
        "fallback": [form["fallback"]] if form["fallback"] else [],
        "lands": "lands" in form,
        "guidance": [name.removeprefix("guidance-") for name in list(form) if name.startswith("guidance-")],
    }


_ACTIONS: dict[str, Callable[[Form], Call]] = {
    "answer": lambda form: (
        "escalation.answer",
        {"id": form["id"], "text": form["choice"] or form["text"], "verbatim": True},
    ),
    "say": _say,
    "approve-landing": lambda form: ("landing.approve", {"id": form["id"]}),
    "cancel-landing": lambda form: ("landing.cancel", {"id": form["id"], "reason": form["text"].strip() or None}),
    "run-task": _run_task,
    "pause-task": lambda form: ("task.pause", {"id": form["id"]}),
    "cancel-task": lambda form: ("task.cancel", {"id": form["id"]}),
    "resume-task": lambda form: (
        "task.resume",
        {"id": form["id"], "agent": form["agent"] or None, "note": form["text"].strip() or None},
    ),
    "mark": lambda form: ("feed.mark", {name: form[name] for name in ("id", "alias", "state")}),
    "post-contract": lambda form: (
        "board.post",
        {"key": form["key"], "body": form["text"], "if_version": form["version"]},
    ),
    "remove-contract": lambda form: ("board.remove", {"key": form["key"], "if_version": form["version"]}),
    "publish-skill": lambda form: (
        "skill.publish",
        {"skills": [{name: form[name] for name in ("name", "description", "body")}], "if_updated_at": form["version"]},
    ),
    "remove-skill": lambda form: ("skill.remove", {"name": form["name"]}),
    "write-policy": lambda form: (
        "policy.write",
        {"role": form["role"] or None, "text": form["text"], "is_new": "new" in form, "base_version": form["version"]},
    ),
    "remove-role": lambda form: ("policy.remove_role", {"role": form["role"]}),
    "restore-policy": lambda form: ("policy.restore", {"version": form["version"]}),
}


async def act(request: Request) -> Response:
    visit, form = await Visit.of(request), defaultdict(str, await form_of(request))
    visit.check_csrf(form["csrf"])
    if (translate := _ACTIONS.get(request.path_params["action"])) is None:
        raise NotFound("There is no such action. Reload the page.")
    operation, arguments = translate(form)
    await visit.call(operation, **arguments)
    is_scripted = request.headers.get("Accept") == "application/json"
    return Response(status_code=204) if is_scripted else RedirectResponse(visit.base, 303)
