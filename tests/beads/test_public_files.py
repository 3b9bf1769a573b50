"""Real projects' issue files. They are kept outside this repository, so these skip where they are absent."""

import json
from datetime import datetime

import pytest

from tests.support import BEADS_DATA, ids

FILE = ".beads/issues.jsonl"
pytestmark = pytest.mark.skipif(not BEADS_DATA.is_dir(), reason="the public beads files are not beside this checkout")


def newest(text):
    records = [json.loads(line) for line in text.split("\n") if line.startswith("{")]
    return {item["id"]: item for item in sorted(records, key=lambda item: datetime.fromisoformat(item["updated_at"]))}


@pytest.mark.parametrize("expected", sorted(BEADS_DATA.glob("*.ready.txt")), ids=lambda file: file.name)
def test_ready_is_what_bd_said(project, alice, expected):
    project.load(*expected.with_name(expected.name.replace("ready.txt", "jsonl")).read_text().strip().split("\n"))
    assert ids(alice("issue.ready", limit=0)) == expected.read_text().split()


@pytest.mark.parametrize("file", sorted(BEADS_DATA.glob("*.jsonl")), ids=lambda file: file.name)
def test_load_then_sync_loses_no_field(machine, file):
    expected = newest(file.read_text())
    (alice,) = machine.team(1, files={FILE: file.read_bytes()})
    live = {issue_id for issue_id, item in expected.items() if item["status"] != "tombstone"}
    assert set(ids(alice.json("issue", "list", "--all", "--include-infra", "-n", "0"))) == live
    (alice.path / FILE).unlink()  # So that every line comes from the hub.
    alice.run("issue", "sync")
    written = newest((alice.path / FILE).read_text())
    assert written == {
        key: expected[key] for key in live if not expected[key].get("wisp", expected[key].get("ephemeral"))
    }
