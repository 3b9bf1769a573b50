"""Gemini CLI, headless."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from beespace.agents import documents
from beespace.agents.gemini import VENDOR
from beespace.agents.headless import STAND_IN_KEY, Headless, Launch, Turn, merged, text_of
from beespace.agents.vendor import Addition, Event
from beespace.pods.pod import Order


class Gemini(Headless):
    name = "gemini"
    key_variable, key_header = "GEMINI_API_KEY", "x-goog-api-key"
    url_variable, url = "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"
    routes = r"POST /v1(beta)?/models/[\w.-]+:(generateContent|streamGenerateContent|countTokens)"
    login_files = (".gemini/oauth_creds.json", ".gemini/google_accounts.json")
    login_hosts = ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
    # A signal makes it forget the turn, though its edits remain.
    resumes_after_a_signal = False
    placeholders = (".gitignore", ".geminiignore")

    def order(self, launch: Launch) -> Order:
        """It takes no settings on its command line, so each task has a Gemini home of its own."""
        folder = launch.home / ".gemini"
        settings: dict[str, Any] = {
            "security": {"auth": {"selectedType": "gemini-api-key" if launch.gateway_url else "oauth-personal"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        if not launch.in_pod:
            settings = merged(_borrow_login(folder), [Addition(("security", "toolSandboxing"), True)])
        if launch.launcher:
            settings = merged(settings, VENDOR.settings(launch.launcher))
        arguments = [
            *("gemini", "--output-format", "stream-json", "--approval-mode", "yolo"),
            f"--allowed-mcp-server-names={'beespace' if launch.launcher else 'none'}",
            *[f"--model={launch.model}"] * bool(launch.model),
            *[f"--resume={launch.session}"] * bool(launch.session),
        ]
        way = {self.url_variable: launch.gateway_url, self.key_variable: STAND_IN_KEY} if launch.gateway_url else {}
        variables = {"GEMINI_CLI_HOME": str(launch.home), "GEMINI_CLI_TRUST_WORKSPACE": "true", **way}
        return Order(arguments, variables, {str(folder / "settings.json"): json.dumps(settings)})

    def follow(self, event: Event, turn: Turn) -> Iterator[str]:
        kind = event["type"]
        if kind == "message" and event["role"] == "assistant":  # It comes a few words at a time.
            turn.say(turn.last_words * turn.is_speaking + event["content"])
            turn.is_speaking = True
            return
        if turn.is_speaking:
            turn.is_speaking = False
            yield turn.last_words
        if kind == "init":
            turn.session = event["session_id"]
        elif kind == "tool_use":
            yield turn.act(event["tool_name"].removeprefix("mcp_beespace_"), event.get("parameters"))
        elif kind == "tool_result" and event["status"] == "error":
            turn.was_refused |= bool(re.search("policy|permission|not_registered", event["error"]["type"]))
            yield f"  failed: {event['error']['message'][:300]}"
        elif kind == "error":
            yield event["message"]
        elif kind == "result":
            turn.has_finished = event["status"] == "success"
            turn.error = (event.get("error") or {}).get("message", "")
            turn.is_rate_limited = bool(re.search(r"\b429\b|quota|exhausted|rate limit", turn.error, re.I))

    def spoken(self, entry: Event) -> tuple[str, str] | None:
        speaker = {"user": "user", "gemini": "agent"}.get(entry.get("type", ""))
        text = re.sub(r"(?s)<(hook|session)_context>.*</\1_context>", "", text_of(entry.get("content") or ""))
        return (speaker, text) if speaker else None


def _borrow_login(folder: Path) -> dict[str, Any]:
    """Link the user's own files into the task's Gemini home, and return their settings."""
    own = Path.home() / ".gemini"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for entry in own.glob("*"):
        if entry.name not in ("settings.json", "tmp", "history", "projects.json") and not os.path.lexists(
            folder / entry.name
        ):
            (folder / entry.name).symlink_to(entry)
    return documents.read(own / "settings.json")


HEADLESS = Gemini()
