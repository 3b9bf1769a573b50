"""dashboard."""

from pathlib import Path

import click

from beespace import protocol
from beespace.cli import kit
from beespace.cli.session import Session
from beespace.client import background, credentials, workspace
from beespace.tasks import tickets


@kit.command()
@click.option("--open/--no-open", "opens", default=True, help="Whether to open the browser. It does by default.")
def dashboard(session: Session, opens: bool) -> None:
    """Open the dashboard, signed in by a link that works once. Only a person can."""
    code = protocol.new_token()
    hub = credentials.as_person(None, "open the dashboard")
    hub.call("signin.link", token_hash=protocol.token_hash(protocol.for_link(code)))
    tickets.remember_surroundings()
    here = workspace.resident(Path.cwd())
    url = f"{background.ensure().url}/-/signin?code={code}" + (f"&project={here.project_id}" if here else "")
    session.show({"url": url}, f"This link signs you in once, within five minutes:\n{url}")
    if opens and credentials.is_person_at_terminal():
        click.launch(url)
