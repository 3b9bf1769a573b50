"""The running product: a person hears when saving stops, and a removal can always be finished."""

import json
import os
import subprocess

import pytest

from beespace.client.connection import Connection
from beespace.protocol.views import AttentionList
from tests.support import lacking, only_on_linux, tasks, until
from tests.support.machines import Machine

pytestmark = pytest.mark.slow


def saving_fault(place):
    """The one fault that `doctor` finds with snapshots."""
    checks = place.json("doctor", expect=1)["checks"]
    (fault,) = (check for check in checks if (check["link"], check["state"]) == ("snapshots", "fail"))
    return fault


def with_desktop(machine):
    shown = machine.folder / "shown"
    machine.at(machine.bin).write("notify-send", f'#!/bin/sh\necho "$3: $4" >> {shown}\n').chmod(0o755)
    return lambda: shown.read_text().splitlines() if shown.exists() else []


def needs(place):
    token = (place.machine.home / "person.json").read_text().split('"')[3]
    hub = Connection(token, url=place.machine.hub()["url"], project_id=place.json("whoami")["project_id"])
    return hub.call(AttentionList())


def test_a_person_hears_once_that_saving_has_stopped_and_it_resumes_by_itself(own_machine):
    shown = with_desktop(own_machine)
    alice, bob = own_machine.team()
    tries = own_machine.folder / "tries"
    bob.git("config", "filter.broken.clean", f"echo >> {tries}; false")
    bob.git("config", "filter.broken.required", "true")
    bob.write(".gitattributes", "work filter=broken")
    bob.write("work", "x")
    (unsaved,) = until(lambda: alice.json("status")["unsaved"], 60)
    assert (unsaved["alias"], "broken" in unsaved["reason"]) == ("bob", True)
    assert "Not being saved:" in alice.run("status").stdout
    assert needs(alice)["unsaved"] == [unsaved]
    assert "bob" in saving_fault(alice)["detail"]
    for number in range(30):
        bob.write("other", str(number))
        alice.run("whoami")
    assert len(tries.read_text()) < 10
    bob.git("config", "filter.broken.clean", "cat")
    until(lambda: not alice.json("status")["unsaved"], 90)
    assert [line.partition(" in ")[0] for line in shown()] == ["The work of bob"]


def test_so_they_do_when_a_worktree_was_renamed_without_git(own_machine):
    alice, bob = own_machine.team()
    bob.path.rename(bob.path.with_name("moved"))
    (unsaved,) = until(lambda: alice.json("status")["unsaved"], 60)
    assert "beespace init" in unsaved["reason"]
    assert "bob" in saving_fault(alice)["detail"]
    assert alice.error("remove-worktree", "bob")["code"] == "moved"
    alice.at("../moved").run("init")
    until(lambda: not alice.json("status")["unsaved"], 60)


def test_and_when_it_was_moved_with_mv_once_a_command_has_run_there(own_machine):
    alice, bob = own_machine.team()
    moved = alice.at(bob.path.rename(own_machine.folder / "elsewhere"))
    assert moved.error("whoami")["code"] == "no_workspace"
    assert str(moved.path) in saving_fault(alice)["fix"]
    assert moved.json("init")["alias"] == "bob"
    assert str(moved.path) in alice.git("worktree", "list")


def test_and_once_when_the_background_process_cannot_start(own_machine):
    shown = with_desktop(own_machine)
    (alice,) = own_machine.team(1)
    alice.run("hub", "stop")
    own_machine.configure("port = ")
    for _ in range(2):
        assert alice.error("hub", "start")["code"] == "cannot_start"
        until(shown)
    own_machine.configure("")
    alice.run("hub", "start")  # This waits until the last attempt has ended.
    assert len(shown()) == 1


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "machine/state"
    folder.mkdir(parents=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=40m,mode=700", "tmpfs", folder], capture_output=True
    ).returncode:
        lacking("A small disk", "mounting one needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_so_they_do_when_the_disk_is_full(small_disk):
    with Machine(small_disk.parent) as machine:
        shown = with_desktop(machine)
        (alice,) = machine.team(1)
        until((small_disk / "spare-room").exists)
        filler = small_disk / "filler"
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(40 << 20))
        alice.write("work", os.urandom(6_000_000))
        until(shown, 60)
        assert "No space left" in until(lambda: alice.json("status", expect=None).get("unsaved"), 60)[0]["reason"]
        assert "alice" in saving_fault(alice)["detail"]
        filler.unlink()
        assert "Most room goes to work (6 MB)" in alice.run("doctor").stdout


def test_the_worker_keeps_a_store_within_its_budget(own_machine):
    own_machine.configure("snapshot_megabytes = 3")
    (alice,) = own_machine.team(1)
    for _ in range(6):
        alice.write("dev.sqlite", os.urandom(2_000_000))
        alice.json("conflicts")
    until(lambda: sum("dev.sqlite" in each["omitted"] for each in alice.json("snapshots")) >= 4, 60)


def test_a_removal_spares_ignored_files_that_exist_nowhere_else(own_machine):
    alice, bob = own_machine.team(files={".gitignore": ".env\n*.o\ndist\n*.csv\n", "package.json": "{}"})
    for name in ("main.o", "dist/app.js", "results.csv", ".env"):
        bob.write(name, "made")
    alice.write(".env", "made")
    refusal = alice.error("remove-worktree", "bob")
    assert (refusal["code"], "results.csv" in refusal["message"]) == ("ignored_files", True)
    (bob.path / "results.csv").unlink()
    alice.run("remove-worktree", "bob")
    assert not bob.path.exists()


