"""Running `bd`."""

import errno
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

from beespace import platforms
from beespace.beads.database import Database
from beespace.protocol.errors import BeespaceError
from beespace.protocol.issue_record import IN_PROGRESS, BeadsRecord

# An object in bd's output. Each command, in each version, gives it another shape.
JsonObject = dict[str, Any]

_DEFAULT_SECONDS = 30
_LONGEST_COMPLAINT = 300
_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
# Older versions lack --all, and one lacks `export` altogether.
_EXPORTS = (["export", "--all"], ["export"], ["list", "--all", "--limit", "0", "--json"])
# In cobra's help, one space and a type follow a flag that takes a value.
_SWITCH_IN_HELP = re.compile(r"^ +(?:-(\w), )?--([\w-]+)(?:  |$)", re.MULTILINE)


class BdError(BeespaceError):
    code = "bd"


class UnknownFlag(BdError):
    """This version of bd lacks a flag that it was given."""


class Rejected(BdError):
    """bd was reached, and said no."""


class Reading(NamedTuple):
    """Records, and when bd was asked for them."""

    records: list[BeadsRecord]
    # In microseconds.
    read_at: int

    @property
    def ids(self) -> list[str]:
        return [record["id"] for record in self.records]


class _Result(NamedTuple):
    code: int
    output: str
    complaint: str

    def mentions(self, *phrases: str) -> bool:
        """bd has no codes for its errors, so its words must do."""
        return any(phrase in self.complaint + self.output for phrase in phrases)

    @property
    def short_complaint(self) -> str:
        return (self.complaint or self.output).strip()[:_LONGEST_COMPLAINT]


def hand_over(database: Database, arguments: Sequence[str], actor: str) -> int:
    """Run bd on our own stdin, stdout, stderr and terminal. Negative if a signal ended it."""
    process = subprocess.Popen(
        [database.program, *arguments], env=os.environ | database.variables | _as_actor(actor), close_fds=False
    )

    def forward(number: int, _frame: object) -> None:
        if number not in (signal.SIGINT, signal.SIGQUIT) or not os.isatty(0):  # A terminal sends those to bd itself.
            process.send_signal(number)

    old_handlers = {number: signal.signal(number, forward) for number in _FORWARDED}
    try:
        return process.wait()
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)


