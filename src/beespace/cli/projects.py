"""projects."""

import click

from beespace.beads import database
from beespace.cli import kit, people
from beespace.cli.session import Session
from beespace.client import credentials, enrolment, layout
from beespace.errors import Refused


@click.group(cls=kit.Group, default="list")
def projects() -> None:
    """List and delete your projects."""


@projects.command("list")
def list_projects(session: Session) -> None:
    """List them."""
    found = credentials.as_machine().call("project.list")
    rows = [
        (f"{item['org']}/{item['name']}", layout.count(item["agents"], "agent"), ", ".join(item["repos"]))
        for item in found
    ]
    session.show(found, lambda: layout.table(rows), "You have no project yet. Run `beespace init` in a git repository.")


@projects.command()
@click.argument("name")
@click.option("--confirm", is_flag=True, help="Really do it.")
def delete(session: Session, name: str, confirm: bool) -> None:
    """Delete a project with its agents, messages and built-in issues. No file of a workspace is touched."""
    project = people.the_one(people.projects_in_reach(session, name))
    hub = credentials.as_person(project["id"], "delete a project")
    if not confirm:
        raise Refused(
            f"This would delete {project['name']} with its {layout.count(project['agents'], 'agent')}, "
            "its messages and any issues not yet synced, for good. Pass --confirm to do it.",
            code="unconfirmed",
        )
    hub.call("project.delete")
    for known in database.enlisted():
        if known.project_id == project["id"]:
            database.forget(known)
    enrolment.forget_project(project["id"])
    session.show(project, f"Deleted {project['name']}.")
