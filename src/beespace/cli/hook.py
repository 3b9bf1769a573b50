"""notify."""

import json
from contextlib import suppress

from beespace.cli import kit
from beespace.cli.session import Session
from beespace.client import outage, untrusted
from beespace.errors import BeespaceError


@kit.command(hidden=True)
def notify(session: Session) -> None:
    """Give news to Claude Code, as a PostToolUse hook. Silent when there is none."""
    session.patience = outage.PATIENCE_SECONDS
    with suppress(BeespaceError):
        if messages := session.call("news.take")["messages"]:
            context = "\n".join(untrusted.message(message, 1000) for message in messages)
            session.say(
                json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": context}})
            )
            session.confirm(messages)
        session.hub.has_news = False
