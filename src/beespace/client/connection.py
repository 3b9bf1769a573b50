"""Calling the hub. A call that was cut off is repeated under the same key, so it takes effect once."""

import http.client
import json
import os
import time
from collections.abc import Iterator
from typing import Any

from beespace import errors, protocol
from beespace.client import background

# Longer than the hub holds a wait.
TIMEOUT_SECONDS = 70
RETRY_SECONDS = 20


class Connection:
    def __init__(
        self, token: str, *, project_id: str | None = None, onlooker: bool = False, url: str | None = None
    ) -> None:
        """With no `url` it is this user's own hub, which is started when needed."""
        self.has_news = False
        self._url = url
        self._http: http.client.HTTPConnection | None = None
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        if project_id:
            self._headers[protocol.PROJECT_HEADER] = project_id
        if onlooker:
            self._headers[protocol.ONLOOKER_HEADER] = "1"

    def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run an operation. Arguments that are None are left out."""
        body = _encode({name: value for name, value in arguments.items() if value is not None})
        headers = {**self._headers, protocol.IDEMPOTENCY_HEADER: os.urandom(16).hex()}
        deadline, pause = None, 0.0
        while True:
            try:
                return self._post(operation, body, headers)
            except errors.Unavailable as error:
                deadline = deadline or time.monotonic() + RETRY_SECONDS
                if error.code != errors.Unavailable.code or time.monotonic() > deadline:
                    raise
                time.sleep(pause)
                pause = min(2 * pause + 0.02, 1)

    def events(self, after: int | None = None) -> Iterator[dict[str, Any]]:
        """The project's events as they happen, resumed across restarts of the hub."""
        while True:
            resume = {} if after is None else {"Last-Event-ID": str(after)}
            try:
                response = self._request("GET", "events", None, self._headers | resume)
                if response.status != 200:
                    raise errors.from_json(response.status, json.load(response))
                for line in response:
                    if line.startswith(b"data: ") and line.endswith(b"\n"):
                        event = json.loads(line.removeprefix(b"data: "))
                        after = event["id"]
                        yield event
            except (OSError, http.client.HTTPException):
                pass
            finally:
                self.close()
            time.sleep(1)

    def close(self) -> None:
        if self._http:
            self._http.close()
            self._http = None

    __del__ = close

    def _post(self, operation: str, body: bytes, headers: dict[str, str]) -> Any:
        try:
            response = self._request("POST", operation, body, headers)
            answer = json.load(response)
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.close()
            raise _unreachable(error) from error
        self.has_news = protocol.NEWS_HEADER in response.headers
        if response.status != 200:
            raise errors.from_json(response.status, answer)
        return answer

    def _request(self, method: str, name: str, body: bytes | None, headers: dict[str, str]) -> http.client.HTTPResponse:
        if self._http is None or self._http.sock is None:
            address = (self._url or background.ensure().url).removeprefix("http://")
            self._http = http.client.HTTPConnection(address, timeout=TIMEOUT_SECONDS)
        self._http.request(method, protocol.PREFIX + name, body, headers)
        return self._http.getresponse()


def _unreachable(error: Exception) -> errors.BeespaceError:
    if isinstance(error, TimeoutError):
        return errors.Unavailable("The hub does not answer. Restart it with `beespace hub stop`.", code="timeout")
    if isinstance(error, OSError) and error.filename:
        return errors.BeespaceError(f"Cannot use {error.filename}: {error.strerror}. Mend that, or set BEESPACE_HOME.")
    return errors.Unavailable(f"The hub cannot be reached ({error}). Check it with `beespace hub status`.")


def _encode(arguments: dict[str, Any]) -> bytes:
    try:
        body = json.dumps(arguments, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise errors.Invalid("Some of that is not UTF-8 text. Send text, not binary data.") from None
    if len(body) > protocol.MAX_BODY_BYTES:
        raise errors.TooLarge(f"That is over {protocol.MAX_BODY_BYTES:,} bytes. Put it in a file and send the path.")
    return body
