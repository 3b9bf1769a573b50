"""Deleting the objects that only a clone's earlier states needed, from the worker's copy."""

from beespace.sandbox.remote import piping
from beespace.sandbox.remote.repository import Git
from beespace.sandbox.remote.state import State


def delete_unneeded_objects(store: Git, state: State) -> None:
    """Not `git prune`: in a partial clone, that may delete a file which is needed but could be fetched again."""
    files = store.git_dir.glob("objects/[0-9a-f][0-9a-f]/*")
    unneeded = {f"{file.parent.name}{file.name}".encode(): file for file in files}
    unfinished_line = b""

    def keep_listed(piece: bytes) -> None:
        nonlocal unfinished_line
        *object_ids, unfinished_line = (unfinished_line + piece).split(b"\n")
        for object_id in object_ids:
            unneeded.pop(object_id, None)

    needed = "".join(f"{object_id}\n" for object_id in state.objects()).encode()
    options = ["--objects", "--no-object-names", "--missing=allow-any", "--all", "--reflog", "--stdin"]
    piping.run_git(store, "rev-list", *options, source=[needed], sink=keep_listed)
    for file in unneeded.values():
        file.unlink()
