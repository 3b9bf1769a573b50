"""What a person's commands share. They can be run outside any workspace."""

from typing import Any

import click

from beespace.cli.session import Session
from beespace.client import credentials
from beespace.client.connection import Connection
from beespace.errors import NotFound, Refused

Project = dict[str, Any]

project_option = click.option("--project", help="Default: this workspace's.")


def projects_in_reach(session: Session, name: str | None) -> list[Project]:
    """The named project, else this workspace's, else all of them."""
    found: list[Project] = credentials.as_machine().call("project.list")
    if name:
        if chosen := [project for project in found if name.lower() in (project["name"], project["id"])]:
            return chosen
        names = ", ".join(project["name"] for project in found) or "none"
        raise NotFound(f"There is no project '{name}'. You have: {names}.", code="unknown_project")
    if not found:
        raise NotFound("You have no project yet. Run `beespace init` in a git repository.", code="no_workspace")
    try:
        return [project for project in found if project["id"] == session.resident.project_id] or found
    except NotFound:
        return found


def the_one(found: list[Project]) -> Project:
    if len(found) > 1:
        names = ", ".join(project["name"] for project in found)
        raise Refused(f"Say which project with --project: {names}.", code="ambiguous")
    return found[0]


def as_person(session: Session, name: str | None, purpose: str) -> Connection:
    return credentials.as_person(the_one(projects_in_reach(session, name))["id"], purpose)
