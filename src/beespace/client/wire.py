"""As much of HTTP/1.1 as calling a hub takes. Importing `http.client` would nearly double what a hook costs."""

import _socket
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from beespace import platforms

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_LONGEST_LINE = 65536


def address(url: str) -> tuple[str, int]:
    scheme, _, place = url.partition("://")
    host, colon, port = place.rpartition(":")
    if not colon or "]" in port:
        return place.strip("[]"), 443 if scheme == "https" else 80
    return host.strip("[]"), int(port)


def _connect(url: str, timeout: float, ca_file: str | None) -> _socket.socket:
    host, port = address(url)
    if url.startswith("http://127.0.0.1:"):
        # The user's own hub needs no look-up and no TLS. The module `socket` would add a twelfth to what a hook costs.
        local = _socket.socket()
        try:
            local.settimeout(timeout)
            local.connect((b"127.0.0.1", port))
        except BaseException:
            local.close()
            raise
        return local
    import socket

    plain = socket.create_connection((host.encode(), port), timeout)  # type: ignore[arg-type]
    if not url.startswith("https:"):
        return plain
    with plain:
        return platforms.tls_context(ca_file).wrap_socket(plain, server_hostname=host)


class _Received(io.RawIOBase):
    """What comes from a socket, as a stream."""

    def __init__(self, source: _socket.socket) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._source.recv_into(buffer)


class Wire:
    def __init__(self, url: str, timeout: float, ca_file: str | None = None) -> None:
        self.url = url
        self.socket = _connect(url, timeout, ca_file)
        self.socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        self.status = 0
        self.headers: dict[str, str] = {}
        self._stream = io.BufferedReader(_Received(self.socket))

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes = b"") -> None:
        fields = {"Host": self.url.partition("://")[2], **headers, "Content-Length": len(body)}
        lines = [f"{method} {path} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
        if not all(map(str.isprintable, lines)):
            raise ConnectionError("a header holds a control character")
        self.socket.sendall("\r\n".join([*lines, "", ""]).encode() + body)

    def receive(self) -> Iterator[bytes]:
        """Read `status` and `headers`, whose names are in lower case, and give the body as it comes."""
        self.status = self._number(self._line()[9:12], 10)
        fields = (line.partition(":") for line in iter(self._line, ""))
        self.headers = {name.lower(): value.strip() for name, _, value in fields}
        return self._body()

    @property
    def is_reusable(self) -> bool:
        return self.headers.get("connection", "").lower() != "close"

    def hang_up(self) -> None:
        """From another thread, end a wait for an answer."""
        with suppress(OSError):
            # An SSLSocket's own `shutdown` first drops its TLS, and the other thread could then send in the clear.
            _socket.socket.shutdown(self.socket, _socket.SHUT_RDWR)

    def close(self) -> None:
        self._stream.close()
        self.socket.close()

    def _body(self) -> Iterator[bytes]:
        if "transfer-encoding" in self.headers:
            while size := self._number(self._line().partition(";")[0], 16):
                yield self._exactly(size + 2)[:-2]
            self._line()
        elif "content-length" in self.headers:
            yield self._exactly(self._number(self.headers["content-length"], 10))
        else:
            self.headers["connection"] = "close"
            yield from iter(self._stream.read1, b"")

    def _line(self) -> str:
        if not (line := self._stream.readline(_LONGEST_LINE)).endswith(b"\n"):
            raise ConnectionResetError("the connection was closed")
        return line.decode("latin-1").strip()

    def _exactly(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise ConnectionResetError("the answer was cut short")
        return data

    def _number(self, text: str, base: int) -> int:
        try:
            return int(text, base)
        except ValueError:
            raise ConnectionError("the answer is not HTTP") from None
