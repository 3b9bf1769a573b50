"""Calling the person whom an agent needs: on the desktop and, for an escalation, by a command of their own."""

import html
import json
import logging
import shutil
import signal
import subprocess
from contextlib import suppress

from beespace import home, platforms
from beespace.client import settings, shells, untrusted
from beespace.client.connection import Connection
from beespace.protocol.backlog import BacklogList
from beespace.protocol.errors import BeespaceError
from beespace.protocol.escalations import Escalation, EscalationList
from beespace.protocol.landings import Landing, LandingList
from beespace.protocol.projects import ProjectList
from beespace.protocol.tasks import TaskList

log = logging.getLogger(__name__)

_SECONDS = 20
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


def announce_pending(hub: Connection, project_id: str) -> None:
    """Announce each open escalation and each landing that needs approval, once, even if it came while none listened."""
    file = home.path("known", f"{project_id}.called.json")
    announced = home.read_json(file) or []
    escalations = hub.call(EscalationList())
    landings = hub.call(LandingList(states=["awaiting_approval"]))
    pending_ids = [escalation["id"] for escalation in escalations] + [landing["id"] for landing in landings]
    if all(pending_id in announced for pending_id in pending_ids):
        return
    project = project_name(hub, project_id)
    workspaces_of_runs = _workspaces_of_runs(hub) if landings else set()
    home.write_json(file, pending_ids)
    for escalation in escalations:
        if escalation["id"] not in announced:
            _announce_escalation(escalation, project)
    for landing in landings:
        if landing["id"] not in announced and landing["workspace_id"] not in workspaces_of_runs:
            _announce_landing(landing, project)


def project_name(hub: Connection, project_id: str) -> str:
    return next(project["name"] for project in hub.call(ProjectList()) if project["id"] == project_id)


def show_on_desktop(title: str, text: str) -> None:
    title = untrusted.harmless(untrusted.one_line(title))
    text = untrusted.harmless(untrusted.one_line(text))
    path = shells.latest().get("PATH")
    with suppress(BeespaceError):  # Settings that can't be read may be the very thing to tell of.
        if not settings.load().desktop_notifications:
            return
    if shutil.which("osascript", path=path):
        _run(["osascript", *(part for line in _APPLESCRIPT for part in ("-e", line)), title, text])
    elif shutil.which("notify-send", path=path):
        _run(["notify-send", "--app-name=Beespace", "--", title, html.escape(text, quote=False)])


def _workspaces_of_runs(hub: Connection) -> set[str]:
    """`run_notifications.py` tells of their landings: several at a time, and only to the run's owner."""
    run_ids = {run["id"] for run in hub.call(BacklogList(only_open=True))}
    return {task["workspace_id"] for task in hub.call(TaskList()) if task["run_id"] in run_ids}


def _announce_landing(landing: Landing, project: str) -> None:
    question = f"May {landing['branch']} land? beespace landings show {landing['id']}"
    show_on_desktop(_title(landing, project), question)


def _announce_escalation(escalation: Escalation, project: str) -> None:
    title = _title(escalation, project)
    subject = untrusted.harmless(untrusted.one_line(escalation["subject"]))
    show_on_desktop(title, subject)
    if command := settings.load().notify:
        # The agent's words travel as data. They are never part of the command line.
        variables = {"BEESPACE_TITLE": title, "BEESPACE_SUBJECT": subject, "BEESPACE_ID": escalation["id"]}
        _run(["/bin/sh", "-c", command], json.dumps({**escalation, "project": project}), variables)


def _title(item: Escalation | Landing, project: str) -> str:
    return f"{item['alias']} needs you in {project} ({item['id']})"


def _run(command: list[str], stdin: str = "", variables: dict[str, str] | None = None) -> None:
    with subprocess.Popen(
        command,
        env={**shells.latest(), **(variables or {})},
        process_group=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            process.communicate(stdin.encode(), _SECONDS)
        except subprocess.TimeoutExpired:
            platforms.signal_group(process.pid, signal.SIGKILL)
    if process.returncode:
        log.warning("Calling the person through %s ended with %s", command[0], process.returncode)
