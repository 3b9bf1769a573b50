"""Conflicts, as workers find them. Each side hears once when one comes and once when it is gone.

A side is an agent's id, `branch:NAME` for a branch with no workspace, or `base`.
"""

import json
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import Field
from typing_extensions import TypedDict

from beespace.hub import agents, claims, coordinator, events, messages, projects, touches
from beespace.hub.call import Call, Row
from beespace.hub.clock import SECOND, iso
from beespace.hub.fields import Count, Filters, Name, Path, Seq
from beespace.hub.operation import AGENTS, OWNERS, PEOPLE, Nothing, NotYet, Request, operation
from beespace.hub.store.schema import checks, conflicts

BASE = "base"
_THE_CHECK = "the check"
# Longer than a worker waits for a slow snapshot and a slow origin together.
_ANSWER_WITHIN = 45 * SECOND

Span = tuple[Count, Count]


class File(Request):
    path: Path
    type: Name
    lines: list[tuple[Span, Span]] = Field(default=[], max_length=100)
    excerpts: list[tuple[str, str]] = Field(default=[], description="Each side's text in the first few of those.")


class Found(Request):
    sides: tuple[Name, Name]
    kind: Literal["text", "sequence", "check"] = "text"
    files: list[File] = Field(default=[], max_length=100)
    output: str | None = Field(default=None, max_length=10_000)


class Run(Request):
    """One trial check."""

    sides: list[Name]
    outcome: Name
    output: str = Field(max_length=10_000)
    seconds: float
    runs: Count


class Unsure(Request):
    sides: Annotated[list[Name], Field(min_length=1, max_length=2)]
    reason: str = Field(max_length=1000)


class Shared(Request):
    sides: tuple[Name, Name]
    paths: list[Path]


class Report(Request):
    repo_id: Name
    base: Name
    mute: Filters = Field(default=[])
    conflicts: list[Found]
    unknown: list[Unsure]
    squashed: list[Name]
    runs: list[Run] = Field(default=[], max_length=100)
    answers: Seq | None = Field(default=None, description="The request that this check began after.")
    overlaps: list[Shared] = Field(default=[])


@operation("conflict.report", OWNERS, writes=True)
def report(call: Call, request: Report) -> None:
    """A worker gives all of a repo's conflicts."""
    projects.check_repo(call, request.repo_id)
    team = _Team(call, request.repo_id, request.base)
    stored = {(row.first, row.second, row.kind): row for row in _stored(call, request.repo_id)}
    for found in request.conflicts:
        if all(map(team.knows, found.sides)):
            _record(call, team, found, stored.pop((*_pair(found), found.kind), None), request.mute)
    unsure = [set(item.sides) for item in request.unknown]
    for (*pair, _), row in stored.items():
        # What could not be checked is not resolved.
        if not all(map(team.knows, pair)) or not any(sides <= set(pair) for sides in unsure):
            _end(call, team, row)

    last = call.row(sa.select(checks).filter_by(repo_id=request.repo_id))
    was_squashed = set(json.loads(last.report)["squashed"] if last else [])
    newly_squashed = set(request.squashed) - was_squashed
    squashed = sorted({*request.squashed, *(side for side in was_squashed if {side} in unsure)})
    text = f"Your branch is already merged into {request.base}, as a squash. Rebase onto it before you go on."
    messages.notify(call, [agent.id for side in newly_squashed for agent in team.at(side)], text)
    overlaps = (
        request.overlaps if request.answers or not last else [Shared(**o) for o in json.loads(last.report)["overlaps"]]
    )
    kept = request.model_copy(update={"overlaps": overlaps, "squashed": squashed}).model_dump_json(
        include={"base", "unknown", "squashed", "overlaps", "runs"}
    )
    call.change(checks.delete().filter_by(repo_id=request.repo_id))
    answered = max(request.answers or 0, last.answered if last else 0)
    call.change(checks.insert(), repo_id=request.repo_id, project_id=call.project_id, answered=answered, report=kept)
    if request.answers:
        for agent in team.agents.values():
            call.wake(agent.id)


class Ticket(TypedDict):
    request: int
    asked_at: int


@operation("conflict.check", AGENTS, writes=True)
def check(call: Call, request: Nothing) -> Ticket:
    """Have the repo checked as it is now. `conflict.wait` gives the result."""
    return Ticket(request=call.emit("check_requested", repo_id=call.agent.repo_id), asked_at=call.now)


@operation("conflict.pending", OWNERS)
def pending(call: Call, request: Nothing) -> list[events.Event]:
    """The recent requests that no check has answered."""
    answered = {row.repo_id: row.answered for row in call.rows(sa.select(checks).filter_by(project_id=call.project_id))}
    asked = events.since(call, "check_requested", call.now - _ANSWER_WITHIN)
    return [event for event in asked if event["id"] > answered.get(event["payload"]["repo_id"], 0)]


