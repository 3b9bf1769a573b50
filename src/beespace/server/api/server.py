"""Serving a hub on a socket."""

import gc
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from beespace import platforms
from beespace.hub.runtime.core import Hub


class Server(uvicorn.Server):
    def __init__(
        self,
        hub: Hub,
        app: ASGIApp,
        on_ready: Callable[[], None],
        on_stop: Callable[[], None] = lambda: None,
        *,
        ssl_certfile: str | None = None,
        ssl_keyfile: str | None = None,
    ) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="on",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=5,
                ssl_certfile=ssl_certfile,
                ssl_keyfile=ssl_keyfile,
            )
        )
        self._hub = hub
        self._on_ready = on_ready
        self._on_stop = on_stop

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        platforms.allow_many_open_files()
        await super().startup(sockets)
        gc.freeze()  # Otherwise each large answer pays for the collector's walk over every imported module.
        gc.set_threshold(2000)  # At the default, a busy moment pays for many small collections.
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_stop()
        self._hub.release_waiters()
        await super().shutdown(sockets)
