"""activity: the project's event log."""

from typing import Any

import click

from beespace.cli import kit
from beespace.cli.session import Session
from beespace.client import layout


@kit.command()
@click.option("-n", "--limit", type=int, help="How many events. Default: 30.")
@click.option("--after", type=int, metavar="ID", help="Those that follow this event, instead of the latest.")
@click.option("--issue", help="Only this issue's.")
@click.option("--actor", help="Only this agent's or person's.")
@click.option("--kind", help="Only this kind, such as claimed or closed.")
def activity(session: Session, **filters: Any) -> None:
    """Show what happened lately, oldest first."""
    session.catch_up()
    events = session.call("activity.list", **filters)
    session.show(events, lambda: layout.table(map(event_row, events)), "Nothing yet.", quoting="activity")


def event_row(event: dict[str, Any]) -> tuple[str, str, str]:
    facts = dict(event["payload"])
    title = facts.pop("title", None)
    words = [event["kind"].replace("_", " "), event["issue_id"]]
    if "field" in facts:
        name, before, after = facts.pop("field"), facts.pop("from", None), facts.pop("to", None)
        words.append(name if event["kind"] == "field_changed" else None)
        if (before, after) != (None, None):
            words.append(f"{_value(before)} → {_value(after)}")
    words += [f"{name}={_value(value)}" for name, value in facts.items() if value not in (False, "INFO")]
    if title:
        words.append(f"“{title[:60]}”")
    return layout.clock(event["created_at"]), event["actor"] or "-", " ".join(filter(None, words))


def _value(value: Any) -> str:
    if value is None or value == []:
        return "none"
    return (",".join(map(str, value)) if isinstance(value, list) else str(value))[:120]
