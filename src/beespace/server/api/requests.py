"""Reading a request: its caller, its arguments and where its stream resumes."""

from collections.abc import Mapping

from pydantic_core import from_json
from starlette.requests import Request

from beespace import protocol
from beespace.hub.runtime.call import Caller
from beespace.hub.runtime.core import Hub
from beespace.protocol.errors import Invalid, Unauthorized
from beespace.server.bodies import body_of

# By their names in lower case, as the server gives them.
Headers = Mapping[bytes, bytes]

_PROJECT = protocol.PROJECT_HEADER.lower().encode()
_ONLOOKER = protocol.ONLOOKER_HEADER.lower().encode()
_IDEMPOTENCY = protocol.IDEMPOTENCY_HEADER.lower().encode()


def headers_of(request: Request) -> Headers:
    return dict(request.scope["headers"])


async def authenticate(request: Request) -> Caller:
    return await identify(request.app.state.hub, headers_of(request))


async def identify(hub: Hub, headers: Headers) -> Caller:
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() != "bearer" or len(token.split()) != 1:
        raise Unauthorized("Send `Authorization: Bearer TOKEN`. `beespace token` prints an agent's.")
    project_id = headers.get(_PROJECT, b"").decode("latin-1")
    return await hub.identify(token.strip(), project_id, onlooker=_ONLOOKER in headers)


def idempotency_key(headers: Headers) -> str | None:
    return headers.get(_IDEMPOTENCY, b"").decode("latin-1") or None


async def arguments(request: Request) -> object:
    try:
        # The parser would otherwise keep the last 16,000 short strings, such as the ids of agents that are gone.
        return from_json(await body_of(request) or b"{}", allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        raise Invalid(f"The request is not JSON in UTF-8: {error}.") from None


def last_event_id(request: Request) -> int | None:
    last = request.headers.get("Last-Event-ID") or request.query_params.get("after")
    if last is not None and not (last.isascii() and last.isdigit() and len(last) < 18):
        raise Invalid("Last-Event-ID must be the id of an event, or 0 to start from the first.")
    return None if last is None else int(last)