class Conflict(TypedDict):
    agents: list[str]
    kind: str
    paths: list[str]
    # For each path: `type`, and `lines`, a list of the first and last line in each side's own file.
    files: list[dict[str, Any]]
    # For a failed check, the end of what it printed.
    output: str | None
    with_base: bool
    muted: bool
    fixer: str | None
    since: str


class Overlap(TypedDict):
    agents: list[str]
    paths: list[str]


class Unknown(TypedDict):
    agents: list[str]
    reason: str


class Verdicts(TypedDict):
    conflicts: list[Conflict]
    overlaps: list[Overlap]
    unknown: list[Unknown]
    already_merged: list[str]


class Wait(Request):
    request: Seq
    asked_at: Seq


@operation("conflict.wait", AGENTS, on_hang_up=lambda call, request: None)
def wait(call: Call, request: Wait) -> Verdicts:
    """The repo's conflicts, once a check has answered the request. If none does in time, all is unknown."""
    last = call.row(sa.select(checks).filter_by(repo_id=call.agent.repo_id))
    if last is None or last.answered < request.request:
        everyone = [agent.alias for agent in _Team(call, call.agent.repo_id, "").agents.values()]
        unknown = Unknown(agents=everyone, reason="the check has not finished; a large repo's first can take minutes")
        unanswered = Verdicts(conflicts=[], overlaps=[], unknown=[unknown], already_merged=[])
        if call.now < request.asked_at + _ANSWER_WITHIN:
            raise NotYet(request.asked_at + _ANSWER_WITHIN, unanswered)
        return unanswered
    found = _verdicts(call, last)
    for file in (file for conflict in found["conflicts"] for file in conflict["files"]):
        del file["excerpts"]  # An agent can read the files, and pays for every byte.
    return found


@operation("conflict.list", PEOPLE)
def listing(call: Call, request: Nothing) -> Verdicts:
    """The project's conflicts as last reported, with the text of the lines."""
    found = Verdicts(conflicts=[], overlaps=[], unknown=[], already_merged=[])
    for last in call.rows(sa.select(checks).filter_by(project_id=call.project_id)):
        own = _verdicts(call, last)
        found["conflicts"] += own["conflicts"]
        found["unknown"] += own["unknown"]
        found["already_merged"] += own["already_merged"]
    return found


class Tried(TypedDict):
    agents: list[str]
    outcome: str
    output: str
    seconds: float


@operation("conflict.runs", PEOPLE)
def runs(call: Call, request: Nothing) -> list[Tried]:
    """The trial checks behind the present conflicts."""
    found = []
    for last in call.rows(sa.select(checks).filter_by(project_id=call.project_id)):
        kept = json.loads(last.report)
        team = _Team(call, last.repo_id, kept["base"])
        for run in kept["runs"]:
            names = sorted(map(team.name, run["sides"]))
            found.append(Tried(agents=names, outcome=run["outcome"], output=run["output"], seconds=run["seconds"]))
    return found


def _verdicts(call: Call, last: Row) -> Verdicts:
    kept = json.loads(last.report)
    team = _Team(call, last.repo_id, kept["base"])
    unchecked = {item["sides"][0] for item in kept["unknown"] if len(item["sides"]) == 1}
    rows = [row for row in _stored(call, last.repo_id) if not unchecked & {row.first, row.second}]

    def named(items: list[dict[str, Any]]) -> list[tuple[list[str], dict[str, Any]]]:
        known = (item for item in items if all(map(team.knows, item["sides"])))
        return sorted(((sorted(map(team.name, item["sides"])), item) for item in known), key=lambda pair: pair[0])

    views = [_view(team, row) for row in rows if team.knows(row.first) and team.knows(row.second)]
    return Verdicts(
        conflicts=sorted(views, key=lambda view: (view["agents"], view["kind"])),
        overlaps=[Overlap(agents=names, paths=item["paths"]) for names, item in named(kept["overlaps"])],
        unknown=[Unknown(agents=names, reason=item["reason"]) for names, item in named(kept["unknown"])],
        already_merged=sorted(team.name(side) for side in kept["squashed"] if team.knows(side)),
    )


class _Team:
    """The sides of one repo."""

    def __init__(self, call: Call, repo_id: str, base: str) -> None:
        self.repo_id, self._base = repo_id, base
        self.agents = {agent.id: agent for agent in agents.live(call) if agent.repo_id == repo_id and agent.path}

    def knows(self, side: str) -> bool:
        return side in self.agents or side == BASE or side.startswith("branch:")

    def name(self, side: str) -> str:
        if side in self.agents:
            return str(self.agents[side].alias)
        return (
            self._base if side == BASE else side.removeprefix("branch:") if self.knows(side) else "an agent that left"
        )

    def at(self, side: str) -> list[Row]:
        """Several agents can share a workspace."""
        own = self.agents.get(side)
        return [a for a in self.agents.values() if own and (a.machine_id, a.path) == (own.machine_id, own.path)]


