"""A small stand-in for the versions of bd that are not installed. The words in `.beads/quirks` pick their habits."""

import json
import os
import sys
import time
from pathlib import Path

folder = Path(os.environ["BD_FAKE_FOLDER"])
quirks = (folder / "quirks").read_text().split()
store = folder / "beads.db"
issues = {issue["id"]: issue for issue in json.loads(store.read_text())}
command, *rest = [word for word in sys.argv[1:] if word not in ("--json", "--")]
actor = os.environ.get("BEADS_ACTOR", "nobody")
named = [issues[word] for word in rest if word in issues]


def answer(value):
    print(json.dumps({"schema_version": 1, "data": value} if "envelope" in quirks else value))


def change(issue, **fields):
    issue.update(fields)
    draft = store.with_name(f"draft-{os.getpid()}")
    draft.write_text(json.dumps(list(issues.values())))
    draft.replace(store)


def hang():
    with (folder / "hung").open("a") as log:
        print(os.getpid(), file=log)
    time.sleep(600)


if "hangs" in quirks or f"hangs-in-{command}" in quirks:
    hang()
if command == "show":
    if len(named) < len(rest):
        sys.exit("Error: no issue found")
    answer(named)
elif command == "list":
    answer([issue for issue in issues.values() if "in_progress" not in rest or issue["status"] == "in_progress"])
elif command == "export" and "no-export" not in quirks:
    if rest:
        sys.exit("Error: unknown flag: --all")
    print("Upgrade available!" if "noisy" in quirks else "\n".join(map(json.dumps, issues.values())))
elif command == "update":
    for issue in named:
        if "--claim" in rest and issue.get("assignee"):
            print("Error: already claimed", file=sys.stderr)  # And exits with 0, as 0.49 does.
        else:
            change(
                issue,
                status="in_progress",
                assignee=rest[rest.index("--assignee") + 1] if "--assignee" in rest else actor,
            )
    if "hangs-after-update" in quirks:
        hang()
elif command == "close":
    for issue in named:
        change(issue, status="closed")
elif command == "ready" and "--claim" in rest:
    change(next(issue for issue in issues.values() if issue["status"] == "open"), status="in_progress", assignee=actor)
elif command == "sync" and "has-sync" in quirks:
    print("synced by bd")
elif command == "echo":
    print("terminal" if sys.stdout.isatty() else "pipe", actor, flush=True)
    print(sys.stdin.readline(), end="", file=sys.stderr) if rest else None
    sys.exit(14)
else:
    sys.exit(f'Error: unknown command "{command}"')
