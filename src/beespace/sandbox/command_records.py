"""What the worker and a first process say on a command's channel.

The worker sends the order as a line of JSON, and ends its side to stop the command. The first process sends records,
each of them a source, a size and that many bytes. The last record has the exit code.
"""

import struct
from typing import TypedDict

SERVICE = "run"
HEADER = struct.Struct("!BH")
MOST_BYTES = 0xFFFF
EXIT = 0
STDOUT = 1
STDERR = 2
# The exit code for a program that can't be started, as a shell would give it.
NOT_STARTED = 127


class SentOrder(TypedDict):
    arguments: list[str]
    directory: str
    variables: dict[str, str]
    files: dict[str, str]
    stdin: str
    niceness: int


def record(source: int, data: bytes) -> bytes:
    return HEADER.pack(source, len(data)) + data


def take(received: bytearray) -> tuple[int, bytes] | None:
    """Take the first record out of what has been received, if all of it is there."""
    if len(received) < HEADER.size:
        return None
    source, size = HEADER.unpack_from(received)
    end = HEADER.size + size
    if len(received) < end:
        return None
    data = bytes(received[HEADER.size : end])
    del received[:end]
    return source, data
