"""The background process's memory while 1,500 worktrees come and go: `python -m benchmarks.churn`."""

import tempfile
from pathlib import Path

import psutil

from benchmarks.landing import show
from tests.support import hand_made
from tests.support.machines import Machine

AT_ONCE = 10
MEASURED_AFTER = (100, 500, 1000, 1500)


def main():
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder, "machine")) as machine:
        alice, bob = machine.team()
        bob.write("src/app.py", "from bob\n")
        daemon = psutil.Process(machine.hub()["pid"])
        for gone in range(AT_ONCE, MEASURED_AFTER[-1] + 1, AT_ONCE):
            hand_made.come_and_go(alice, [f"brief-{gone}-{number}" for number in range(AT_ONCE)])
            if gone in MEASURED_AFTER:
                show(f"After {gone:,} worktrees", f"{daemon.memory_info().rss / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
