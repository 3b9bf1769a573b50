"""The files whose bytes on disk are not those that git stores, as with CRLF or a filter that strips or encrypts.

A snapshot keeps those bytes too, so that a restore is exact and needs no filter.
"""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from beespace.git.conversions import LFS
from beespace.git.runner import Runner, fields, output_of


class Entries(NamedTuple):
    """A file as git stores it and as it is on disk, each as `MODE ID`."""

    stored: str
    exact: str


class Hints(NamedTuple):
    """What narrows the search, since reading every file at each snapshot would be slow."""

    # The workspace's HEAD at the last snapshot, and the paths that differed then. With no such HEAD, all are read.
    last_head: str | None = None
    last_paths: Collection[str] = ()
    # Whether anything but tracked attributes may convert files, and the names of the filters in use.
    has_own_conversions: bool = True
    filters: Collection[str] = ()
    # By path, the untracked files that are known to be as the last snapshot has them. They are not read.
    unchanged: Mapping[str, Entries] = {}


def find(
    root: Path, in_index: Runner, entries: str, head: str | None, hints: Hints, left_out: Collection[str]
) -> dict[str, str]:
    """By path, the entry of each file as it is on disk. `entries` is what `ls-files --stage -v -z` printed."""
    if not hints.has_own_conversions and ".gitattributes\0" not in entries:
        return {}
    suspects = _suspects(in_index, head, hints)
    stored = {}
    for entry in fields(entries):
        facts, _, path = entry.partition("\t")
        if facts.startswith("H 100") and (suspects is None or path in suspects) and path not in left_out:
            stored[path] = facts.split()[1:3]
    differing = list(_differing(root, in_index, {path: blob for path, (_, blob) in stored.items()}))
    if not differing:
        return {}
    asked = b"".join(_quoted(path) + b"\n" for path in differing)
    blobs = output_of(in_index("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=asked)).split()
    return {path: f"{stored[path][0]} {blob}" for path, blob in zip(differing, blobs, strict=True)}


def _suspects(in_index: Runner, head: str | None, hints: Hints) -> set[str] | None:
    if not (head and hints.last_head):
        return None
    suspects = set(hints.last_paths)
    for commit in {head, hints.last_head}:
        changed = in_index("diff-index", "--cached", "--name-only", "--no-renames", "-z", commit, "--")
        if changed.returncode:  # That commit is gone.
            return None
        suspects.update(fields(os.fsdecode(changed.stdout)))
    if hints.filters:  # A filter can hide a change from git altogether.
        filtered = (f":(attr:filter={name})" for name in hints.filters)
        suspects.update(fields(os.fsdecode(in_index("ls-files", "-z", "--", *filtered).stdout)))
    return suspects


def _differing(root: Path, in_index: Runner, blobs: Mapping[str, str]) -> Iterator[str]:
    """Git LFS keeps its files' exact bytes itself. Only another filter, or an encoding, can keep a file's size."""
    if not blobs:
        return
    asked = os.fsencode("".join(f"{path}\0" for path in blobs))
    attributes = fields(
        output_of(in_index("check-attr", "--stdin", "-z", "filter", "working-tree-encoding", stdin=asked))
    )
    asked = "".join(f"{blob}\n" for blob in blobs.values()).encode()
    # In a partial clone, git may stop at a blob that was never fetched.
    sizes = in_index("cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=asked).stdout.splitlines()
    for path, name, encoding, size in zip_longest(blobs, attributes[2::6], attributes[5::6], sizes):
        is_plain = name == encoding == "unspecified"
        if name != LFS and not (is_plain and size == _size_of(f"{root}/{path}")) and _differs(root / path, blobs[path]):
            yield path


def _size_of(file: str) -> bytes:
    try:
        return b"%d" % os.lstat(file).st_size
    except OSError:
        return b""


def id_of_file(file: Path, like: str) -> str:
    """The id of the blob that has exactly this file's bytes. `like` is any id of the repository's."""
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as content:
        digest = hashlib.new(_algorithm_of(like), b"blob %d\0" % os.fstat(content.fileno()).st_size)
        return hashlib.file_digest(content, lambda: digest).hexdigest()


def id_of_link(link: Path, like: str) -> str:
    target = os.fsencode(os.readlink(link))
    return hashlib.new(_algorithm_of(like), b"blob %d\0%s" % (len(target), target)).hexdigest()


def _algorithm_of(object_id: str) -> str:
    return "sha1" if len(object_id) == 40 else "sha256"


def _differs(file: Path, blob: str) -> bool:
    try:
        return id_of_file(file, like=blob) != blob
    except OSError:  # It has gone since, or is already named as one that can't be read.
        return False


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
