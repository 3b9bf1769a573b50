"""Large checkouts and large files: `python -m benchmarks.large [unchanged|untracked|task] [REPOSITORY]`.

With a repository's path, a scratch clone of it takes the place of the generated one.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.landing import show
from benchmarks.worktrees import Events
from tests.support import until
from tests.support.machines import Machine
from tests.support.repos import numbered

WORKSPACES = 8
MANY_FILES = 30_000
FEW_FILES = 2500
ROUNDS = 15
TASK_ROUNDS = 3
LARGE_FILES = 10
LARGE_FILE_BYTES = 100_000_000
QUIET_SECONDS = 3


def unchanged(repository):
    """`conflicts` and `git status` take turns. Each workspace has uncommitted work, and two of them conflict."""
    with _scratch_machine() as machine:
        team = _team(machine, WORKSPACES, repository, MANY_FILES)
        tracked = team[0].git("ls-files", "-z").split("\0")[:-1]
        for number, place in enumerate(team):
            place.write(tracked[-1 - number], f"edited by {place.path.name}\n")
            place.write(f"new-{max(number, 1)}.txt", place.path.name)
        time.sleep(1)  # git compares the content of files that are as new as its index, until it writes that again.
        for place in team:
            place.git("status")
        until(lambda: not team[0].json("conflicts")["unknown"], 600)
        daemon = _settled_daemon(machine)

        def ask():
            answer = team[0].json("conflicts")
            assert (len(answer["conflicts"]), answer["unknown"]) == (1, [])

        def stat_every_file():
            command = [machine.bin / "git", "diff-files"]
            options = {"env": machine.environment, "stdout": subprocess.DEVNULL}
            for process in [subprocess.Popen(command, cwd=place.path, **options) for place in team]:
                assert process.wait() == 0

        works = (ask, stat_every_file, lambda: team[1].git("status"))
        asking, floor, status = zip(*([_cost(daemon, work) for work in works] for _ in range(ROUNDS)), strict=True)
    print(f"{WORKSPACES} unchanged workspaces of {len(tracked):,} files, against one `git status`")
    _compare("`conflicts` (target: 4)", asking, status)
    _compare("`git diff-files` in each", floor, status)


def untracked(repository):
    """The same edits are made in two projects by turns. In one, large files lie beside them."""
    with _scratch_machine() as machine:
        plain = _Editor(*_team(machine, 2, repository, FEW_FILES))
        laden = _Editor(*_team(machine, 2, repository, FEW_FILES))
        for number in range(LARGE_FILES):
            laden.place.write(f"data/{number}.bin", os.urandom(LARGE_FILE_BYTES))
        until(lambda: not laden.place.json("conflicts")["unknown"], 600)
        for editor in (plain, laden):
            editor.edit()
        daemon = _settled_daemon(machine)
        rounds = ([_cost(daemon, editor.edit, with_aftermath=True) for editor in (laden, plain)] for _ in range(ROUNDS))
        beside, without = zip(*rounds, strict=True)
    gigabytes = LARGE_FILES * LARGE_FILE_BYTES / 1e9
    print(f"An edit beside {gigabytes:g} GB of untracked files, against the same edit without them")
    _compare("To its notice (target: 1.3)", beside, without)


def task(repository):
    """A task whose command does nothing, and `git worktree add`, take turns."""
    with _scratch_machine() as machine:
        [person] = _team(machine.allow_pods(), 1, repository, MANY_FILES)
        until(lambda: not person.json("conflicts")["unknown"], 600)
        daemon = _settled_daemon(machine)
        # Beespace would take a worktree of its own clone for a workspace.
        person.git("clone", "-q", "--bare", ".", "../plain.git")
        plain = person.at("../plain.git")

        def run_and_remove(option):
            person.run("task", "remove", person.json("task", "run", "Do it", "--command", ":", "--wait", option)["id"])

        run_and_remove("--no-pod")  # A repository's first task also copies its history.
        works = (
            lambda: run_and_remove("--no-pod"),
            lambda: run_and_remove("--pod"),
            lambda: plain.git("worktree", "add", "-q", "--detach", "../worktree"),
            lambda: plain.git("worktree", "remove", "../worktree"),
        )
        rounds = ([_cost(daemon, work) for work in works] for _ in range(TASK_ROUNDS))
        without_pod, in_pod, adding, removing = zip(*rounds, strict=True)
        file_count = person.git("ls-files", "-z").count("\0")
    print(f"An empty task on {file_count:,} files, started, run and removed, against one `git worktree add`")
    _compare("With no pod (target: 3)", without_pod, adding)
    _compare("In a pod", in_pod, adding)
    _compare("`git worktree remove`", removing, adding)


class _Editor:
    """Each edit makes a conflict with another workspace or ends it, by turns."""

    def __init__(self, place, rival):
        self.place = place
        self._edits = 0
        for each in (place, rival):
            each.write("disputed.txt", "agreed\n")
        place.json("conflicts")
        self._events = Events(place)

    def edit(self):
        self._edits += 1
        is_disputed = self._edits % 2
        self.place.write("disputed.txt", f"edit {self._edits}\n" if is_disputed else "agreed\n")
        self._events.next("conflict_found" if is_disputed else "conflict_resolved")


@contextmanager
def _scratch_machine():
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder, "machine")) as machine:
        os.environ["BEESPACE_HOME"] = str(machine.home)
        yield machine


def _team(machine, size, repository, file_count):
    if not repository:
        names = (f"pkg{n // 400}/mod{n // 20 % 20}/file{n}.txt" for n in range(file_count))
        return machine.team(size, files={name: numbered(name, 20) for name in names})
    first = machine.project_folder()
    first.git("clone", "-q", str(Path(repository).resolve()), ".")
    first.git("remote", "remove", "origin")
    first.run("init", "--project", f"p{first.path.parent.name}")
    return [first, *(first.add_worktree() for _ in range(size - 1))]


def _cost(daemon, work, *, with_aftermath=False):
    """The seconds that pass, and those of the processor: in the commands, the background process and its children."""

    def processor_seconds():
        return sum(daemon.cpu_times()[:4]) + sum(os.times()[2:4])

    used_before = processor_seconds()
    started = time.perf_counter()
    work()
    seconds = time.perf_counter() - started
    if with_aftermath:
        _wait_until_quiet(daemon)
    return seconds, processor_seconds() - used_before


def _settled_daemon(machine):
    """The first hourly backup would otherwise be counted as the work of some round."""
    daemon = psutil.Process(machine.hub()["pid"])
    until(lambda: any(machine.home.glob("backups-of-*/*.jsonl.gz")), 300)
    _wait_until_quiet(daemon)
    return daemon


def _wait_until_quiet(daemon):
    """Until it has run no program for longer than the pause before a store's upkeep."""
    used = None
    while used != sum(daemon.cpu_times()[2:4]) or daemon.children():
        used = sum(daemon.cpu_times()[2:4])
        time.sleep(QUIET_SECONDS)


def _compare(label, costs, yardsticks):
    """The processor's time is counted in hundredths of a second, so its mean is the better figure."""
    for column, name, middle in ((0, label, statistics.median), (1, "  of the processor", statistics.mean)):
        ours, theirs = (middle(cost[column] for cost in side) for side in (costs, yardsticks))
        show(name, f"{1000 * ours:.0f} ms, {1000 * theirs:.0f} ms, {ours / theirs:.2f} times")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (unchanged, untracked, task)}
    paths = [argument for argument in sys.argv[1:] if argument not in parts]
    for name in [argument for argument in sys.argv[1:] if argument in parts] or parts:
        parts[name](paths[0] if paths else None)