class Bd:
    """Our own questions to bd. Each has a deadline, and none shows to the user."""

    def __init__(
        self,
        database: Database,
        seconds: float = _DEFAULT_SECONDS,
        location: Sequence[str] = (),
        on_start: Callable[[int], None] = lambda _pid: None,
    ) -> None:
        self.database = database
        self._seconds = seconds
        self._location = location
        self._on_start = on_start
        self._helps: dict[tuple[str, ...], str] = {}

    def show(self, ids: Sequence[str], *, must_answer: bool = False, with_comments: bool = False) -> Reading:
        """Those of the issues that bd knows, found as bd finds them from part of an id."""
        read_at = time.time_ns() // 1000
        if not ids:
            return Reading([], read_at)
        flags = ["--json"]
        if with_comments and "--include-comments" in self.help("show"):  # Versions without the flag always give them.
            flags.append("--include-comments")
        with self._keeping_last_touched(ids[0]):
            result = self._run("show", *flags, "--", *ids)
        records = _records(result.output)
        if result.code and not records and len(ids) > 1:  # Older versions stop at the first id that they don't know.
            for issue_id in ids:
                records += self.show([issue_id], must_answer=must_answer, with_comments=with_comments).records
        elif result.code and must_answer and not result.mentions("not found", "no issue"):
            raise BdError(f"bd failed: {result.short_complaint}")
        distinct = {record["id"]: record for record in records}
        return Reading(list(distinct.values()), read_at)

    def in_progress(self) -> list[BeadsRecord]:
        return _records(self._run("list", "--status", IN_PROGRESS, "--limit", "0", "--json").output)

    def export(self) -> Reading:
        read_at = time.time_ns() // 1000
        for arguments in _EXPORTS:
            result = self._run(*arguments)
            if result.code == 0:
                return Reading(_records(result.output, must_parse="export"), read_at)
            if "unknown" not in result.complaint:
                break
        raise BdError(f"`bd export` failed: {result.short_complaint}")

    def update(self, issue_ids: Sequence[str], status: str, *, assignee: str, actor: str) -> bool:
        """Set what the hub has ruled, whoever bd says has the issues."""
        flags = ["--status", status, "--assignee", assignee]
        if self.protects_assignees():
            flags.append("--force")
        return self._run("update", *flags, "--", *issue_ids, actor=actor).code == 0

    def protects_assignees(self) -> bool:
        """Whether bd refuses to close or reassign another actor's issue, as it does from 1.2."""
        return "--if-assignee" in self.help("update")

    def swap_assignee(self, issue_id: str, *, old: str, new: str, actor: str) -> bool:
        """Only for a bd that protects assignees. False if the issue is no longer `old`'s."""
        return self._run("update", "--if-assignee", old, "--assignee", new, "--", issue_id, actor=actor).code == 0

    def ask(self, *arguments: str) -> list[JsonObject]:
        """The objects in the JSON answer of a command that only reads."""
        result = self._run(*arguments, "--json")
        if result.code:
            kind = UnknownFlag if result.mentions("unknown flag") else BdError
            raise kind(f"`bd {' '.join(arguments)}` failed: {result.short_complaint}")
        return _objects(result.output, must_parse=arguments[0])

    def help(self, *command: str) -> str:
        """bd's help says what this version can do. The version number of a fork or a build from source does not."""
        if command not in self._helps:
            self._helps[command] = self._run(*command, "--help").output
        return self._helps[command]

    def switches(self, *command: str) -> set[str]:
        """The long and short names of a command's flags that take no value."""
        return {name for names in _SWITCH_IN_HELP.findall(self.help(*command)) for name in names if name}

    def comment(self, issue_id: str, text: str, author: str) -> None:
        with _file_with(text) as path:  # A comment may be too long for an argument.
            result = self._run("comments", "add", "--file", path, "--", issue_id, actor=author)
        if result.code:
            raise BdError(f"bd refused a comment: {result.short_complaint}")

    def import_records(self, records: Sequence[BeadsRecord], actor: str) -> None:
        with _file_with("".join(json.dumps(record) + "\n" for record in records), suffix=".jsonl") as path:
            source = f"--input={path}" if "--input" in self.help("import") else path
            result = self._run("import", source, actor=actor)
        if result.code:
            raise Rejected(f"`bd import` failed: {result.short_complaint.partition('Usage:')[0].strip()}")

    def prefix(self) -> str:
        """How the ids of new issues start."""
        for answer in self.ask("config", "get", "issue_prefix"):
            if prefix := answer.get("value"):
                return str(prefix).removesuffix("-")
        raise BdError("bd's database has no prefix for new ids. Try `bd doctor`.")

    def edit(self, issue_id: str, flags: Sequence[str], description: str | None, actor: str) -> None:
        """Make a person's changes, whoever bd says has the issue."""
        flags = [*flags, "--force"] if self.protects_assignees() else [*flags]
        with _file_with(description or "") as path:  # A description may be too long for an argument.
            if description is not None:
                flags.append(f"--body-file={path}" if description.strip() else "--description=")
            self._change("update", flags, issue_id, actor)

    def close(self, issue_id: str, reason: str, *, force: bool, actor: str) -> None:
        """Close in a person's name, whoever bd says has the issue."""
        flags = ["--force"] if force or self.protects_assignees() else []
        self._change("close", [*flags, f"--reason={reason}"], issue_id, actor)

    def delete(self, issue_ids: Sequence[str], actor: str) -> None:
        result = self._run("delete", "--force", "--", *issue_ids, actor=actor)
        if result.code:
            raise BdError(f"`bd delete` failed: {result.short_complaint}")

    def has_command(self, name: str) -> bool:
        return self._run(name, "--help").code == 0

    def last_touched(self) -> list[str]:
        file = self._last_touched_file()
        return os.fsdecode(file.read_bytes()).split()[:1] if file else []

    def _change(self, command: str, flags: Sequence[str], issue_id: str, actor: str) -> None:
        try:
            with self._keeping_last_touched(issue_id):
                result = self._run(command, *flags, "--", issue_id, actor=actor)
        except OSError as error:
            if error.errno != errno.E2BIG:
                raise
            raise Rejected("A text is too long for bd's command line. Move it to the description.") from None
        if result.code:
            raise Rejected(f"`bd {command}` failed: {result.short_complaint.partition('Usage:')[0].strip()}")

    def _last_touched_file(self) -> Path | None:
        folders = [Path(self.database.folder)]
        if "BEADS_DIR" not in self.database.variables:
            folders.append(Path(self.database.directory, ".beads"))
        files = [file for folder in folders if (file := folder / "last-touched").is_file()]
        return max(files, key=lambda file: file.stat().st_mtime_ns, default=None)

    @contextmanager
    def _keeping_last_touched(self, shown_id: str) -> Iterator[None]:
        """`show` counts as touching an issue, and would change what a later `update` with no id means."""
        file = self._last_touched_file()
        content = file.read_bytes() if file else b""
        yield
        if file and content and file.read_bytes().strip() == os.fsencode(shown_id):
            file.write_bytes(content)

    def _run(self, *arguments: str, actor: str | None = None) -> _Result:
        import tempfile  # A command that only reads is handed over to bd, and needs no file.

        # Files, not pipes: a server that bd starts would hold a pipe open.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as complaint:
            process = subprocess.Popen(
                [self.database.program, *self._location, *arguments],
                cwd=None if self._location else self.database.directory,
                env=os.environ | self.database.variables | _as_actor(actor),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=complaint,
                process_group=0,
            )
            try:
                self._on_start(process.pid)
                code = process.wait(self._seconds)
            except subprocess.TimeoutExpired:
                raise BdError(f"`bd {arguments[0]}` gave no answer in {self._seconds:g}s. Try `bd doctor`.") from None
            finally:
                if process.returncode is None:
                    platforms.signal_group(process.pid, signal.SIGKILL)
                    process.wait()
            output.seek(0)
            complaint.seek(0)
            return _Result(code, output.read().decode(errors="replace"), complaint.read().decode(errors="replace"))


