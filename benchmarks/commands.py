"""What a whole process costs, and the idle background process: `python -m benchmarks.commands`.

It installs the project as a user would: an editable install adds to every start of Python, `python -c pass` included.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.conflicts import idle
from tests.support import ROOT, machines, real_bd
from tests.support.machines import Machine

ROUNDS = 60


def main():
    with tempfile.TemporaryDirectory() as folder, real_bd.dolt_stand_in() as port:
        programs = machines.SCRIPTS = Path(folder, "venv/bin")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
        install = [sys.executable, "-m", "pip", "--python", programs / "python", "install", "-q"]
        subprocess.run([*install, "-c", ROOT / "constraints.txt", ROOT], check=True, stderr=subprocess.DEVNULL)
        with Machine(Path(folder, "machine")) as machine:
            alice, *_ = machine.team(3)
            for label, figure in idle(machine):
                print(f"Three workspaces. {label}: {figure} (target 1%, 120 MB)")
            real_bd.install(machine, port)
            real_bd.start_database(tracked := machine.repository())
            tracked.run("init")
            issue = json.loads(real_bd.plain(tracked, "create", "Work", "--json").stdout)["id"]
            event = {"hook_event_name": "PostToolUse", "session_id": "s", "cwd": str(alice.path), "tool_name": "Bash"}
            lines = {
                "python": (alice, [programs / "python", "-c", "pass"]),
                "hook": (alice, [programs / "beespace", "hook", "claude"]),
                "mail": (alice, [programs / "beespace", "mail", "list"]),
                "bd": (tracked, [machine.bin / "bd", "show", issue]),
                "bdh": (tracked, [programs / "bdh", "show", issue]),
            }
            assert alice.run("hook", "claude", stdin=json.dumps(event).encode()).stdout  # The brief, this once.
            times = {name: [] for name in lines}
            for _ in range(ROUNDS):
                for name, (place, line) in lines.items():
                    started = time.perf_counter()
                    options = {"cwd": place.path, "env": place.environment, "capture_output": True, "check": True}
                    done = subprocess.run(line, input=json.dumps(event).encode(), **options)
                    times[name].append(time.perf_counter() - started)
                    assert name != "hook" or not done.stdout
    ms = {name: 1000 * statistics.median(own) for name, own in times.items()}
    print(f"Whole processes, the median of {ROUNDS}. `python -c pass` takes {ms['python']:.1f} ms")
    for label, figure, target in (
        ("A hook with no news", ms["hook"], 4.5),
        ("beespace mail list", ms["mail"], 8),
        (f"bdh show, over bd show's {ms['bd']:.0f} ms", ms["bdh"] - ms["bd"], 8),
    ):
        print(f"  {label:<36}{figure:5.1f} ms, {figure / ms['python']:.1f} times that (target {target})")


if __name__ == "__main__":
    main()
