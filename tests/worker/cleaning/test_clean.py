"""`clean` removes what is on the base, and says why all else stays."""

import json
import subprocess
import sys

import psutil
import pytest

from beespace.worker.cleaning.worktrees import find_occupants
from tests.support import kinds, shop, tasks

pytestmark = pytest.mark.slow

# The command, which runs a shell line just before it first calls the named function.
INTERRUPTED = """
import importlib, subprocess, sys
module, name = sys.argv.pop(1).rsplit(".", 1)
module, line = importlib.import_module(module), sys.argv.pop(1)
function = getattr(module, name)
def interrupted(*arguments, **options):
    setattr(module, name, function)
    subprocess.run(line, shell=True, check=True)
    return function(*arguments, **options)
setattr(module, name, interrupted)
import runpy; runpy.run_module("beespace", run_name="__main__")
"""


@pytest.fixture
def alice(machine):
    files = {".gitignore": ".env\nnode_modules/\nout/\n", "beespace.toml": 'copy = [".env"]\n'}
    alice = machine.allow_pods().team(1, files=files)[0]
    alice.write(".env", "KEY=shared\n")
    return alice


def squash(alice, branch):
    alice.shell(f"git merge -q --squash {branch}; git commit -qm Squash")


def squashed(alice, alias, *options):
    place = alice.add_worktree("--alias", alias, *options)
    squash(alice, shop.commit(place, {alias: f"the work of {alias}\n"}))
    return place


def outcome(report):
    """By kind and name, the cause of each thing that stays, and None for each that goes."""
    return {f"{thing['kind']} {thing['name']}": thing.get("cause") for thing in report["removed"] + report["kept"]}


def interrupted(alice, function, line, expect=0):
    arguments = ["-c", INTERRUPTED, f"beespace.{function}", line, "clean", "--json"]
    return alice.run(*arguments, program=sys.executable, expect=expect).stdout


def test_worktrees_and_branches(alice):
    alice.git("branch", "mine")
    alice.git("branch", "task-abcdef")
    done = squashed(alice, "done", "--branch", "feature/done")
    done.write("node_modules/x/index.js", "cached\n")
    alice.git("config", "branch.feature/done.description", "Done")
    squashed(alice, "guest", "--branch", "mine")
    squashed(alice, "dirty").write("draft", "unsaved\n")
    squashed(alice, "secret").write(".env", "KEY=its own\n")
    squashed(alice, "stashed").shell("echo more >> stashed; git stash -q")
    squashed(alice, "hidden").shell("git update-index --assume-unchanged hidden; echo more >> hidden")
    squashed(alice, "dropped").shell("echo more >> dropped; git commit -qam More; git reset -q --hard HEAD~")
    squashed(alice, "locked").git("worktree", "lock", ".")
    busy = squashed(alice, "busy")
    for alias in ("left", "taken", "reused"):
        squashed(alice, alias)
        alice.run("remove-worktree", alias)
    alice.shell("git worktree add -q ../by-hand taken; git branch -qD reused; git branch reused")
    fresh = alice.add_worktree("--alias", "fresh")
    squashed(alice, "undone")
    alice.git("revert", "--no-edit", "HEAD")
    fresh.git("merge", "main")

    expected = {
        "worktree done": None,
        "worktree guest": None,
        "branch feature/done": None,
        "branch left": None,
        "worktree dirty": "uncommitted",
        "worktree secret": "ignored_files",
        "worktree stashed": "stash",
        "worktree hidden": "unsaved",
        "worktree dropped": "not_on_base",
        "worktree locked": "locked",
        "worktree busy": "process",
        "worktree fresh": "no_work",
        "worktree undone": "not_on_base",
        "branch mine": "not_ours",
        "branch taken": "checked_out",
    }
    refs = set(alice.git("for-each-ref", "--format=%(refname)").split())
    assert alice.at(AI_AGENT="1").error("clean")["code"] == "needs_person"
    with subprocess.Popen(["cat"], cwd=busy.path, stdin=subprocess.PIPE):
        assert outcome(alice.json("clean", "--dry-run")) == expected
        assert done.path.exists()
        assert outcome(alice.json("clean")) == expected
    gone = refs - set(alice.git("for-each-ref", "--format=%(refname)").split())
    assert gone == {"refs/heads/feature/done", "refs/heads/left"}
    assert not done.path.exists()
    assert "feature/done" not in alice.git("config", "--list") + alice.git("worktree", "list")
    assert {"done", "guest"}.isdisjoint(member["alias"] for member in alice.json("who"))
    alice.run("restore", "done", "--to", done.path)
    assert (done.path / "done").exists()

    removed = busy.json("clean", "--discard-ignored")["removed"]
    assert [(thing["kind"], thing["name"]) for thing in removed] == [("worktree", "secret"), ("branch", "secret")]


