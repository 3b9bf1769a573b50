"""Carrying a remote pod's home, where agent CLIs keep their sessions. The worker never unpacks a pod's archive."""

import os
import tarfile
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from beespace.sandbox.remote import piping
from beespace.sandbox.remote.piping import Sink

# Sessions take far less. What takes more is a cache of packages, which the next pod can fill anew.
MOST_KEPT_BYTES = 50_000_000


def send(home: Path, names: Iterable[str], sink: Sink) -> None:
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
            for name in names:
                archive.add(home / name, name)
        file.flush()
        file.seek(0)
        for piece in piping.pieces_of(file):
            sink(piece)


def send_small_parts(home: Path, sink: Sink) -> None:
    """Each file or folder at the top of the home is sent whole or not at all, the smallest first."""
    names = []
    total = 0
    for size, name in sorted((_size_of(entry), entry.name) for entry in home.iterdir()):
        total += size
        if total <= MOST_KEPT_BYTES:
            names.append(name)
    send(home, names, sink)


def unpack(home: Path, pieces: Iterable[bytes]) -> None:
    """In the pod. An archive that is damaged costs only the sessions in it."""
    home.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile() as file, suppress(tarfile.TarError, EOFError):
        file.writelines(pieces)
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            archive.extraction_filter = lambda member, _folder: member
            archive.extractall(home)


def _size_of(top: Path) -> int:
    """Counting stops once the size is too large to keep. Each entry counts for the header that it takes, too."""
    size = top.lstat().st_size
    for parent, folders, files in os.walk(top):
        size += sum(os.lstat(f"{parent}/{name}").st_size + tarfile.BLOCKSIZE for name in (*folders, *files))
        if size > MOST_KEPT_BYTES:
            break
    return size
