"""The worker's end of a request to a remote pod."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec.msgpack import Decoder

from beespace.sandbox.remote import messages
from beespace.sandbox.remote.messages import PodError, Reply, Request
from beespace.sandbox.remote.piping import Sink
from beespace.sandbox.stream import Stream

# A pod may be silent for this long while git works through a large repository.
_PATIENCE_SECONDS = 600
_Shape = TypeVar("_Shape")


def ask(
    stream: Stream,
    request: Request,
    shape: type[_Shape],
    *,
    send: Callable[[Sink], None] | None = None,
    sink: Sink = len,
    seconds: float = _PATIENCE_SECONDS,
) -> _Shape:
    """`send` writes the data that goes with the request, and `sink` gets what comes back.

    Raises `OSError` if the stream breaks or the pod stays silent, and `PodError` if the pod can't do it.
    """
    with stream.open(messages.SERVICE) as channel:
        channel.idle_seconds = seconds
        messages.write(channel, request)
        if send:
            send(partial(messages.write_piece, channel))
        messages.write_piece(channel, b"")
        for piece in messages.read_pieces(channel):
            sink(piece)
        if complaint := messages.read(channel, Decoder(Reply)).complaint:
            raise PodError(complaint[:500])
        return messages.read(channel, Decoder(shape))


def tell(
    stream: Stream,
    request: Request,
    *,
    send: Callable[[Sink], None] | None = None,
    sink: Sink = len,
    seconds: float = _PATIENCE_SECONDS,
) -> None:
    """For a request that has no answer."""
    ask(stream, request, type(None), send=send, sink=sink, seconds=seconds)