def test_tasks(alice):
    commands = {
        None: "echo 1 > one; git add one; git commit -qm One; echo 2 > two",
        "not_on_base": "echo 3 > three; git stash -qu; echo 4 > four",
        "ignored_files": "echo 5 > five; mkdir out; echo result > out/data",
        "no_work": "true",
    }
    by_cause = {cause: tasks.run(alice, command) for cause, command in commands.items()}
    edited = tasks.run(alice, "echo 6 > six", "--no-pod")
    for task in (*list(by_cause.values())[:3], edited):
        squash(alice, task["branch"])
    (alice.machine.home / "tasks" / edited["id"] / "work/by-hand").write_text("unpublished\n")

    done = by_cause[None]
    expected = {f"task {task['id']}": cause for cause, task in by_cause.items()}
    expected |= {f"task {edited['id']}": "not_on_base", f"branch {done['branch']}": None}
    refs = alice.git("for-each-ref")
    assert outcome(alice.json("clean", "--dry-run")) == expected
    assert alice.git("for-each-ref") == refs
    interrupted(alice, "worker.tasks.clones.remove", "kill -9 $PPID", expect=-9)
    assert outcome(alice.json("clean")) == expected
    assert not list(alice.machine.home.glob(f"*/{done['id']}*"))
    assert not alice.git("branch", "--list", done["branch"])
    assert len(alice.json("task", "list")) == 4


@pytest.mark.parametrize(
    ("function", "file"),
    [("saving.save_before_deleting", "late"), ("removing.delete", "late"), ("removing.delete", ".env")],
)
def test_a_file_that_is_written_after_the_look_is_not_lost(alice, function, file):
    bob = squashed(alice, "bob")
    report = json.loads(interrupted(alice, f"worker.snapshots.{function}", f"echo late > {bob.path}/{file}"))
    assert outcome(report)["worktree bob"] == "changed"
    assert (report["removed"], (bob.path / file).read_text()) == ([], "late\n")
    assert bob.json("init")["alias"] == "bob"


def test_a_removal_that_was_killed_is_finished_but_a_branch_that_moved_stays(alice):
    bob = squashed(alice, "bob")
    interrupted(alice, "client.enrolment.forget", "kill -9 $PPID", expect=-9)
    move = "git branch -f bob $(git commit-tree -p bob -m Late bob^{tree})"
    error = json.loads(interrupted(alice, "worker.cleaning.branches.delete", move, expect=1))["error"]
    assert (error["code"], outcome(error)) == ("incomplete", {"worktree bob": None, "branch bob": "error"})
    assert (bob.path.exists(), alice.git("log", "-1", "--format=%s", "bob", "--")) == (False, "Late")


def test_an_ignored_file_in_a_submodule_counts(machine):
    alice = kinds.build(machine, kinds.KINDS["submodules"])
    alice.run("init", "--project", alice.path.parent.name)
    bob = squashed(alice, "bob")
    bob.write("vendor/library/inner/.git/info/exclude", ".env\n")
    secret = bob.write("vendor/library/inner/.env", "KEY=its own\n")
    assert outcome(alice.json("clean")) == {"worktree bob": "ignored_files"}
    secret.unlink()
    assert outcome(alice.json("clean")) == {"worktree bob": None, "branch bob": None}


def test_a_process_that_ends_while_it_is_looked_at_occupies_nothing(tmp_path, monkeypatch):
    listing = psutil.process_iter

    def ending_it_once_listed(attributes):
        for process in listing(attributes):
            if process.pid == brief.pid:
                brief.communicate()
            yield process

    with subprocess.Popen(["cat"], cwd=tmp_path, stdin=subprocess.PIPE) as brief:
        assert tmp_path.resolve() in find_occupants()
        monkeypatch.setattr(psutil, "process_iter", ending_it_once_listed)
        assert tmp_path.resolve() not in find_occupants()
