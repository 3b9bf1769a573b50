"""Every operation. A module's operations are registered by importing it here."""

from beespace.hub import agents, chat, events, mail, news, overview, projects, reservations, retirement
from beespace.hub.issues import creation, editing, exchange, graph, lifecycle, notes, queries, removal
from beespace.hub.operation import OPERATIONS

__all__ = [
    "OPERATIONS",
    "agents",
    "chat",
    "creation",
    "editing",
    "events",
    "exchange",
    "graph",
    "lifecycle",
    "mail",
    "news",
    "notes",
    "overview",
    "projects",
    "queries",
    "removal",
    "reservations",
    "retirement",
]
