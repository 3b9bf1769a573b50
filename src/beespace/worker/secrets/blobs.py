"""Judging the files of a git repository. A judgement is remembered by the file's path and blob id."""

import threading
from collections.abc import Collection, Iterator
from typing import NamedTuple

from beespace.fading_cache import FadingCache
from beespace.git.runner import Runner, output_of
from beespace.worker.secrets import held, judgement
from beespace.worker.secrets.judgement import Judgement

# A larger file is judged by its name alone, and is never shared or shown.
LARGEST_SCANNED_BYTES = 20_000_000
_BATCH_BYTES = 20_000_000
_REMEMBERED_SECONDS = 600
_MOST_REMEMBERED = 50_000
# Nearly all remembered files share this one, as empty sets of their own would be over half of their memory.
_NO_SECRETS = Judgement(frozenset(), False)


class Version(NamedTuple):
    path: str
    blob: str


class Judged(NamedTuple):
    # None if the repository lacks the blob, as a partial clone may.
    size: int | None
    by_rules: Judgement
    # The secrets that this process holds and the file has, and those that it was searched for.
    held_found: frozenset[str]
    held_sought: frozenset[str]

    @property
    def values(self) -> frozenset[str]:
        return self.by_rules.values | self.held_found


_lock = threading.Lock()
_remembered = FadingCache[Version, Judged](_REMEMBERED_SECONDS, _MOST_REMEMBERED)


def judge(run: Runner, versions: Collection[Version]) -> dict[Version, Judged]:
    sought = held.current()
    with _lock:
        judged_versions = {version: judged for version in versions if (judged := _remembered.get(version))}
    due = [
        version
        for version in versions
        if version not in judged_versions or judged_versions[version].held_sought is not sought
    ]
    if not due:
        return judged_versions
    for version, size, content in _contents(run, due):
        if version in judged_versions:
            by_rules = judged_versions[version].by_rules
        elif content is None:
            by_rules = judgement.of_unread_file(version.path)
        else:
            by_rules = judgement.of_file(version.path, content)
        held_found = held.found_in(judgement.text_of(content or b"")) or _NO_SECRETS.values
        if by_rules == _NO_SECRETS:
            by_rules = _NO_SECRETS
        judged_versions[version] = Judged(size, by_rules, held_found, sought)
    with _lock:
        for version, judged in judged_versions.items():
            if judged.size is not None:
                _remembered.put(version, judged)
    return judged_versions


def _contents(run: Runner, versions: list[Version]) -> Iterator[tuple[Version, int | None, bytes | None]]:
    """Each with its size and, unless it is missing or too large, its content. Only a batch is in memory at a time."""
    sizes = output_of(run("cat-file", "--batch-check=%(objectsize)", stdin=_ids(versions))).splitlines()
    batch: dict[Version, int] = {}
    batch_bytes = 0
    for version, size in zip(versions, sizes, strict=True):
        if not size.isdigit():
            yield version, None, None
        elif int(size) > LARGEST_SCANNED_BYTES:
            yield version, int(size), None
        else:
            batch[version] = int(size)
            batch_bytes += int(size)
            if batch_bytes > _BATCH_BYTES:
                yield from _read(run, batch)
                batch = {}
                batch_bytes = 0
    if batch:
        yield from _read(run, batch)


def _read(run: Runner, sizes: dict[Version, int]) -> Iterator[tuple[Version, int, bytes]]:
    done = run("cat-file", "--batch=%(objectname)", stdin=_ids(sizes))
    if done.returncode:
        output_of(done)
    position = 0
    for version, size in sizes.items():
        position += len(version.blob) + 1
        yield version, size, done.stdout[position : position + size]
        position += size + 1


def _ids(versions: Collection[Version]) -> bytes:
    return "".join(f"{version.blob}\n" for version in versions).encode()
