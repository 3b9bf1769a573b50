"""A folder that commands may change, and a saved copy of it to which it can be rolled back.

A file counts as unchanged only while its inode and its ctime are those on record. A program can set neither, whereas
it can give a file any size and mtime. So a rollback costs one look at each file, and a copy of each that was changed.

No command may be running in the folder meanwhile. No link in it is ever followed.
"""

import hashlib
import os
import shutil
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

from beespace import home, platforms

# For each folder, by its path from the top: the signature of each of its entries, by name.
_Record = dict[str, dict[str, int]]


class Mirror:
    def __init__(self, live: Path, saved: Path, record_file: Path) -> None:
        self._live = str(live)
        self._saved = str(saved)
        self._record_file = record_file
        self._record: _Record = home.read_json(record_file) or {"": {}}
        self._compares_content = platforms.is_in_memory(live)

    def roll_back(self) -> None:
        """Make the live folder as it was last saved. This may be interrupted, and done again."""
        self._roll_back("")
        self._write_record()

    def save(self) -> None:
        """Make the saved copy as the live folder is. If this is interrupted, the copy is of no use."""
        earlier = self._record
        self._record = {}
        self._save("", earlier)
        self._write_record()

    def _roll_back(self, folder: str) -> bool:
        """Returns whether an entry of the folder was removed or replaced."""
        recorded = self._record[folder]
        present = entries_of(self._live + folder)
        added = present.keys() - recorded.keys()
        for name in added:
            remove(f"{self._live}{folder}/{name}")
        is_touched = bool(added)
        for name, signature in recorded.items():
            path = f"{folder}/{name}"
            facts = present.get(name)
            is_same = facts is not None and _signature(facts) == signature
            if path in self._record:
                if facts is None or not stat.S_ISDIR(facts.st_mode):
                    remove(self._live + path)
                    os.mkdir(self._live + path)
                    is_touched = True
                if not self._roll_back(path) and is_same:
                    continue
                platforms.remove_inherited_permissions(self._live + path)
                shutil.copystat(self._saved + path, self._live + path)
            elif is_same and not self._differs_unseen(path):
                continue
            else:
                remove(self._live + path)
                shutil.copy2(self._saved + path, self._live + path, follow_symlinks=False)
                is_touched = True
            recorded[name] = _signature(os.lstat(self._live + path))
        return is_touched

    def _differs_unseen(self, path: str) -> bool:
        """On a tmpfs, a write through a memory map can leave a file's ctime as it was."""
        if not self._compares_content or os.path.islink(self._live + path):
            return False
        return _digest(self._live + path) != _digest(self._saved + path)

    def _save(self, folder: str, earlier: _Record) -> None:
        recorded = earlier.get(folder, {})
        present = {name: facts for name, facts in entries_of(self._live + folder).items() if _can_be_copied(facts)}
        for name in recorded.keys() - present.keys():
            remove(f"{self._saved}{folder}/{name}")
        for name, facts in present.items():
            path = f"{folder}/{name}"
            if stat.S_ISDIR(facts.st_mode):
                if path not in earlier:
                    remove(self._saved + path)
                    os.mkdir(self._saved + path)
                self._save(path, earlier)
                shutil.copystat(self._live + path, self._saved + path)
            elif recorded.get(name) != _signature(facts) or self._differs_unseen(path):
                remove(self._saved + path)
                shutil.copy2(self._live + path, self._saved + path, follow_symlinks=False)
        self._record[folder] = {name: _signature(facts) for name, facts in present.items()}

    def _write_record(self) -> None:
        home.write_json(self._record_file, self._record)
        moment(self._record_file.parent)


def moment(folder: Path) -> int:
    """A ctime that no change so far has passed, and that every later change will. A disk's clock moves in steps."""
    probe = folder / "clock"
    probe.touch()
    now = probe.stat().st_ctime_ns
    while probe.stat().st_ctime_ns == now:
        probe.touch()
    return now


def entries_of(folder: str) -> dict[str, os.stat_result]:
    """What a folder holds. Each folder in it is opened to its owner, as a command may have closed it."""
    with os.scandir(folder) as entries:
        found = {entry.name: entry.stat(follow_symlinks=False) for entry in entries}
    for name, facts in found.items():
        if stat.S_ISDIR(facts.st_mode) and facts.st_mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(f"{folder}/{name}", stat.S_IMODE(facts.st_mode) | stat.S_IRWXU)
            found[name] = os.lstat(f"{folder}/{name}")
    return found


def size_of(folder: str) -> int:
    """The bytes that a copy would take. A sparse file counts in full."""
    return sum(
        size_of(f"{folder}/{name}") if stat.S_ISDIR(facts.st_mode) else facts.st_size
        for name, facts in entries_of(folder).items()
    )


def remove(path: str | Path) -> None:
    """Remove a file, a link or a folder. It is no error if there is none."""
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            return
        try:
            shutil.rmtree(path)
        except (PermissionError, RecursionError):  # These programs cope with any depth, and follow no link.
            subprocess.run(["/bin/chmod", "-R", "u+rwX", path], capture_output=True)
            if subprocess.run(["/bin/rm", "-rf", path], capture_output=True).returncode:
                raise


def _signature(facts: os.stat_result) -> int:
    return facts.st_ino << 64 | facts.st_ctime_ns


def _digest(file: str) -> bytes:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _can_be_copied(facts: os.stat_result) -> bool:
    if stat.S_ISREG(facts.st_mode):
        return bool(facts.st_mode & stat.S_IRUSR)
    return stat.S_ISDIR(facts.st_mode) or stat.S_ISLNK(facts.st_mode)
