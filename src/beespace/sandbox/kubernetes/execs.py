"""Running a program in a pod, with its stdin and stdout on a socket of this process.

One thread serves every pod's WebSocket. TLS can't be read in one thread while another writes it.
"""

import asyncio
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache

from httpx2.websockets import AsyncWebSocketSession, WebSocketUpgradeError

from beespace.sandbox.interface import NoPod, NoPodYet
from beespace.sandbox.kubernetes import api, manifests
from beespace.sandbox.kubernetes.api import Api
from beespace.sandbox.stream import PIECE_BYTES

# Each message begins with the number of its stream. After stdout come stderr, and the API server's own complaints.
_STDIN = b"\x00"
_STDOUT = b"\x01"
_PROTOCOLS = ["v5.channel.k8s.io", "v4.channel.k8s.io"]
_MOST_MESSAGE_BYTES = 1 << 20
_MOST_QUEUED_MESSAGES = 8
# A ping waits behind whatever all pods are sending over a laptop's uplink.
_PONG_SECONDS = 90
_COMPLAINT_BYTES = 1000
_starting = threading.Lock()


class Exec:
    def __init__(self, cluster: Api, pod_name: str, arguments: Sequence[str]) -> None:
        """The socket ends when the program does, or when the connection breaks. Shutting it ends the connection."""
        self.socket, far_end = socket.socketpair()
        # Why the program could not be started, if the API server has said so.
        self.refusal: NoPod | None = None
        # Why there was no connection, if another pod may fare better.
        self.mishap = ""
        self._complaint = b""
        self._cluster = cluster
        self._path = cluster.path("pods", pod_name, "exec")
        self._arguments = arguments
        with _starting:
            self._running: Future[None] = asyncio.run_coroutine_threadsafe(self._run(far_end), _loop())

    @property
    def complaint(self) -> str:
        """The end of its stderr, and of what the API server has said of it."""
        return " ".join(self._complaint.decode(errors="replace").split())

    def close(self) -> None:
        self._running.cancel()
        self.socket.close()

    async def _run(self, far_end: socket.socket) -> None:
        streams = {"stdin": "true", "stdout": "true", "stderr": "true"}
        reader, writer = await asyncio.open_connection(sock=far_end)
        try:
            with self._cluster.reaching():
                async with self._cluster.async_client.websocket(
                    self._path,
                    params={"container": manifests.CONTAINER, "command": list(self._arguments), **streams},
                    subprotocols=_PROTOCOLS,
                    max_message_size_bytes=_MOST_MESSAGE_BYTES,
                    queue_size=_MOST_QUEUED_MESSAGES,
                    keepalive_ping_timeout_seconds=_PONG_SECONDS,
                ) as session:
                    await self._relay(session, reader, writer)
        except WebSocketUpgradeError as error:
            if error.response.status_code in (401, 403):
                self.refusal = api.error_for(error.response.status_code, b'{"message": "you may not exec in pods"}')
            else:
                self.mishap = (
                    f"The cluster answered `exec` with status {error.response.status_code}. "
                    "Its API server must reach the nodes, and any proxy before it must pass WebSockets."
                )
        except NoPodYet as error:
            self.mishap = error.message
        except NoPod as error:
            self.refusal = error
        finally:
            writer.close()

    async def _relay(
        self, session: AsyncWebSocketSession, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        async def send() -> None:
            while piece := await reader.read(PIECE_BYTES):
                await session.send_bytes(_STDIN + piece)

        async def receive() -> None:
            while True:
                message = await session.receive_bytes()
                if message.startswith(_STDOUT):
                    writer.write(message[1:])
                    await writer.drain()
                else:
                    self._complaint = (self._complaint + message[1:])[-_COMPLAINT_BYTES:]

        both = [asyncio.create_task(send()), asyncio.create_task(receive())]
        try:
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        finally:
            writer.close()
            for task in both:
                task.cancel()
            await asyncio.gather(*both, return_exceptions=True)  # However either ended, the connection is over.


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="execs", daemon=True).start()
    return loop
