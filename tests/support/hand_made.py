"""Worktrees that plain git makes, and what they cost the background process."""

import json
from pathlib import Path

from tests.support import until


def add(place, folder, *options):
    """`git worktree add`, with the folder given from this place."""
    place.git("worktree", "add", "-q", *options, folder)
    return place.machine.at((place.path / folder).resolve())


def record_of(place):
    """The stored record of the place's agent, if it has one. Looking runs no command, which would itself enrol it."""
    for file in place.machine.home.glob("agents/*.json"):
        try:
            record = json.loads(file.read_text())
        except FileNotFoundError:  # It has just retired.
            continue
        if record["path"] == str(place.path):
            return record
    return None


def found(place):
    """Wait until the background process has given the place an agent, and return its alias."""
    return until(lambda: record_of(place))["alias"]


def aliases(place):
    return sorted(member["alias"] for member in place.json("who"))


def come_and_go(alice, names):
    """Each takes part and has work of its own. One also conflicts with bob's, who has changed `src/app.py`."""

    def count_conflicts():
        verdicts = alice.json("conflicts")
        assert verdicts["unknown"] == []
        return len(verdicts["conflicts"])

    places = [add(alice, f"../{name}") for name in names]
    for place in places:
        place.write(f"{place.path.name}/notes.txt", "draft")
    places[0].write("src/app.py", "by hand\n")
    assert (count_conflicts(), len(aliases(alice))) == (1, 2 + len(names))
    for place in places:
        alice.git("worktree", "remove", "--force", str(place.path))
    assert (count_conflicts(), aliases(alice)) == (0, ["alice", "bob"])


def count_watches(pid):
    """Of inotify, so on Linux only."""
    count = 0
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            count += file.read_text().count("inotify wd:")
        except OSError:  # It was closed meanwhile.
            continue
    return count


def small_files(machine):
    """What the home keeps for each agent, apart from snapshots."""
    folders = ("agents", "known", "fired", "ledger", "locks", "offline", "beads")
    return {file for folder in folders for file in (machine.home / folder).glob("*")}
