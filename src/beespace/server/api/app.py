"""The routes, behind the operations that `operations.py` answers."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from beespace import __version__, protocol
from beespace.hub.identity import access
from beespace.hub.runtime.catalogue import OPERATIONS
from beespace.hub.runtime.core import Hub
from beespace.protocol.activity import ActivityList
from beespace.protocol.errors import BeespaceError, NotFound, Unavailable
from beespace.server.api import beadboard, guards, mcp, openapi, operations, requests
from beespace.server.dashboard import routes as dashboard

log = logging.getLogger(__name__)


def create_app(hub: Hub, site: guards.Site) -> Starlette:
    tools = mcp.Endpoint(hub, requests.authenticate)

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        async with hub.running():
            yield
            await tools.close()

    app = Starlette(
        routes=[
            Route(protocol.PREFIX + "{name}", refuse_unknown_operation, methods=["POST"]),
            Route(protocol.PREFIX + "events", stream_events),
            Route("/mcp", tools, methods=["POST"]),
            Route("/healthz", health),
            Route("/readyz", readiness),
            Route("/openapi.json", describe),
            *beadboard.routes(),
            *dashboard.routes(),
        ],
        middleware=[Middleware(guards.OwnSiteOnly, site), Middleware(operations.Operations, hub)],
        exception_handlers={
            BeespaceError: _refusal,
            HTTPException: _no_route,
            ClientDisconnect: _hung_up,
            Exception: _fault,
        },
        lifespan=lifespan,
    )
    app.state.hub = hub
    return app


async def health(_request: Request) -> Response:
    versions = {"version": __version__, "protocol": protocol.VERSION, "oldest_protocol": protocol.OLDEST}
    return JSONResponse({"ok": True, **versions})


async def readiness(request: Request) -> Response:
    hub: Hub = request.app.state.hub
    try:
        await hub.require_ready()
    except Unavailable as error:  # Its cause can name the database, and anyone may ask.
        log.warning("Not ready: %s", error)
        raise Unavailable("The hub is not ready. Its log says why.") from None
    return JSONResponse({"ok": True})


def describe(_request: Request) -> Response:
    return JSONResponse(openapi.document())


async def refuse_unknown_operation(request: Request) -> Response:
    await requests.authenticate(request)
    raise NotFound("The hub has no such operation. /openapi.json lists those it has.", code="unknown_operation")


async def stream_events(request: Request) -> Response:
    hub: Hub = request.app.state.hub
    caller = await requests.authenticate(request)
    access.require_credential(OPERATIONS[ActivityList.operation], caller)
    start = await hub.cursor(caller, requests.last_event_id(request))  # A bad token fails while there is a status.

    async def frames() -> AsyncIterator[bytes]:
        yield b"retry: 1000\nid: %d\n\n" % start  # So that a client that has seen no event yet resumes too.
        try:
            async for page in hub.follow(caller, start):
                if page:
                    yield b"".join([streamed.frame for streamed in page])
                else:
                    yield b": alive\n\n"
        except BeespaceError:
            return  # The client reconnects, and is told why then.

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(frames(), media_type="text/event-stream", headers=headers)


async def _refusal(_request: Request, error: Exception) -> Response:
    assert isinstance(error, BeespaceError)
    return operations.refusal(error)


async def _no_route(_request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    body = BeespaceError(f"{error.detail}. /openapi.json lists the routes.", code="no_route").as_json()
    return JSONResponse(body, error.status_code, error.headers)


async def _hung_up(_request: Request, _error: Exception) -> Response:
    return Response(status_code=400)


async def _fault(_request: Request, _error: Exception) -> Response:
    error = BeespaceError(
        "The hub met a fault of its own, and its log has the cause. "
        "Tell its admin or, if it is your own, see `beespace hub status`."
    )
    return JSONResponse(error.as_json(), 500)
