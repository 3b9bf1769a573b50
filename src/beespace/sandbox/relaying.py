"""Reading an HTTP answer so that what was cut off on one side shows as cut off on the other."""

import http.client
import io
import ssl
from collections.abc import Iterable, Iterator
from functools import cache
from urllib.parse import SplitResult

from beespace import platforms
from beespace.sandbox.splicing import IDLE_SECONDS
from beespace.sandbox.stream import PIECE_BYTES


class WholeLines(io.BufferedReader):
    """The standard library takes the end of the input for the end of a header, or of a chunk's size."""

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        if not line.endswith(b"\n") and len(line) != size:
            raise http.client.IncompleteRead(line)
        return line


class _Response(http.client.HTTPResponse):
    def begin(self) -> None:
        self.fp = WholeLines(self.fp.detach())
        super().begin()


class _TlsConnection(http.client.HTTPConnection):
    default_port = http.client.HTTPS_PORT

    def __init__(self, address: str, context: ssl.SSLContext) -> None:
        super().__init__(address, timeout=IDLE_SECONDS)
        self._tls = context

    def connect(self) -> None:
        super().connect()
        # Only the closing alert tells a whole answer of no stated length from half of one.
        self.sock = self._tls.wrap_socket(self.sock, server_hostname=self.host, suppress_ragged_eofs=False)


def connection_to(target: SplitResult, ca_file: str | None) -> http.client.HTTPConnection:
    link = http.client.HTTPConnection(target.netloc, timeout=IDLE_SECONDS)
    if target.scheme == "https":
        link = _TlsConnection(target.netloc, _trusting(ca_file))
    link.response_class = _Response
    return link


def body_of(response: http.client.HTTPResponse) -> Iterator[bytes]:
    """The body's pieces as they come. Raises `IncompleteRead` unless the body ends as its framing says it must."""
    try:
        while piece := response.read1(PIECE_BYTES):
            yield piece
    except (OSError, http.client.HTTPException) as error:
        raise http.client.IncompleteRead(b"") from error
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)


def without(secret: bytes, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The pieces with a secret blanked. It may be split between two pieces, so the end of each waits for the next."""
    held = b""
    for piece in pieces:
        *before, rest = (held + piece).split(secret)
        safe = max(len(rest) - len(secret) + 1, 0)
        held = rest[safe:]
        yield b"[key]".join([*before, rest[:safe]])
    yield held


@cache
def _trusting(ca_file: str | None) -> ssl.SSLContext:
    context = platforms.tls_context(ca_file)
    # Some releases of Python 3.11 set this, and OpenSSL then hides a missing closing alert.
    context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
    return context