def _pair(found: Found) -> tuple[str, str]:
    first, second = sorted(found.sides, key=lambda side: (side == BASE, side))
    return first, second


def _stored(call: Call, repo_id: str) -> list[Row]:
    return list(call.rows(sa.select(conflicts).filter_by(repo_id=repo_id)))


def _record(call: Call, team: _Team, found: Found, row: Row | None, mute: list[str]) -> None:
    pair = _pair(found)
    order = 1 if pair == found.sides else -1
    files = [
        file.model_dump(mode="json")
        | {
            "lines": [list(map(list, spans[::order])) for spans in file.lines],
            "excerpts": [list(texts[::order]) for texts in file.excerpts],
        }
        for file in found.files
    ]
    key = {"repo_id": team.repo_id, "first": pair[0], "second": pair[1], "kind": found.kind}
    loud = touches.unmuted([file.path for file in found.files], mute)
    if found.kind == "check":  # It has no file to tell of.
        files, loud = [{"path": _THE_CHECK}], [_THE_CHECK]
    told = json.loads(row.told) if row else []
    if row and told and not loud:
        _end(call, team, row)
        row, told = None, []
    fresh = [file for file in files if file["path"] in loud and file["path"] not in told]
    values: dict[str, Any] = {
        "files": json.dumps([] if found.kind == "check" else files),
        "output": found.output,
        "told": json.dumps(loud),
    }
    if fresh and not told:
        values |= {
            "fixer": coordinator.choose_fixer(call, [team.agents.get(side) for side in pair], loud),
            "told_at": call.now,
        }
    if row is None:
        call.change(conflicts.insert(), **key, **values, project_id=call.project_id, reminders=0, created_at=call.now)
    elif any(getattr(row, name) != value for name, value in values.items()):
        call.change(conflicts.update().filter_by(**key).values(values))
        call.emit("conflict_changed")
    if fresh:
        call.emit(
            "conflict_found", agents=[team.name(side) for side in pair], paths=[file["path"] for file in fresh][:10]
        )
        _tell(call, team, found, fresh, values.get("fixer") or (row.fixer if row else None))


def _tell(call: Call, team: _Team, found: Found, files: list[dict[str, Any]], fixer: str | None) -> None:
    pair = _pair(found)
    for place, side in enumerate(pair):
        other = pair[1 - place]
        name, working_on = team.name(other), ", ".join(claims.held_by(call, other)[:3])
        whose = name if other == BASE else f"{name}'s{f' ({working_on})' * bool(working_on)}"
        if found.kind == "check":
            text = f"Your work and {whose} each pass the check, but fail it together."
        elif found.kind == "sequence":
            text = f"Your work and {whose} use one number twice: {agents.listed([file['path'] for file in files], 5)}."
        else:
            text = f"Your work conflicts with {whose} in {agents.listed([_place(file, place) for file in files], 5)}."
        if other == BASE:
            text += " Renumber yours." if found.kind == "sequence" else " Rebase onto it, or merge it in."
        evidence = f"\n{found.output[-600:]}" if found.output else ""
        coordinator.announce(
            call, team.at(side), text, evidence, is_fixer=side == fixer, other=name if other != BASE else None
        )


def _place(file: dict[str, Any], side: int) -> str:
    spans = [
        f"{first}-{last}" if last > first else str(first) for first, last in (both[side] for both in file["lines"])
    ]
    return f"{file['path']}:{','.join(spans)}" if spans else f"{file['path']} ({file['type']})"


def _end(call: Call, team: _Team, row: Row) -> None:
    call.change(conflicts.delete().filter_by(repo_id=row.repo_id, first=row.first, second=row.second, kind=row.kind))
    if json.loads(row.told):
        call.emit("conflict_resolved", agents=[team.name(row.first), team.name(row.second)])
        for side, other in ((row.first, row.second), (row.second, row.first)):
            messages.notify(
                call,
                [agent.id for agent in team.at(side)],
                f"Your {f'{row.kind} ' * (row.kind != 'text')}conflict with {team.name(other)} is gone.",
            )
        coordinator.stand_down(call, row)


def _view(team: _Team, row: Row) -> Conflict:
    names, files = [team.name(row.first), team.name(row.second)], json.loads(row.files)
    if row.second != BASE and names[0] > names[1]:
        names, files = (
            names[::-1],
            [
                file
                | {
                    "lines": [both[::-1] for both in file["lines"]],
                    "excerpts": [both[::-1] for both in file["excerpts"]],
                }
                for file in files
            ],
        )
    return Conflict(
        agents=names,
        kind=row.kind,
        output=row.output,
        paths=[file["path"] for file in files],
        files=files,
        with_base=row.second == BASE,
        muted=not json.loads(row.told),
        fixer=team.name(row.fixer) if row.fixer else None,
        since=iso(row.created_at),
    )
