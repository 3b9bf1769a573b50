"""projects move: from the user's own hub to a team's."""

import os

import click

from beespace import home
from beespace.cli import kit, people
from beespace.cli.session import Session
from beespace.client import credentials, joining, parcels, teams
from beespace.errors import NotFound, Refused
from beespace.operating import backups, databases


@kit.command()
@people.project_option
@people.hub_options
def move(
    session: Session, project: str | None, hub: str | None, invite: str | None, allow_http: bool, ca_file: str | None
) -> None:
    """Move a project with all that it holds to a team's hub. It takes an admin's invite to a new project there."""
    if not (hub and invite):
        raise click.UsageError("Give --hub URL and --invite CODE.")
    chosen = people.the_one(people.projects_in_reach(session, project))
    if chosen["hub"]:
        raise Refused(f"{chosen['name']} is already on {chosen['hub']}.")
    own = credentials.as_person(chosen["id"], "move a project")
    busy = [member["alias"] for member in own.call("agent.list") if member["cli"]]
    busy += [task["branch"] for task in own.call("task.list") if task["state"] in ("queued", "running")]
    if busy:
        raise Refused(f"{', '.join(sorted(set(busy)))} is at work. End its CLI or pause it first.", code="busy")
    team, name = joining.join(hub, invite, allow_http=allow_http, ca_file=ca_file)
    copy = home.path("moved", f"{chosen['name']}-{os.urandom(3).hex()}.jsonl.gz")
    copy.parent.mkdir(0o700, exist_ok=True)

    with databases.own_hub_stopped(), databases.opened(databases.own()) as database:
        backups.write(database, copy, chosen["id"], is_own=True)
        there = credentials.as_owner("machine", team, url=team.url).call("project.list")
        if not (target := next((each["id"] for each in there if each["name"] == name), None)):
            raise NotFound(f"The hub no longer has {name}. Ask for a new invite.")
        if target != chosen["id"]:  # Or an earlier try got this far.
            link = credentials.as_owner("person", team, project_id=target, url=team.url)
            link.call("project.adopt", parcel_id=parcels.send(link, copy.read_bytes())[0])
        teams.save(team, {chosen["id"]: str(name)})
    for agent in credentials.load_all():
        if agent.project_id == chosen["id"]:
            credentials.save(agent._replace(project=str(name)))
    credentials.as_owner("person", None, project_id=chosen["id"]).call("project.delete")
    session.show(
        {"project": name, "org": team.org, "hub": team.url, "copy": str(copy)},
        f"{chosen['name']} is now {team.org}/{name} at {team.url}, and its workspaces use that.",
    )
