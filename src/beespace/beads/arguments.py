"""What a `bd` command line means, as far as claims go. Flags can stand anywhere, in any of cobra's spellings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

_ALIASES = {"new": "create", "done": "close", "view": "show", "stats": "status"}
_READS = {
    *("", "help", "version", "where", "info", "prime", "onboard", "quickstart", "human", "completion", "context"),
    *("list", "ready", "show", "blocked", "count", "search", "status", "graph", "export", "children", "query"),
    *("stale", "history", "diff", "lint", "orphans", "statuses", "types", "memories", "recall"),
}
_SUBCOMMAND_READS = {"dep": ("list", "tree", "cycles"), "label": ("list", "list-all")}
_GUARDED = (
    "close",
    "delete",
    "reopen",
    "defer",
    "unclaim",
    "duplicate",
    "supersede",
    "assign",
    "move",
    "refile",
    "rename",
)

# Before the command's name only these take a value. After it, all do but the switches.
_GLOBAL_VALUES = {"db", "actor", "dolt-auto-commit", "format", "directory", "lock-timeout", "jump-in"}
_SWITCHES = {
    *("json", "quiet", "verbose", "help", "version", "profile", "readonly", "sandbox", "global", "no-daemon", "no-db"),
    *("no-auto-flush", "no-auto-import", "allow-stale", "no-color", "force", "dry-run", "cascade", "hard"),
    *("claim", "ephemeral", "persistent", "history", "no-history", "stdin", "allow-empty-description"),
    *("claim-next", "continue", "no-auto", "suggest-next", "silent", "unassigned", "plain", "pretty", "gated"),
    *("include-deferred", "include-ephemeral", "explain", "validate", "no-inherit-labels", "fix"),
}
_SHORT = {"s": "status", "a": "assignee", "C": "directory"}
_SHORT_SWITCHES = {"q": "quiet", "v": "verbose", "h": "help", "V": "version", "f": "force", "u": "unassigned"}
_FALSE = ("false", "0", "f")


class Word(NamedTuple):
    """A flag with its value, or with no name a positional argument, and where it stands on the line."""

    name: str | None
    value: str
    start: int
    end: int


class CommandLine:
    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = list(arguments)
        self._words = list(_words(arguments))
        self.flags = {word.name: word.value for word in self._words if word.name}
        command, *self.positionals = [word.value for word in self._words if word.name is None] or [""]
        if command == "todo" and self.positionals[:1] == ["done"]:
            command, *self.positionals = self.positionals
        self.command = _ALIASES.get(command, command)
        self.jump_in = self.flags.get("jump-in")

    def is_on(self, switch: str) -> bool:
        return self.flags.get(switch, "false").lower() not in _FALSE

    @property
    def only_reads(self) -> bool:
        subcommand = self.positionals[0] if self.positionals else ""
        return (
            self.is_on("help")
            or (self.command in _READS and not self.picks and not self.is_on("fix"))
            or (self.command == "comments" and subcommand != "add")
            or subcommand in _SUBCOMMAND_READS.get(self.command, ())
        )

    @property
    def claims(self) -> bool:
        return self.command == "update" and (self.is_on("claim") or self.flags.get("status") == "in_progress")

    @property
    def is_guarded(self) -> bool:
        """Whether it would take an issue from its holder."""
        moves = self.command == "update" and not self.claims and bool({"status", "assignee"} & self.flags.keys())
        return (moves or self.command in _GUARDED) and not self.only_reads

    @property
    def picks(self) -> bool:
        """Whether bd may claim an issue that the line does not name."""
        switches = {"ready": ["claim"], "close": ["claim-next", "continue"]}.get(self.command, [])
        return self.command in ("batch", "sql") or any(map(self.is_on, switches))

    @property
    def named(self) -> list[str]:
        """The words that may be ids."""
        words = self.positionals
        if self.command in (*_GUARDED, "update", "undefer", "edit", "promote"):
            return words[:1] if self.command in ("assign", "rename", "refile") else words
        if self.command in ("note", "set-state", "comment"):
            return words[:1]
        return {"comments": words[1:2], "label": words[1:-1], "dep": words[1:] or words}.get(self.command, [])

    @property
    def location(self) -> list[str]:
        """The flags that choose a database."""
        return [f"--{name}={self.flags[name]}" for name in ("db", "directory") if name in self.flags]

    def for_bd(self, *, without: Sequence[str] = (), adding: Sequence[str] = ()) -> list[str]:
        """The line as typed, less our own flag."""
        dropped = [word for word in self._words if word.name in ("jump-in", *without)]
        after_command = next((word.end for word in self._words if word.name is None), 0)
        kept = []
        for at, argument in enumerate(self._arguments):
            if not any(word.start <= at < word.end for word in dropped):
                kept.append(argument)
            if at + 1 == after_command:
                kept += adding
        return kept


def _words(arguments: Sequence[str]) -> Iterator[Word]:
    at, has_command = 0, False
    while at < len(arguments):
        argument, start = arguments[at], at
        at += 1
        if argument == "--":
            yield from (Word(None, arguments[place], place, place + 1) for place in range(at, len(arguments)))
            return
        if argument == "-" or not argument.startswith("-"):
            has_command = True
            yield Word(None, argument, start, at)
            continue
        for name, value in _flags(argument):
            takes_value = name not in _SWITCHES if has_command else name in _GLOBAL_VALUES
            if value is None and takes_value:
                value = arguments[at] if at < len(arguments) else ""
                at += 1
            yield Word(name, "true" if value is None else value, start, at)


def _flags(argument: str) -> Iterator[tuple[str, str | None]]:
    if argument.startswith("--"):
        name, equals, value = argument[2:].partition("=")
        yield name.removeprefix(":"), value if equals else None
        return
    for place, letter in enumerate(argument[1:], 2):
        rest = argument[place:]
        if letter in _SHORT_SWITCHES and not rest.startswith("="):
            yield _SHORT_SWITCHES[letter], None
        else:
            yield (_SHORT | _SHORT_SWITCHES).get(letter, letter), rest.removeprefix("=") if rest else None
            return