def test_what_everyday_work_leaves_does_not_stop_a_removal(own_machine):
    patterns = ".DS_Store\n.idea\n.vscode/*\n*.log\nlogs\ncoverage.xml\nnode_modules/*\nsettings.local.json\n"
    alice, bob = own_machine.team(files={".gitignore": patterns, ".vscode/keep": "", ".husky/pre-commit": "true"})
    bob.run("setup", "claude")
    for name in (".DS_Store", ".idea/workspace.xml", ".vscode/settings.json", "dev.log", "logs/a.log", "coverage.xml"):
        bob.write(name, "made")
    for name in ("node_modules/a/a.js", ".venv/pyvenv.cfg", ".venv/bin/tool", ".ruff_cache/1/a", ".husky/_/h"):
        bob.write(name, "made")
    for folder in (".venv", ".ruff_cache", ".husky/_", "data"):
        bob.write(f"{folder}/.gitignore", "*\n")
    bob.write("data/results.csv", "made")
    settings = json.loads((bob.path / ".claude/settings.local.json").read_text())
    settings["permissions"]["allow"].append("Bash(npm test:*)")
    bob.write(".claude/settings.local.json", json.dumps(settings | {"env": {"REGION": "north"}}))
    refusal = alice.error("remove-worktree", "bob")
    assert "such as .claude/settings.local.json, data/results.csv." in refusal["message"]
    bob.write(".claude/settings.local.json", json.dumps(settings))
    (bob.path / "data/results.csv").unlink()
    alice.run("remove-worktree", "bob")
    assert not bob.path.exists()


def test_so_does_that_of_a_task_and_it_saves_what_a_pod_has_staged(machine, tmp_path):
    files = {".gitignore": "*.csv\n", "beespace.toml": "setup = 'echo 1 > generated.csv'"}
    (alice,) = machine.allow_pods().team(1, files=files)
    task = tasks.run(alice, "echo 1 > results.csv; echo staged > work; git add work; echo later > work")
    refusal = alice.error("task", "remove", task["id"])
    assert (refusal["code"], "such as results.csv." in refusal["message"]) == ("ignored_files", True)
    alice.run("task", "remove", task["id"], "--discard-ignored")
    staged = next(each for each in alice.json("snapshots", task["branch"]) if each["before_loss"])
    alice.run("restore", task["branch"], "--to", tmp_path / "back", "--snapshot", staged["id"])
    assert (tmp_path / "back/work").read_text() == "staged\n"


@only_on_linux("It mounts a tmpfs.")
def test_a_removal_that_fails_half_way_can_be_run_again(own_machine, tmp_path):
    alice, bob = own_machine.team(files={".gitignore": "stuck/\n"})
    bob.write("work", "precious")
    stuck = bob.write("stuck/mount/file", "").parent
    if subprocess.run(["mount", "-t", "tmpfs", "tmpfs", stuck], capture_output=True).returncode:
        lacking("A folder that can't be deleted", "mounting one needs root")
    try:
        failure = alice.error("remove-worktree", "bob")
    finally:
        subprocess.run(["umount", next(alice.path.parent.glob("*/stuck/mount"))], check=True)
    assert failure["code"] == "half_removed"
    removed = alice.json("remove-worktree", "bob")
    assert [path.name for path in alice.path.parent.iterdir()] == ["shop"]
    assert (len(alice.json("who")), len(alice.git("worktree", "list").splitlines())) == (1, 1)
    alice.run("restore", "bob", "--to", tmp_path / "back", "--snapshot", removed["snapshot"])
    assert (tmp_path / "back/work").read_text() == "precious"


@pytest.mark.parametrize("line", ["remove-worktree bob", "projects delete {project} --confirm"])
def test_so_can_a_command_that_was_cut_off_after_the_hub_had_done_its_part(machine, line):
    alice, bob = machine.team()
    command = line.format_map(bob.json("whoami")).split()
    record = machine.home / f"agents/{bob.json('whoami')['workspace_id']}.json"
    kept = record.read_bytes()
    alice.run(*command)
    record.write_bytes(kept)
    alice.run(*command)
    assert not record.exists()


def test_a_pods_work_is_saved_beside_a_file_that_is_too_large(machine):
    (alice,) = machine.allow_pods().install("truncate").team(1)
    task = tasks.run(alice, "echo precious > work; truncate -s 450M huge")
    assert (task["verdict"], "huge" in task["reason"]) == ("held_back", True)
    assert tasks.file_of(alice, task, "work") == "precious"


def test_a_restore_has_the_git_lfs_files_of_its_own_commits(own_machine, tmp_path):
    (alice,) = own_machine.install("git-lfs").team(1)
    alice.shell("git lfs install --local; git lfs track '*.bin'; git checkout -qb work")
    alice.shell("for version in one two; do echo $version > a.bin; git add .; git commit -qm $version; done")
    alice.write("a.bin", "three\n")
    alice.json("conflicts")
    alice.run("restore", "alice", "--to", tmp_path / "back")
    back = alice.at(tmp_path / "back")
    assert back.shell("git stash -q; cat a.bin; git checkout -q HEAD~; cat a.bin") == "two\none"
