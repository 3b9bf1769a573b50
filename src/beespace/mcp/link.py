"""How the tools reach the hub. The transports differ in nothing else."""

from abc import ABC, abstractmethod
from typing import Any

Record = dict[str, Any]


class Link(ABC):
    has_news = False

    @abstractmethod
    async def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run an operation as the agent. Arguments that are None are left out."""

    async def track(self, operation: str, as_bd: list[str], /, **arguments: Any) -> Any:
        """Ask the repo's tracker. `as_bd` says the same as a command line, for a repo that uses bd."""
        return await self.call(operation, **arguments)

    def head(self) -> dict[str, str | None]:
        """The workspace's `branch` and `commit`, if it can be seen from here."""
        return {}

    def scopes(self, typed: list[str]) -> list[str]:
        return typed
