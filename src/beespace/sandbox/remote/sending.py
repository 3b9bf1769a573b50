"""Giving a new remote pod its home and its clone."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from beespace.git import configuration
from beespace.git.runner import fields
from beespace.sandbox.remote import asking, homes, messages, piping
from beespace.sandbox.remote.local_copy import LocalCopy
from beespace.sandbox.remote.piping import Sink
from beespace.sandbox.remote.repository import Git
from beespace.sandbox.remote.state import Repository, State
from beespace.sandbox.stream import Stream

_COPIED_FILES = ("info/attributes", "info/global-attributes", "info/exclude", "shallow")
# These describe the disk that a repository lies on, or its format, and the pod's git chooses its own.
_LOCAL_SETTINGS = ("core.repositoryformatversion", "core.ignorecase", "core.precomposeunicode", "extensions.")
# Packing a history takes a processor and much memory, and a run starts dozens of pods at once.
_packing = threading.Semaphore(2)
_TICK_SECONDS = 0.25


def archive_of(home: Path) -> Path:
    """Where the last pod's home waits for the next pod."""
    return home.with_name(f"{home.name}.tar.gz")


def send_home(stream: Stream, home: Path) -> None:
    archive = archive_of(home)
    if archive.exists():
        asking.tell(stream, messages.MakeHome(str(home)), send=partial(_send_file, archive))
    asking.tell(stream, messages.MakeHome(str(home)), send=partial(homes.send, home, os.listdir(home)))


def send_clone(
    stream: Stream,
    copy: LocalCopy,
    state: State,
    origin_url: str,
    variables: Mapping[str, str],
    *,
    history: str | None,
    history_tips: Sequence[str],
    while_waiting: Callable[[], None],
) -> None:
    """`history` is a git folder in the pod, which holds the `history_tips` already. `while_waiting` may raise."""
    top = state.repositories[0]
    for described in state.repositories:
        git = copy.git_of(described)
        has_own_folder = described is top or git is not copy.git
        settings = _settings_of(git) if has_own_folder else []
        files = {name: (git.git_dir / name).read_bytes() for name in _COPIED_FILES if (git.git_dir / name).exists()}
        lender = None
        known: Sequence[str] = ()
        if described is top:
            lender = history
            known = history_tips
            settings = [(key, origin_url if key == "remote.origin.url" else value) for key, value in settings]
            if is_partial(git):  # What the pod's git finds missing, it can then ask the worker for.
                settings += [("remote.origin.promisor", "true"), ("remote.origin.partialclonefilter", "blob:none")]
        elif described.is_linked:
            known = list(top.objects())
        files["config"] = os.fsencode("".join(configuration.as_file({key: value}) for key, value in settings))
        tags = git.refs("refs/tags") if has_own_folder else {}
        request = messages.MakeRepository(
            str(copy.clone), described, lender, is_partial(git), tags, files, dict(variables)
        )
        wanted = [*described.objects(), *tags.values()]
        asking.tell(stream, request, send=partial(_send_pack, git, wanted, known, while_waiting))


def send_history(
    stream: Stream,
    copy: LocalCopy,
    top: Repository,
    history: str,
    known: Sequence[str],
    while_waiting: Callable[[], None],
) -> None:
    """Put the history of the clone's base on the pod's volume."""
    tips = list({commit for name, commit in top.refs.items() if name.startswith("refs/remotes/")} - set(known))
    if tips:
        request = messages.KeepHistory(history, top.object_format, tips, is_partial(copy.git))
        asking.tell(stream, request, send=partial(_send_pack, copy.git, tips, known, while_waiting))


def is_partial(git: Git) -> bool:
    return b"promisor = true" in (git.git_dir / "config").read_bytes()


def _settings_of(git: Git) -> list[tuple[str, str]]:
    entries = (entry.partition("\n") for entry in fields(git.output("config", "--local", "--list", "-z")))
    return [(key, value) for key, _, value in entries if not key.startswith(_LOCAL_SETTINGS)]


def _send_pack(
    git: Git, wanted: Sequence[str], known: Sequence[str], while_waiting: Callable[[], None], sink: Sink
) -> None:
    """A long history takes minutes over a slow line, and its task may be cancelled meanwhile."""
    looked_at = time.monotonic()

    def send(piece: bytes) -> None:
        nonlocal looked_at
        sink(piece)
        if time.monotonic() - looked_at >= _TICK_SECONDS:
            looked_at = time.monotonic()
            while_waiting()

    while not _packing.acquire(timeout=_TICK_SECONDS):
        while_waiting()
    try:
        piping.send_pack(git, wanted, known, send)
    finally:
        _packing.release()


def _send_file(file: Path, sink: Sink) -> None:
    with file.open("rb") as content:
        for piece in piping.pieces_of(content):
            sink(piece)
