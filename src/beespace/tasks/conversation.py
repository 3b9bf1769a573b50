"""What a person asked of an interactive CLI, and what it last said, for the next one to take over."""

import json
import os
from contextlib import suppress
from pathlib import Path

from beespace import home
from beespace.agents import headless, hook
from beespace.agents import vendor as vendors
from beespace.client.credentials import Agent

_MOST_BRIEFS = 10


def last(agent: Agent) -> tuple[str | None, list[str], str]:
    """From the transcript of the CLI that ran here last: its name, the person's requests and its last answer."""
    fired = {name: file for name in vendors.NAMES if (file := hook.fired_file(agent, name)).exists()}
    # A CLI that was only just started, to take over, has nothing to tell yet.
    for name in sorted(fired, key=lambda name: -fired[name].stat().st_mtime):
        said: dict[str, list[str]] = {"user": [], "agent": []}
        with suppress(OSError), Path(os.fsdecode(fired[name].read_bytes())).open("rb") as transcript:
            for line in transcript:
                with suppress(ValueError, LookupError, TypeError, AttributeError):  # The format is the vendor's own.
                    if (spoken := headless.load(name).spoken(json.loads(line))) and spoken[1].strip():
                        said[spoken[0]].append(spoken[1].strip())
        if said["agent"] or (said["user"] and len(fired) == 1):
            return name, _unwrapped(agent, said["user"]), "".join(said["agent"][-1:])
    return None, [], ""


def note_brief(agent: Agent, brief: str, requests: list[str]) -> None:
    """The next CLI is started with it, and it is not to pass for a request of the person's."""
    earlier = [pair for pair in home.read_json(_briefs_file(agent)) or [] if pair[0] != brief.strip()]
    home.write_json(_briefs_file(agent), [*earlier[-_MOST_BRIEFS:], [brief.strip(), requests]])


def _unwrapped(agent: Agent, spoken: list[str]) -> list[str]:
    """In place of a brief, the requests that it passed on. Words that were typed around it follow those."""
    briefs, requests = home.read_json(_briefs_file(agent)) or [], []
    for text in spoken:
        if used := max((pair for pair in briefs if pair[0] in text), key=lambda pair: len(pair[0]), default=None):
            note_brief(agent, *used)  # So that it stays among the latest.
            requests += used[1]
            text = text.replace(used[0], "").strip()
        requests += [text] * bool(text)
    return requests


def _briefs_file(agent: Agent) -> Path:
    return home.path("fired", f"{agent.id}.briefs")
