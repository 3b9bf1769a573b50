"""Many channels over the one byte stream between the worker and a sandbox's first process. Both ends run this code.

A frame is a kind, a channel's number and a size, and then that many bytes. Each channel has a window of its own, so one
that is not being read holds up no other. The worker takes nothing on trust: a frame that breaks a rule ends the stream.
"""

import io
import itertools
import queue
import struct
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import IntEnum
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

HEADER = struct.Struct("!BII")
PIECE_BYTES = 1 << 16
WINDOW_BYTES = 1 << 18
MOST_CHANNELS = 256
_AMOUNT = struct.Struct("!I")
# The windows keep the queue far below this, unless the other end asks for more and reads nothing.
_MOST_QUEUED_BYTES = 64_000_000
# What a queued frame takes in memory, beyond its bytes.
_FRAME_OVERHEAD = 64


class Kind(IntEnum):
    # Its bytes name a service of the other end's.
    OPEN = 1
    DATA = 2
    # The sender has read this many more bytes, so as many more may be sent.
    ROOM = 3
    # The sender has sent all of its data, and may still read.
    END = 4
    # The sender has left the channel. Unless END came first, its data was cut off.
    CLOSE = 5


class Transport(Protocol):
    """What carries a stream. Each method raises `OSError` if it has broken."""

    def receive(self, size: int) -> bytes:
        """Just that many bytes, or fewer at the end."""

    def send(self, data: bytes) -> None: ...


class Channel(io.RawIOBase):
    """A connection within a stream. One thread may read it while another writes."""

    def __init__(self, stream: "Stream", number: int) -> None:
        # A wait raises `TimeoutError` once nothing has passed either way for this long.
        self.idle_seconds: float | None = None
        self._stream = stream
        self._number = number
        self._changed = threading.Condition()
        self._last_use = time.monotonic()
        self._unread = bytearray()
        self._unreported_bytes = 0
        self._room = WINDOW_BYTES
        self._has_sent_all = False
        self._has_received_all = False
        # By either end.
        self._is_left = False
        self._is_forgotten = False

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def receive(self, size: int = PIECE_BYTES) -> bytes:
        """The next bytes, or none once all have come. Raises `ConnectionResetError` where the data was cut off."""
        with self._changed:
            self._wait_for(self._has_news)
            if not self._unread and not self._has_received_all:
                raise ConnectionResetError("The channel was cut off.")
            data = bytes(self._unread[:size])
            del self._unread[:size]
            self._unreported_bytes += len(data)
            if self._unreported_bytes >= PIECE_BYTES:
                self._send(Kind.ROOM, _AMOUNT.pack(self._unreported_bytes))
                self._unreported_bytes = 0
            return data

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        data = self.receive(len(target))
        target[: len(data)] = data
        return len(data)

    def has_news_within(self, seconds: float) -> bool:
        """Wait for `receive` to have something to tell."""
        with self._changed:
            return self._changed.wait_for(self._has_news, seconds)

    def write(self, data: "ReadableBuffer") -> int:
        """Send all of it, as the window allows."""
        rest = whole = memoryview(data)
        while rest:
            with self._changed:
                self._wait_for(lambda: self._room > 0 or self._is_left)
                if self._is_left or self._has_sent_all:
                    raise BrokenPipeError("The channel takes no more.")
                size = min(len(rest), self._room, PIECE_BYTES)
                self._room -= size
                self._last_use = time.monotonic()
                self._send(Kind.DATA, bytes(rest[:size]))
            rest = rest[size:]
        return len(whole)

    def end(self) -> None:
        """Say that all has been sent."""
        with self._changed:
            if not self._has_sent_all:
                self._has_sent_all = True
                self._send(Kind.END)
                self._changed.notify_all()

    def wait_until_unused(self) -> None:
        """Wait until this end has sent all, or the other takes no more."""
        with self._changed:
            self._wait_for(lambda: self._has_sent_all or self._is_left)

    def reset(self) -> None:
        """Leave the channel. Unless `end` came first, the other end learns that the data was cut off."""
        with self._changed:
            # The garbage collector closes a channel again, maybe in a thread that holds the stream's lock.
            if not self._is_forgotten:
                self._is_forgotten = True
                self._send(Kind.CLOSE)
                self.hear(Kind.CLOSE, b"")
                self._stream.forget(self._number)

    def close(self) -> None:
        self.end()
        self.reset()
        super().close()

    def hear(self, kind: Kind, payload: bytes) -> None:
        """Take a frame from the stream. Raises `ValueError` if it breaks a rule."""
        with self._changed:
            if self._is_left:
                return
            self._last_use = time.monotonic()
            if kind is Kind.DATA:
                self._unread += payload
            elif kind is Kind.ROOM:
                self._room += int.from_bytes(payload)
            elif kind is Kind.END:
                self._has_received_all = True
            else:
                self._is_left = True
            self._changed.notify_all()
            if not self._is_left and max(len(self._unread), self._room) > WINDOW_BYTES:
                raise ValueError("A window was overrun.")

    def _has_news(self) -> bool:
        return bool(self._unread) or self._has_received_all or self._is_left

    def _send(self, kind: Kind, payload: bytes = b"") -> None:
        if not self._is_left:
            self._stream.send(kind, self._number, payload)

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        while not condition():
            seconds = None if self.idle_seconds is None else self._last_use + self.idle_seconds - time.monotonic()
            if seconds is not None and seconds <= 0:
                raise TimeoutError("The channel has been idle for too long.")
            self._changed.wait(seconds)


