"""What the tests stand on: real hubs, real processes and scratch repositories."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BEADS_DATA = ROOT.parent / "shared" / "data" / "beads"
# For the name of a file: a byte that is no UTF-8, where the file system takes one. That of macOS does not.
ODD_BYTE = os.fsdecode(b"\xff") if sys.platform == "linux" else "\u00ff"


def lacking(component, advice):
    """Skip for want of a real component. In CI, that is a failure."""
    if os.environ.get("BEESPACE_TEST_STRICT"):
        pytest.fail(f"{component} is missing: {advice}")
    pytest.skip(f"{component} is missing: {advice}")


def only_on_linux(reason):
    """A mark for a test that can't run on macOS, whatever is installed there."""
    return pytest.mark.skipif(sys.platform != "linux", reason=f"It needs Linux. {reason}")


def bubblewrap():
    """The path of the program that makes pods, and the sandboxes in which the tests run real agent CLIs and forges."""
    if sys.platform != "linux":
        pytest.skip("It needs Linux. No other system has bubblewrap.")
    return shutil.which("bwrap") or lacking("bwrap", "run .ci/install-agent-clis")


def until(condition, seconds=30):
    """A condition is asked less often if it is costly or long in coming. It would take a core from what it awaits."""
    started_at = time.monotonic()
    while True:
        asked_at = time.monotonic()
        if result := condition():
            return result
        now = time.monotonic()
        assert now < started_at + seconds, "the condition never came true"
        time.sleep(min(0.02 + 2 * (now - asked_at) + (now - started_at) / 10, 0.4))


def record(issue_id, **fields):
    times = {"created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00Z"}
    return {"id": issue_id, "title": issue_id, "status": "open", "priority": 2, "issue_type": "task", **times, **fields}


def edge(target, kind="blocks", **fields):
    return {"depends_on_id": target, "type": kind, **fields}


def jsonl(*records):
    return "".join(json.dumps(item) + "\n" for item in records)


def ids(items):
    return [item["id"] for item in items]
