"""One run of a command: its agent, its output, and the news that it ends with."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from beespace.client import untrusted, workspace
from beespace.client.connection import Connection
from beespace.client.credentials import Agent
from beespace.errors import BeespaceError

if TYPE_CHECKING:
    from beespace.beads.following import Reading

_LONGEST_NEWS = 1000


class Session:
    def __init__(self) -> None:
        self.as_json = False
        self._hub: Connection | None = None

    @cached_property
    def agent(self) -> Agent:
        return workspace.current()

    @property
    def hub(self) -> Connection:
        self._hub = self._hub or self.agent.connect()
        return self._hub

    def call(self, operation: str, /, **arguments: Any) -> Any:
        return self.hub.call(operation, **arguments)

    def catch_up(self) -> "Reading | None":
        """Have the hub know this workspace's issues as they are now."""
        from beespace.beads import following

        reading = following.catch_up(self.agent)
        if reading and (warning := following.take_warning(self.agent, reading)):
            self.warn(warning)
        return reading

    def show(self, result: Any, text: str | Callable[[], Iterable[str]], empty: str = "") -> None:
        """Print the answer: as one JSON value, or as text."""
        if self.as_json:
            self.say(json.dumps(result, ensure_ascii=False))
        elif lines := text if isinstance(text, str) else "\n".join(text()) or empty:
            self.say(lines)

    def say(self, text: str) -> None:
        print(untrusted.harmless(text), flush=True)

    def warn(self, text: str) -> None:
        print(untrusted.harmless(text), file=sys.stderr, flush=True)

    def confirm(self, shown: Iterable[Mapping[str, Any]]) -> None:
        """Call this after printing messages, so that they don't come again as news."""
        if ids := [message["id"] for message in shown if message["state"] in ("queued", None)]:
            self.call("news.confirm", ids=ids)

    def show_news(self) -> None:
        if not (self._hub and self._hub.has_news):
            return
        # The command itself is done. News that can't be fetched now is still news at the next.
        with suppress(BeespaceError):
            news = self.call("news.take")
            for message in news["messages"]:
                self.warn(untrusted.message(message, _LONGEST_NEWS))
            if news["more"]:
                self.warn(f"({news['more']} more: beespace mail list)")
            self.confirm(news["messages"])