# It is given a channel that the other end opened, in a thread of its own. The channel is closed when it returns.
Service = Callable[[Channel], None]


class Stream:
    def __init__(self, transport: Transport, services: Mapping[str, Service], *, is_workers: bool) -> None:
        """The stream lasts until the transport ends or breaks. All of its channels are then cut off."""
        self.has_ended = threading.Event()
        self._transport = transport
        self._services = services
        # The worker's channels have odd numbers, and the first process's have even ones.
        self._own_parity = int(is_workers)
        self._numbers = itertools.count(self._own_parity, 2)
        self._lock = threading.Lock()
        self._channels: dict[int, Channel] = {}
        self._room_for_services = threading.Semaphore(MOST_CHANNELS)
        # Only one thread writes to the transport, so that no caller hangs when the other end stops reading.
        self._outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._queued_bytes = 0
        self._threads = [
            threading.Thread(target=self._until_broken, args=(work,), name="stream", daemon=True)
            for work in (self._read_frames, self._write_frames)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def join(self) -> None:
        """Call this once the transport has been shut. The stream then uses it no more."""
        for thread in self._threads:
            thread.join()

    def open(self, service: str) -> Channel:
        channel = self._add(number := next(self._numbers))
        self.send(Kind.OPEN, number, service.encode())
        return channel

    def send(self, kind: Kind, number: int, payload: bytes = b"") -> None:
        frame = HEADER.pack(kind, number, len(payload)) + payload
        with self._lock:
            if self.has_ended.is_set():
                return
            self._queued_bytes += len(frame) + _FRAME_OVERHEAD
        self._outgoing.put(frame)

    def forget(self, number: int) -> None:
        with self._lock:
            self._channels.pop(number, None)

    def _add(self, number: int) -> Channel:
        channel = Channel(self, number)
        with self._lock:
            self._channels[number] = channel
        if self.has_ended.is_set():
            channel.hear(Kind.CLOSE, b"")
        return channel

    def _until_broken(self, work: Callable[[], None]) -> None:
        try:
            with suppress(OSError, ValueError, struct.error):
                work()
        finally:
            self.has_ended.set()
            self._outgoing.put(b"")
            with self._lock:
                channels = list(self._channels.values())
            for channel in channels:
                channel.hear(Kind.CLOSE, b"")

    def _write_frames(self) -> None:
        while frame := self._outgoing.get():
            self._transport.send(frame)
            with self._lock:
                self._queued_bytes -= len(frame) + _FRAME_OVERHEAD

    def _read_frames(self) -> None:
        while self._queued_bytes < _MOST_QUEUED_BYTES:
            code, number, size = HEADER.unpack(self._transport.receive(HEADER.size))
            kind = Kind(code)
            if size > PIECE_BYTES or len(payload := self._transport.receive(size)) < size:
                return
            if kind is Kind.OPEN:
                self._accept(number, payload.decode())
            elif channel := self._channels.get(number):  # Frames may still come for one that this end has left.
                channel.hear(kind, payload)

    def _accept(self, number: int, name: str) -> None:
        if number % 2 == self._own_parity or number in self._channels:
            raise ValueError("That channel is not the other end's to open.")
        if name in self._services and self._room_for_services.acquire(blocking=False):
            channel = self._add(number)
            try:
                threading.Thread(
                    target=self._serve, args=(self._services[name], channel), name=name, daemon=True
                ).start()
            except RuntimeError:  # Threads have run out for the moment, which need not end the other channels.
                channel.reset()
                self._room_for_services.release()
        else:
            self.send(Kind.CLOSE, number)

    def _serve(self, service: Service, channel: Channel) -> None:
        try:
            with suppress(OSError):
                service(channel)
                channel.end()
        finally:
            channel.reset()
            self._room_for_services.release()
