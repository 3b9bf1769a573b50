"""Paths as they were typed, put in the terms of the repo. The hub never sees the disk."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from beespace.client import workspace
from beespace.client.credentials import Agent


class TypedScopes(TypedDict):
    """The fields that a request to reserve or release takes."""

    scopes: list[str]
    directory: str


def scopes(agent: Agent, typed: Iterable[str]) -> TypedScopes:
    """Scopes, and the folder that they start from. As with git, that is the current one."""
    root = _checkout(agent)
    directory = inside(root, Path.cwd()) or "."
    return {"scopes": [from_root(root, directory, text) for text in typed], "directory": directory}


def inside(root: Path, path: Path) -> str | None:
    """The path from a workspace's root, or None if it lies elsewhere. Links within the workspace are kept."""
    path = Path(os.path.normpath(path))
    for folder in (*reversed(path.parents), path):
        if _is_same_folder(folder, root):
            return path.relative_to(folder).as_posix()
    return None


def _is_same_folder(folder: Path, root: Path) -> bool:
    """On a Mac one folder has several spellings, which differ in case or in how their accents are encoded."""
    try:
        return folder.samefile(root)
    except (OSError, ValueError):
        return os.path.realpath(folder) == str(root)


def _checkout(agent: Agent) -> Path:
    """The agent's workspace, unless we stand in another checkout of its repo."""
    here = workspace.resident(Path.cwd())
    return here.root if here and here.repo_id == agent.repo_id else agent.root


def from_root(root: Path, directory: str, text: str) -> str:
    is_folder = text.endswith("/") or os.path.isdir(root / directory / text)
    if text.startswith("/") and (relative := inside(root, Path(text))):
        text = os.path.relpath(relative, directory)
    return f"{text}/" if text and is_folder else text
