"""Git LFS. A commit holds only pointers, so the files themselves must be carried wherever the commit goes."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from beespace import platforms
from beespace.git.runner import Runner, output_of

_LONGEST_POINTER = 1024
_POINTER = re.compile(
    rb"(?m)^([0-9a-f]+) blob \d+\nversion https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize [1-9]\d*$"
)


def offline(storage: Path) -> dict[str, str]:
    """Settings with which a checkout takes files from `storage` and asks no server, whatever .lfsconfig names."""
    return {"lfs.storage": str(storage), "lfs.url": "file:///dev/null", "lfs.skipdownloaderrors": "true"}


def pointed_to(git: Runner, *revisions: str) -> set[str]:
    """The ids of the files that `git rev-list --objects` finds pointers to. Of a commit's own, name its tree."""
    return set(pointers(git, *revisions).values())


def pointers(git: Runner, *revisions: str) -> dict[str, str]:
    """The id of each file that `git rev-list --objects` finds a pointer to, by the pointer's blob."""
    options = ["--objects", "--no-object-names", "--missing=allow-any", "--filter-provided-objects"]
    options += [f"--filter=blob:limit={_LONGEST_POINTER}", "--filter=object:type=blob"]
    # Ids can be too many for a command line.
    are_ids = all(revision.isalnum() for revision in revisions)
    asked = "".join(f"{revision}\n" for revision in revisions).encode() if are_ids else b""
    small = git("rev-list", *options, *(["--stdin"] if are_ids else revisions), "--", stdin=asked)
    output_of(small)
    if not small.stdout:
        return {}
    contents = git("cat-file", "--batch", "--buffer", stdin=small.stdout)
    return {blob.decode(): file_id.decode() for blob, file_id in _POINTER.findall(contents.stdout)}


def size_of(storage: Path, file_id: str) -> int:
    """The room that a file takes. That is none if another store has a link to the same file."""
    file = _place(storage, file_id)
    return file.stat().st_size if file.exists() and file.stat().st_nlink == 1 else 0


def is_damaged(storage: Path, file_id: str) -> bool:
    file = _place(storage, file_id)
    return file.exists() and _id_of(file) != file_id


def remove(storage: Path, file_id: str) -> None:
    _place(storage, file_id).unlink(missing_ok=True)


def lacking(storage: Path, file_ids: Iterable[str]) -> set[str]:
    return {file_id for file_id in file_ids if not _place(storage, file_id).exists()}


def share(file_ids: Iterable[str], sources: Sequence[Path], target: Path) -> set[str]:
    """Give `target` files from stores that no pod can write, as links where that works. Returns those still lacking."""
    for file_id in lacking(target, file_ids):
        if original := next((file for source in sources if (file := _place(source, file_id)).is_file()), None):
            copy = _place(target, file_id)
            copy.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(original, copy)
            except OSError:
                _copy_if_genuine(original, copy)
    return lacking(target, file_ids)


def take_in(file_ids: Iterable[str], source: Path, target: Path) -> None:
    """Copy files from a store that an agent could write. Only a plain file that has its own id is taken."""
    for file_id in lacking(target, file_ids):
        original = _place(source, file_id)
        if os.path.realpath(original) == str(original) and original.is_file():
            _copy_if_genuine(original, _place(target, file_id))


def prune(git: Runner, storage: Path) -> None:
    """In a store of ours, delete the files that are in no ref's own tree."""
    if held := held_by(storage):
        for file_id in held - pointed_to(git, "--no-walk", "--all"):
            remove(storage, file_id)


def held_by(storage: Path) -> set[str]:
    return {file.name for file in storage.glob("objects/*/*/*") if re.fullmatch(r"[0-9a-f]{64}", file.name)}


def _place(storage: Path, file_id: str) -> Path:
    return storage / "objects" / file_id[:2] / file_id[2:4] / file_id


def _id_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _copy_if_genuine(original: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    draft = copy.with_name(f".{os.urandom(8).hex()}")
    try:
        shutil.copyfile(original, draft)
        if _id_of(draft) == copy.name:
            with draft.open("rb") as content:
                platforms.flush_to_disk(content.fileno())
            draft.replace(copy)
    finally:
        draft.unlink(missing_ok=True)
