"""Calling the hub. A call that was cut off is repeated under the same key, so it takes effect once."""

import errno
import http.client
import json
import os
import select
import time
from collections.abc import Callable, Iterator
from typing import Any

from beespace import errors, protocol
from beespace.client import background

# Longer than the hub holds a wait.
TIMEOUT_SECONDS = 70
# How long to go on with a hub that keeps dying, and by default with one that is silent or has no database.
RETRY_SECONDS = 20
PATIENCE_SECONDS = 8.0


class _CutOff(Exception):
    pass


class Connection:
    def __init__(
        self,
        token: str,
        *,
        project_id: str | None = None,
        onlooker: bool = False,
        url: str | None = None,
        patience: float = PATIENCE_SECONDS,
        keyed: bool = True,
    ) -> None:
        """With no `url` it is this user's own hub, which is started when needed.

        Calls that are harmless to repeat need not be `keyed`, which saves the hub a write.
        """
        self.has_news = False
        self._url = url
        self._patience = patience
        self._keyed = keyed
        self._http: http.client.HTTPConnection | None = None
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        if project_id:
            self._headers[protocol.PROJECT_HEADER] = project_id
        if onlooker:
            self._headers[protocol.ONLOOKER_HEADER] = "1"

    def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run an operation. Arguments that are None are left out."""
        body = _encode({name: value for name, value in arguments.items() if value is not None})
        headers = self._headers | ({protocol.IDEMPOTENCY_HEADER: os.urandom(16).hex()} if self._keyed else {})
        failed_at, pause, in_doubt = 0.0, 0.0, False
        while True:
            try:
                return self._post(operation, body, headers)
            except _CutOff as cut:
                in_doubt, limit = True, 0.0 if isinstance(cut.__cause__, TimeoutError) else RETRY_SECONDS
                error = errors.Unavailable(f"The hub broke off ({cut}). Check it with `beespace hub status`.")
            except errors.Unavailable as unavailable:
                error, limit = unavailable, self._patience if unavailable.code == errors.Unavailable.code else 0
            failed_at = failed_at or time.monotonic()
            if time.monotonic() + pause - failed_at >= limit:
                outcome = (
                    "What you asked may or may not have been done." if in_doubt else "Nothing was sent or changed."
                )
                raise errors.Unavailable(f"{error.message} {outcome}", code=error.code, cause=error.message)
            time.sleep(pause)
            pause = min(2 * pause + 0.02, 1)

    def events(
        self, after: int | None = None, on_connect: Callable[[], None] = lambda: None
    ) -> Iterator[dict[str, Any]]:
        """The project's events as they happen, resumed across restarts of the hub."""
        while True:
            resume = {} if after is None else {"Last-Event-ID": str(after)}
            try:
                link = self._open()
                link.request("GET", protocol.PREFIX + "events", headers=self._headers | resume)
                response = link.getresponse()
                if response.status != 200:
                    raise errors.from_json(response.status, json.load(response))
                on_connect()
                for line in response:
                    if line.startswith(b"data: ") and line.endswith(b"\n"):
                        event = json.loads(line.removeprefix(b"data: "))
                        after = event["id"]
                        yield event
            except (OSError, http.client.HTTPException, errors.Unavailable):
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
        link = self._open()
        try:
            link.request("POST", protocol.PREFIX + operation, body, headers)
            self._await_answer(link)
            response = link.getresponse()
            answer = json.load(response)
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.close()
            raise _CutOff(error) from error
        self.has_news = protocol.NEWS_HEADER in response.headers
        if response.status != 200:
            raise errors.from_json(response.status, answer)
        return answer

    def _await_answer(self, link: http.client.HTTPConnection) -> None:
        """For as long as the hub gives signs of life. An answer may rightly be slow, but a stuck hub is soon known."""
        assert link.sock
        poll, deadline = select.poll(), time.monotonic() + TIMEOUT_SECONDS
        poll.register(link.sock, select.POLLIN)
        while not poll.poll(500 * self._patience):
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
            self._greet(f"{link.host}:{link.port}").close()

    def _open(self) -> http.client.HTTPConnection:
        if self._http is None or self._http.sock is None:
            try:
                self._http = self._greet(self._url) if self._url else self._greet_own()
            except TimeoutError:
                raise errors.Unavailable(
                    "The hub does not answer. Restart it with `beespace hub stop`.", code="timeout"
                ) from None
            except (OSError, http.client.HTTPException) as error:
                raise _cannot_connect(error) from error
        return self._http

    def _greet_own(self) -> http.client.HTTPConnection:
        for _ in range(5):
            running = background.ensure()
            try:
                return self._greet(running.url)
            except (ConnectionError, http.client.HTTPException) as error:
                time.sleep(0.2)  # A hub that has just died lets go of its record a moment later.
                if isinstance(error, ConnectionRefusedError) and background.find() == running:
                    raise _sandboxed() from None  # It is listening, but in another network namespace.
        raise errors.Unavailable(f"The hub keeps stopping. See {background.log_file()}.", code="cannot_start")

    def _greet(self, url: str) -> http.client.HTTPConnection:
        """Ask for a sign of life first. A stuck hub is then known quickly, and is left no request to act on later."""
        link = http.client.HTTPConnection(url.removeprefix("http://"), timeout=self._patience)
        try:
            link.request("GET", "/healthz")
            link.getresponse().read()
        except BaseException:
            link.close()
            raise
        link.timeout = TIMEOUT_SECONDS
        if link.sock:
            link.sock.settimeout(TIMEOUT_SECONDS)
        return link


def _cannot_connect(error: Exception) -> errors.BeespaceError:
    if isinstance(error, OSError):
        in_sandbox = any(name.startswith("CODEX_SANDBOX") for name in os.environ)
        if in_sandbox or (not error.filename and error.errno in (errno.EPERM, errno.EACCES, errno.ENETUNREACH)):
            return _sandboxed()
        if error.filename:
            return errors.BeespaceError(
                f"Cannot use {error.filename}: {error.strerror}. Mend that, or set BEESPACE_HOME."
            )
    return errors.Unavailable(f"The hub cannot be reached ({error}). Check it with `beespace hub status`.")


def _sandboxed() -> errors.Sandboxed:
    return errors.Sandboxed(
        "A sandbox keeps this command from reaching the hub, so nothing was done. "
        "Use the beespace MCP tools, which run outside it, or allow this command network access."
    )


def _encode(arguments: dict[str, Any]) -> bytes:
    try:
        body = json.dumps(arguments, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise errors.Invalid("Some of that is not UTF-8 text. Send text, not binary data.") from None
    if len(body) > protocol.MAX_BODY_BYTES:
        raise errors.TooLarge(f"That is over {protocol.MAX_BODY_BYTES:,} bytes. Put it in a file and send the path.")
    return body
