"""Keeps other sites' pages away from a hub on loopback: a foreign Host or Origin is refused on every route."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from beespace.errors import Forbidden

_OWN_HOSTS = ("127.0.0.1", "localhost", "::1")


class OwnSiteOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not _is_own(Headers(scope=scope)):
            error = Forbidden("The hub answers only its own pages, at 127.0.0.1 or localhost.", code="foreign_site")
            await JSONResponse(error.as_json(), error.status)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _is_own(headers: Headers) -> bool:
    host = headers.get("host", "")
    try:
        return urlsplit(f"//{host}").hostname in _OWN_HOSTS and headers.get("origin") in (None, f"http://{host}")
    except ValueError:
        return False
