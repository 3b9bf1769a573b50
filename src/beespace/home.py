"""The per-user folder that holds all local state, and the file operations that keep it private and whole."""

import errno
import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from beespace import platforms

# The name of a file that is being written ends so.
DRAFT_ENDING = ".beespace-draft"


def folder() -> Path:
    if chosen := os.environ.get("BEESPACE_HOME"):
        return Path(chosen).expanduser().absolute()
    user_home = os.environ.get("HOME", "")
    if user_home.startswith("/") and "XDG_DATA_HOME" not in os.environ:
        # In the usual case this is what platformdirs gives, and loading that would add a quarter to what a hook costs.
        return platforms.users_data_folder(user_home) / "beespace"
    import platformdirs

    return platformdirs.user_data_path("beespace")


def path(*names: str) -> Path:
    # Many names are ids that a team's hub gave.
    if any(name.startswith("/") or ".." in name.split("/") for name in names):
        raise OSError(errno.EINVAL, "That name would lead out of the Beespace home", "/".join(names))
    return folder().joinpath(*names)


def read_json(file: Path) -> Any:
    """The value in a JSON file, or None if the file is missing or damaged."""
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def write_json(file: Path, value: object) -> None:
    _prepare(file)
    replace(file, json.dumps(value).encode() + b"\n")


def replace(file: Path, content: bytes, mode: int = 0o600) -> None:
    """Write a file so that readers, and a crash, find the old content or the new and nothing between."""
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}{DRAFT_ENDING}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
            stream.write(content)
            stream.flush()
            platforms.flush_to_disk(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def open_private(file: Path) -> IO[bytes]:
    _prepare(file)
    return open(os.open(file, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "a+b")


def touch(file: Path) -> None:
    open_private(file).close()
    file.touch()


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Take turns with this user's other processes. A lock dies with its holder."""
    with open_private(path("locks", name)) as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        yield


def try_lock(stream: IO[bytes], *, shared: bool = False) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(stream, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        return True
    return False


def _prepare(file: Path) -> None:
    if not file.parent.is_dir():
        folder().mkdir(0o700, parents=True, exist_ok=True)
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
