"""What the worker asks of a remote pod, beside running commands.

A request has a channel of its own: the request, any data that goes with it, and then any data that comes back, a
`Reply`, and the answer. Data is sent in sized pieces, and ends with an empty one.
"""

from collections.abc import Iterator
from typing import TypeVar

import msgspec
from msgspec import Struct

from beespace.protocol.errors import BeespaceError
from beespace.sandbox.remote.state import ObjectId, Repository
from beespace.sandbox.stream import Channel

SERVICE = "request"
# The pod writes a byte to this channel when its clone has changed, and now and then to show that it is alive.
CHANGES = "changes"
HEARTBEAT_SECONDS = 30
# Raised whenever one end needs something new of the other.
REVISION = 1
_MOST_BYTES = 32_000_000
_Shape = TypeVar("_Shape")


class PodError(BeespaceError):
    """The pod could not do what was asked, or its answer makes no sense."""


class Request(Struct, tag=True):
    pass


class Greet(Request):
    """It is answered with a `Greeting`."""

    # The git folder on a volume, if the pod has one.
    history: str | None


class Greeting(Struct):
    version: str
    revision: int
    # The image's.
    variables: dict[str, str]
    # The commits whose whole history the volume holds.
    history_tips: list[ObjectId]
    has_open_network: bool


class KeepHistory(Request):
    """With a pack, for the volume."""

    history: str
    object_format: str
    tips: list[str]
    is_partial: bool


class MakeHome(Request):
    """With an archive."""

    home: str


class MakeRepository(Request):
    """With a pack. A repository comes after the one that holds it."""

    clone: str
    state: Repository
    # A git folder whose objects it borrows.
    lender: str | None
    is_partial: bool
    tags: dict[str, str]
    # By name in the git folder. The one named `config` is added to what git makes.
    files: dict[str, bytes]
    # For its first `git status`, which may run filters.
    variables: dict[str, str]


class Capture(Request):
    """It is answered with a `State`."""

    clone: str


class Pack(Request):
    clone: str
    path: bytes
    wanted: list[str]
    known: list[str]


class Watch(Request):
    """From now on, the channel `CHANGES` tells of this clone."""

    clone: str


class EndCommand(Request):
    """It is answered with how many processes the kernel has killed for want of memory since this was last asked."""

    # They were written for the command, and may hold a login.
    files_to_delete: list[str]


class ArchiveHome(Request):
    home: str


class MeasureUse(Request):
    """It is answered with seconds."""


AnyRequest = (
    Greet | KeepHistory | MakeHome | MakeRepository | Capture | Pack | Watch | EndCommand | ArchiveHome | MeasureUse
)


class Reply(Struct):
    complaint: str | None = None


def write_piece(channel: Channel, piece: bytes) -> None:
    channel.write(len(piece).to_bytes(4) + piece)


def read_pieces(channel: Channel) -> Iterator[bytes]:
    return iter(lambda: _read_piece(channel), b"")


def write(channel: Channel, message: object) -> None:
    write_piece(channel, msgspec.msgpack.encode(message))


def read(channel: Channel, decoder: "msgspec.msgpack.Decoder[_Shape]") -> _Shape:
    try:
        return decoder.decode(_read_piece(channel))
    except (ValueError, RecursionError) as error:
        raise PodError(f"The pod's answer makes no sense: {str(error)[:200]}") from None


def _read_piece(channel: Channel) -> bytes:
    size = int.from_bytes(_read_exactly(channel, 4))
    if size > _MOST_BYTES:
        raise ConnectionAbortedError("A message is too long.")
    return _read_exactly(channel, size)


def _read_exactly(channel: Channel, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (piece := channel.receive(size - len(data))):
            raise ConnectionResetError("A message was cut off.")
        data += piece
    return bytes(data)
