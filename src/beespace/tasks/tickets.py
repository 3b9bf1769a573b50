"""What this machine keeps of a task, and never takes from a hub: commands, keys and whether it has a pod."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from beespace import home, settings
from beespace.client import git, project_file
from beespace.client.credentials import Agent
from beespace.errors import Refused

# All that a pod's turn needs to know of the person's shell. The keys and addresses stay outside it, in the gateway.
_ADDRESS_OF = {
    "ANTHROPIC_API_KEY": "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY": "OPENAI_BASE_URL",
    "GEMINI_API_KEY": "GOOGLE_GEMINI_BASE_URL",
}
_KEPT = (
    *("PATH", "LANG", "TZ", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "VIRTUAL_ENV", "CLAUDE_CODE_OAUTH_TOKEN"),
    *_ADDRESS_OF,
    *_ADDRESS_OF.values(),
)


class Ticket(NamedTuple):
    # The workspace that it was started from, without its token, and the commit.
    source: Agent
    start: str
    in_pod: bool
    # For each stage, its command or None.
    commands: list[str | None]
    environment: dict[str, str]


class Progress(NamedTuple):
    # The last that was begun.
    turn: int = 0
    is_set_up: bool = False
    # From a `task run` or `task resume` on this machine, until the task next comes to rest.
    is_wanted_here: bool = False
    # A session that can be resumed, and its stage and CLI.
    session: str | None = None
    session_of: str = ""


def issue(
    source: Agent, start: str | None, in_pod: bool, commands: list[str | None], environment: dict[str, str]
) -> Ticket:
    """With no `start`, it is the base branch."""
    base = project_file.load(source).base
    named = start and git.ask(
        source.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{start}^{{commit}}"
    )
    if not (commit := named if start else git.tip(source.root, base)):
        raise Refused(f"A task needs a commit to start from, and {start or base} names none.", code="no_commit")
    return Ticket(source._replace(token="", base=base), commit, in_pod, commands, environment)


def save(task_id: str, ticket: Ticket) -> None:
    home.write_json(_file(task_id, "ticket"), ticket._asdict() | {"source": ticket.source._asdict()})


def load(task_id: str) -> Ticket | None:
    record = home.read_json(_file(task_id, "ticket"))
    return Ticket(**record | {"source": Agent(**record["source"])}) if record else None


def progress(task_id: str) -> Progress:
    return Progress(**home.read_json(_file(task_id, "progress")) or {})


def note(task_id: str, **values: Any) -> None:
    with home.locked("progress"):
        home.write_json(_file(task_id, "progress"), progress(task_id)._asdict() | values)


def discard(task_id: str) -> None:
    for kind in ("ticket", "progress"):
        _file(task_id, kind).unlink(missing_ok=True)


def environment_here(*, in_pod: bool) -> dict[str, str]:
    """Without a pod a CLI runs as it would in this shell, so that all its ways of logging in work."""
    return _kept(os.environ) if in_pod else git.environment()


def overlaid(older: Mapping[str, str], newer: Mapping[str, str]) -> dict[str, str]:
    """A key and its address come from the same shell, or one provider's key could be sent to another."""
    merged = {**older, **newer}
    for key, address in _ADDRESS_OF.items():
        source = older if older.get(key) and not newer.get(key) else newer if newer.get(key) else merged
        merged = {name: value for name, value in merged.items() if name not in (key, address)} | {
            name: source[name] for name in (key, address) if name in source
        }
    return merged


def remember_surroundings() -> None:
    """For checks, and tasks that are started in the dashboard: the background process has no keys of its own."""
    here = environment_here(in_pod=settings.load().pods)
    home.write_json(_file("surroundings", "json"), overlaid(_kept(surroundings()), here))


def surroundings() -> dict[str, str]:
    return home.read_json(_file("surroundings", "json")) or _kept(os.environ)


def forget_surroundings() -> None:
    _file("surroundings", "json").unlink(missing_ok=True)


def _kept(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in _KEPT if environment.get(name)}


def _file(task_id: str, kind: str) -> Path:
    return home.path("tasks", f"{task_id}.{kind}")
