"""hub start, status and stop; token."""

import click

from beespace.cli import kit
from beespace.cli.session import Session
from beespace.client import background, credentials


@click.group(cls=kit.Group)
def hub() -> None:
    """Manage the background process. Commands start it when they need it."""


@hub.command()
def start(session: Session) -> None:
    """Start it, unless it is running."""
    _report(session, background.ensure(), "")


@hub.command()
def status(session: Session) -> None:
    """Say whether it is running, and where."""
    _report(session, background.find(), "The hub is not running. The next command that needs it will start it.")


@hub.command()
def stop(session: Session) -> None:
    """Stop it. Nothing is lost."""
    _report(session, None, "The hub has stopped." if background.stop() else "The hub was not running.")


@kit.command()
def token(session: Session) -> None:
    """Print this agent's bearer token, for the HTTP API."""
    session.call("agent.whoami")
    session.show(
        {"url": credentials.hub_url(session.agent.project_id), "token": session.agent.token}, session.agent.token
    )


def _report(session: Session, running: background.Running | None, otherwise: str) -> None:
    log = str(background.log_file())
    facts = {"running": bool(running), "url": running and running.url, "pid": running and running.pid, "log": log}
    text = f"The hub is running at {running.url} (process {running.pid}). Log: {log}" if running else otherwise
    session.show(facts, text)
