"""The part of a vendor that runs it with nobody at its terminal, and makes sense of what it prints."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from beespace.protocol.tasks import Denial
from beespace.sandbox.interface import Order
from beespace.vendors.addresses import Address
from beespace.vendors.providers import Provider
from beespace.vendors.usage import Tally
from beespace.vendors.vendor import Event, Launcher

STAND_IN_KEY = "the-gateway-adds-the-real-key"
EMPTY_ANSWER = "the model's answer was empty"
STOPPED_BY_HOOK = "a hook stopped it"
_MOST_ACTIONS = 8


class Launch(NamedTuple):
    """How one turn of a task is to be run."""

    # A folder of the task's own, for settings. In a pod it is HOME.
    home: Path
    # Whether a pod confines the CLI. If not, only its own sandbox does, if it has one.
    is_confined: bool
    # None where the org has switched coordination off.
    launcher: Launcher | None
    # None if the CLI is to use a login.
    gateway_url: str | None
    model: str | None
    # The session to resume.
    session: str | None
    # The variables of the person's shell.
    environment: Mapping[str, str]
    # Whose API is at `gateway_url`, if there is one. `model` is then as that API names it, with no `provider/`.
    provider: Provider | None = None
    # The shell line that starts an ACP agent, from the task's record on this machine.
    acp_command: str | None = None
    # The interpreter that has Beespace, where the turn runs.
    python: str = sys.executable


@dataclass
class ObservedTurn:
    """What a CLI has told of its run so far."""

    session: str | None = None
    last_words: str = ""
    # The latest tool calls since the last words.
    actions: list[str] = field(default_factory=list)
    has_acted: bool = False
    # Whether more of the last words may follow, for a CLI that prints them in pieces.
    is_speaking: bool = False
    # The requests to the model since its last whole answer, for a CLI that asks again for one that was cut off.
    tries_at_answer: int = 0
    has_finished: bool = False
    # Set if the run ended because the model's vendor would not serve it.
    denial: Denial | None = None
    # Set while the CLI waits to try again after a denial.
    retried_denial: Denial | None = None
    # When a rate limit ends, in seconds since 1970, if an event has said.
    resets_at: float | None = None
    was_refused: bool = False
    error: str = ""
    # Why the work was cut short, where the CLI says so before its last event, and may still call that a success.
    interruption: str = ""
    tally: Tally = field(default_factory=Tally)

    @property
    def has_answered(self) -> bool:
        """Whether the last thing that the agent did was to say something, as it does when its work is over."""
        return bool(self.last_words.strip()) and not self.actions

    @property
    def error_if_empty(self) -> str:
        """For a run that ended with no error: that it has neither answered nor acted, or else nothing."""
        return "" if self.has_answered or self.has_acted else f"{EMPTY_ANSWER}."

    def end(self, error: str) -> None:
        """Note that the run is over. With no error, the agent finished its work."""
        self.error = error
        self.has_finished = not error

    def say(self, text: str) -> str:
        """Note the agent's words, and return the line for the log."""
        self.last_words = text
        self.actions = []
        self.retried_denial = None
        return text

    def act(self, tool: str, arguments: object) -> str:
        """Note a tool call, and return the line for the log."""
        action = " ".join(f"{tool} {_subject(arguments)[:300]}".split())
        self.actions = [*self.actions, action][-_MOST_ACTIONS:]
        self.has_acted = True
        self.retried_denial = None
        return f"→ {action}"


class Headless(ABC):
    name: str
    # For a subscription: the files of the login, from the user's home, and the hosts and variables that it needs.
    login_files: tuple[str, ...]
    login_hosts: tuple[str, ...]
    login_variables: tuple[str, ...] = ()
    # In the task's home: files that may repeat the user's own settings, and so their keys.
    settings_files: tuple[str, ...] = ()
    resumes_after_a_signal = True
    # Whether its own sandbox lets commands read outside the clone only in the folders that PATH names.
    reads_only_along_path = False
    # Whether its one count of tokens includes the earlier turns of a resumed session.
    counts_whole_session = False
    # Whether a task with no pod has the CLI's own sandbox, which keeps its commands from writing outside the clone.
    has_own_sandbox = False
    # Whether its own sandbox lets it commit and fetch.
    writes_git = True
    # Empty files that its own sandbox makes in the clone.
    placeholders: tuple[str, ...] = ()
    # For a CLI that can be denied with no event to say so.
    denials_by_exit_code: ClassVar[Mapping[int, Denial]] = {}

    @abstractmethod
    def order(self, launch: Launch) -> Order:
        """How to start the CLI. The prompt will be on stdin, and none of the repo's files is changed."""

    @abstractmethod
    def follow(self, event: Event, turn: ObservedTurn) -> Iterator[str]:
        """Note one line of the CLI's output in the turn, and give the lines for the task's log."""

    def addresses_in(self, clone: Path) -> Iterator[Address]:
        """The addresses in the repo's files that the CLI, with no pod, would send its model's requests to."""
        return iter(())

    def addresses_in_plain_run(self, clone: Path) -> Iterator[Address]:
        """Those that it follows when a person's own line starts it, and so no `order` switches the repo's files off."""
        return self.addresses_in(clone)

    def settings_upgrade(self, clone: Path) -> str | None:
        """For a CLI that rewrites the repo's settings as it starts: a shell line that has it do only that."""
        return None

    def unpack(self, folder: Path, shell: Mapping[str, str]) -> dict[str, str]:
        """For a CLI that unpacks its code into each new home: have it do so once, in a folder that all pods can read.

        Returns the variables that lead the CLI in a pod to that code.
        """
        return {}

    def follow_complaint(self, text: str, turn: ObservedTurn) -> None:  # noqa: B027
        """Note a line of the CLI's output that is no event."""

    def transcript_folder(self, task_home: Path, shell: Mapping[str, str], *, is_confined: bool) -> Path | None:
        """Where its transcripts are. None for a CLI whose own events give its counts of tokens as they grow."""
        return None

    def transcript_pattern(self, session: str) -> str:
        """A glob for a session's file in the `transcript_folder`."""
        raise NotImplementedError

    def count_entry(self, entry: Event, tally: Tally) -> None:
        """Note the tokens that one line of that file records, if any."""
        raise NotImplementedError

    def gateway_variables(self, launch: Launch) -> dict[str, str]:
        """The variables that lead the CLI to the gateway, if it is to use that."""
        if not (launch.gateway_url and launch.provider):
            return {}
        return {launch.provider.url_variable: launch.gateway_url, launch.provider.key_variable: STAND_IN_KEY}


def failure_line(output: str) -> str:
    """The log's line for a tool call that failed."""
    return f"  failed: {output[:300]}"


def denial_in(error: str, patterns: Mapping[Denial, str]) -> Denial | None:
    """The first denial whose pattern is found in the words of an error."""
    return next((denial for denial, pattern in patterns.items() if re.search(pattern, error, re.IGNORECASE)), None)


def _subject(arguments: object) -> str:
    """What a tool call is about: its command or its file, or else its first argument that is text."""
    candidates = [arguments]
    if isinstance(arguments, dict):
        candidates = [arguments.get("command"), arguments.get("file_path"), *arguments.values()]
    return next((candidate for candidate in candidates if isinstance(candidate, str)), "")
