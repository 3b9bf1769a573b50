"""Paths as they were typed, put in the terms of the repo. The hub never sees the disk."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from beespace.client.credentials import Agent


def scopes(agent: Agent, typed: Iterable[str]) -> dict[str, Any]:
    """Scopes, and the folder that they start from. As with git, that is the current one."""
    directory = inside(agent, Path.cwd()) or "."
    return {"scopes": [_scope(agent, directory, text) for text in typed], "directory": directory}


def inside(agent: Agent, path: Path) -> str | None:
    """The path from the workspace's root, or None if it lies elsewhere. Links within the workspace are kept."""
    path = Path(os.path.normpath(path))
    for folder in (*reversed(path.parents), path):
        if os.path.realpath(folder) == agent.path:
            return path.relative_to(folder).as_posix()
    return None


def _scope(agent: Agent, directory: str, text: str) -> str:
    is_folder = text.endswith("/") or os.path.isdir(agent.root / directory / text)
    if text.startswith("/") and (found := inside(agent, Path(text))):
        text = os.path.relpath(found, directory)
    return f"{text}/" if text and is_folder else text
