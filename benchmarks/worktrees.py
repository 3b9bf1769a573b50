"""Worktrees that plain git makes and removes: `python -m benchmarks.worktrees [REPOSITORY]`.

With a repository's path, a scratch clone of it takes the place of the generated one.
"""

import os
import queue
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from beespace.client import credentials
from tests.support import hand_made, until
from tests.support.machines import Machine
from tests.support.repos import numbered

FILES = [f"pkg{n // 100}/mod{n // 10 % 10}/file{n}.txt" for n in range(2500)]
WARM_UP = 5
WORKTREES = 50
DISPUTED = "disputed.txt"


def main():
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder, "machine")) as machine:
        os.environ["BEESPACE_HOME"] = str(machine.home)
        alice, bob = arrange(machine, sys.argv[1:])
        print(f"{WORKTREES} worktrees of {len(alice.git('ls-files').splitlines()):,} files, one after another")
        for label, figure in measure(alice, bob):
            print(f"  {label:<62}{figure}", flush=True)


def arrange(machine, repositories):
    if repositories:
        alice = machine.project_folder()
        alice.git("clone", "-q", str(Path(repositories[0]).resolve()), ".")
    else:
        alice = machine.repository(files={name: numbered(name, 60) for name in FILES})
    for cli in ("claude", "gemini"):  # They are never run. Being on PATH has them set up.
        (machine.bin / cli).symlink_to(machine.bin / "cat")
    alice.run("init")
    bob = alice.add_worktree()
    bob.write(DISPUTED, "from bob\n")
    until(lambda: not alice.json("conflicts")["unknown"], 300)
    return alice, bob


class Events:
    def __init__(self, place):
        self._heard = queue.SimpleQueue()
        hub = credentials.as_machine(hand_made.record_of(place)["project_id"], place.machine.hub()["url"])
        threading.Thread(target=self._listen, args=(hub,), daemon=True).start()
        self.next("connected")

    def _listen(self, hub):
        for event in hub.events(on_connect=lambda: self._heard.put(("connected", 0))):
            self._heard.put((event["kind"], time.perf_counter()))

    def next(self, kind):
        """When the next event of this kind came."""
        while (heard := self._heard.get(timeout=120))[0] != kind:
            pass
        return heard[1]


def life(alice, events, name, *, is_occupied):
    """The seconds from a worktree's making to its agent and to its notice, and from its removal to its retirement."""
    place = hand_made.add(alice, f"../{name}")
    added_at = time.perf_counter()
    place.write(DISPUTED, f"from {name}\n")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=place.path if is_occupied else "/"):
        joined_at = events.next("agent_joined")
        told_at = events.next("conflict_found")
    alice.git("worktree", "remove", "--force", str(place.path))
    removed_at = time.perf_counter()
    return joined_at - added_at, told_at - added_at, events.next("agent_retired") - removed_at


def holdings(alice, process):
    until(lambda: hand_made.aliases(alice) == ["alice", "bob"])
    alice.json("conflicts")
    time.sleep(3)
    return {
        "Memory, MB": round(process.memory_info().rss / 1e6),
        "Watches": hand_made.count_watches(process.pid) if sys.platform == "linux" else "not counted",
        "Threads": process.num_threads(),
        "Open files": process.num_fds(),
        "Small files in the home": len(hand_made.small_files(alice.machine)),
    }


def measure(alice, bob):
    process = psutil.Process(alice.machine.hub()["pid"])
    events = Events(alice)
    for number in range(WARM_UP):
        life(alice, events, f"first-{number}", is_occupied=True)
    before = holdings(alice, process)
    lives = {True: [], False: []}
    for number in range(WORKTREES):
        is_occupied = number % 5 > 0
        lives[is_occupied].append(life(alice, events, f"brief-{number}", is_occupied=is_occupied))
    after = holdings(alice, process)

    for is_occupied, where in ((True, "with a process in it"), (False, "with none")):
        joined, told, _ = zip(*lives[is_occupied], strict=True)
        yield f"From `git worktree add` to its agent, {where}", spread(joined)
        yield "  and to the notice of its conflict", spread(told)
    yield "From `git worktree remove` to its retirement", spread([gone for *_, gone in lives[True] + lives[False]])
    for label, figure in before.items():
        yield f"{label}: before and after", f"{figure}, {after[label]}"
    yield "Others left in `who`", len(hand_made.aliases(alice)) - 2
    yield "Notices left unread", len(alice.json("mail", "list")) + len(bob.json("mail", "list"))


def spread(seconds):
    return f"p50 {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s, of {len(seconds)}"


if __name__ == "__main__":
    main()
