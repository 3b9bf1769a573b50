"""`beespace.toml`. It is read from the base branch only, so that an agent can't change it by editing its own copy."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from beespace import home
from beespace.client import git
from beespace.client.credentials import Agent
from beespace.errors import Invalid

NAME = "beespace.toml"


class ProjectFile(NamedTuple):
    base: str = ""
    copy: tuple[str, ...] = ()
    setup: str = ""
    mute: tuple[str, ...] = ()


def load(agent: Agent) -> ProjectFile:
    found = _read(agent.root, agent.base)
    return _read(agent.root, found.base)._replace(base=found.base) if found.base else found._replace(base=agent.base)


def is_approved(repo_id: str, command: str) -> bool:
    return command in (home.read_json(_approvals(repo_id)) or [])


def approve(repo_id: str, command: str) -> None:
    if not is_approved(repo_id, command):
        home.write_json(_approvals(repo_id), [*(home.read_json(_approvals(repo_id)) or []), command])


def _approvals(repo_id: str) -> Path:
    return home.path("approved", f"{repo_id}.json")


def _read(root: Path, branch: str) -> ProjectFile:
    commit = git.tip(root, branch)
    text = commit and git.ask(root, "cat-file", "blob", f"{commit}:{NAME}")
    try:
        values = tomllib.loads((text or "").removeprefix("\ufeff") + "\n")
    except ValueError as error:
        raise Invalid(f"{NAME} on {branch} is not TOML: {error}. Mend it there.") from None
    known: dict[str, Any] = {}
    for name, default in ProjectFile._field_defaults.items():
        value = values.get(name, default)
        value = tuple(value) if isinstance(value, list) else value
        if type(value) is not type(default) or (
            isinstance(value, tuple) and not all(isinstance(v, str) for v in value)
        ):
            kind = {str: "text in quotes", tuple: 'a list like [".env"]', bool: "true or false"}[type(default)]
            raise Invalid(f"In {NAME} on {branch}, {name} must be {kind}. Mend it there.")
        known[name] = value
    for pattern in known["copy"]:
        if not Path(pattern).parts or pattern.startswith("/") or ".." in Path(pattern).parts:
            raise Invalid(f"In {NAME} on {branch}, copy names {pattern!r}, which is not a path inside the repo.")
        if any("**" in part and part != "**" for part in Path(pattern).parts):
            raise Invalid(f"In {NAME} on {branch}, copy names {pattern!r}. ** stands alone, as in **/.env.")
    return ProjectFile(**known)