@contextmanager
def _file_with(text: str, suffix: str = "") -> Iterator[str]:
    """The path of a temporary file."""
    import tempfile

    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=suffix) as file:
        file.write(text)
        file.flush()
        yield file.name


def _as_actor(actor: str | None) -> dict[str, str]:
    return {"BEADS_ACTOR": actor, "BD_ACTOR": actor} if actor else {}


def _records(output: str, *, must_parse: str = "") -> list[BeadsRecord]:
    """The issues in bd's output."""
    return [_as_exported(item) for item in _objects(output, must_parse=must_parse) if "id" in item and "title" in item]


def _objects(output: str, *, must_parse: str = "") -> list[JsonObject]:
    """bd prints one JSON value, in an envelope or not, or one on each line. `must_parse` names the command."""
    try:
        values = [json.loads(output)]
    except ValueError:
        try:
            values = [json.loads(line) for line in output.split("\n") if line.strip()]
        except ValueError:
            if must_parse:  # Taken for empty, an export would delete every issue, and a preview would guard none.
                raise BdError(f"`bd {must_parse}` printed something that is not JSON.") from None
            return []
    items = []
    for value in values:
        is_envelope = isinstance(value, dict) and "schema_version" in value and "data" in value and "id" not in value
        content = value["data"] if is_envelope else value
        items += content if isinstance(content, list) else [content]
    return [item for item in items if isinstance(item, dict)]


def _as_exported(shown: JsonObject) -> BeadsRecord:
    """`show` gives whole issues where an export gives edges."""
    record = {name: value for name, value in shown.items() if name not in ("dependents", "dependencies", "parent")}
    if dependencies := shown.get("dependencies"):
        record["dependencies"] = [_as_edge(shown["id"], dependency) for dependency in dependencies]
    return cast(BeadsRecord, record)


def _as_edge(issue_id: str, dependency: JsonObject) -> JsonObject:
    if "depends_on_id" in dependency:
        return dependency
    return {"issue_id": issue_id, "depends_on_id": dependency["id"], "type": dependency.get("dependency_type")}
