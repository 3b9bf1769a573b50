"""What an operator sees of a hub: a line of JSON for each request, and Prometheus metrics. Neither has content."""

import hmac
import json
import logging
import re
import time
from datetime import UTC, datetime

import prometheus_client as prometheus
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from beespace import protocol
from beespace.errors import Unauthorized
from beespace.hub.catalogue import OPERATIONS
from beespace.hub.members import ID_LENGTH

log = logging.getLogger("beespace.requests")

_REQUESTS = prometheus.Counter("beespace_requests", "Requests answered.", ["route", "status"])
_SECONDS = prometheus.Histogram("beespace_request_seconds", "Time until the answer began.", ["route"])
_OPEN = prometheus.Gauge("beespace_open_requests", "Requests, waits and streams that are open.")
_PROBES = ("/healthz", "/readyz")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": moment, "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info:  # PostgreSQL quotes the row that it refused.
            entry["trace"] = re.sub(r"(?m)^DETAIL:.*", "", self.formatException(record.exc_info))
        return json.dumps(entry | getattr(record, "facts", {}))


class Observed:
    def __init__(self, app: ASGIApp, metrics_token: str | None) -> None:
        self._app, self._metrics_token = app, metrics_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, token = time.perf_counter(), Headers(scope=scope).get("authorization", "").partition(" ")[2]
        if scope["path"] == "/metrics":
            return await self._metrics(token)(scope, receive, send)

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                _note(scope, message["status"], time.perf_counter() - started, token)
            await send(message)

        with _OPEN.track_inprogress():
            return await self._app(scope, receive, noting)

    def _metrics(self, token: str) -> Response:
        if self._metrics_token and hmac.compare_digest(token.encode(), self._metrics_token.encode()):
            return Response(prometheus.generate_latest(), media_type=prometheus.CONTENT_TYPE_LATEST)
        refusal = Unauthorized("Start the hub with BEESPACE_METRICS_TOKEN set, and send that as the bearer token.")
        return JSONResponse(refusal.as_json(), refusal.status)


def _note(scope: Scope, status: int, seconds: float, token: str) -> None:
    # The pattern, not the path: that is the caller's text, and a sign-in link's query is a secret.
    name = scope["path"].removeprefix(protocol.PREFIX)
    route = name if name in OPERATIONS else getattr(scope.get("route"), "path", "other")
    _REQUESTS.labels(route, status).inc()
    _SECONDS.labels(route).observe(seconds)
    if route not in _PROBES or status != 200:
        facts = {"route": route, "status": status, "ms": round(seconds * 1000, 1)}
        caller = {"token_id": protocol.token_hash(token)[:ID_LENGTH]} if token else {}
        log.info("request", extra={"facts": facts | caller})
