"""conflicts, diff and coordinator."""

from collections.abc import Iterator

import click

from beespace.cli import kit, people
from beespace.cli.session import Session
from beespace.client import layout, rendering, workspace
from beespace.conflicts import branches
from beespace.errors import NotFound, Refused
from beespace.snapshots import taking
from beespace.snapshots.store import Store, fields


@kit.command()
def conflicts(session: Session) -> None:
    """Show where this repo's workspaces would conflict if they were committed and merged now."""
    session.agent = session.resident
    found = session.call("conflict.wait", **session.call("conflict.check"))
    session.show(found, lambda: rendering.conflicts(found), "No conflict.", quoting="conflicts")


@kit.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
def diff(session: Session, first: str, second: str) -> None:
    """Compare two agents' work, or task branches, as it is now: the lines that differ, and the files both changed."""
    store = Store(session.resident.repo_id)
    a, b = _commit(session, store, first), _commit(session, store, second)

    def counts(*ends: str) -> list[list[str]]:
        listed = store.git("diff-tree", "-r", "-z", "--numstat", "--no-renames", *ends)
        return [line.split("\t", 2) for line in fields(listed)]

    with store.in_use():
        common = store.run("merge-base", a, b).stdout.decode().strip() or store.empty_tree()
        both = sorted({path for *_, path in counts(common, a)} & {path for *_, path in counts(common, b)})
        numstat = [
            {
                "path": path,
                "added": None if added == "-" else int(added),
                "deleted": None if added == "-" else int(deleted),
            }
            for added, deleted, path in counts(a, b)
        ]

    def lines() -> Iterator[str]:
        yield from layout.table(
            ("binary" if f["added"] is None else f"+{f['added']} -{f['deleted']}", f["path"]) for f in numstat
        )
        yield "Both changed:" if both else "No file was changed by both."
        yield from layout.table(([path] for path in both), "  ")

    session.show({"agents": [first, second], "numstat": numstat, "overlap": both}, lines)


@kit.command()
@click.argument("state", type=click.Choice(["on", "off"]))
@people.project_option
def coordinator(session: Session, state: str, project: str | None) -> None:
    """Add or remove the Workspace Coordinator, which says who fixes a conflict and follows up. Only a person can."""
    switched = people.as_person(session, project, "switch the coordinator").call("coordinator.switch", on=state == "on")
    session.show(switched, f"The Workspace Coordinator is {state}.")


def _commit(session: Session, store: Store, name: str) -> str:
    own = session.resident
    try:
        agent = workspace.keeper(workspace.named(name, own.project_id))
    except NotFound:
        store.create(like=own.root)
        with store.in_use():
            if found := branches.find(store, own.root, name):
                return found
        raise
    if agent.repo_id != own.repo_id:
        raise Refused(f"{agent.alias} works in another repo. Run this there, with two agents of that repo.")
    return taking.take(store, agent).commit
