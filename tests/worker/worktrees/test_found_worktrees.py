"""Worktrees that Beespace did not make: they take part as they come, and retire as they go."""

import json
import os
import shutil
import time
import tomllib

import psutil
import pytest

from beespace.client import discovery, worktrees
from tests.support import hand_made, jsonl, only_on_linux, record, until
from tests.support.hand_made import add, aliases, found, record_of
from tests.support.shop import commit, notices
from tests.vendors.test_hook import context, fire


def conflicts(place):
    verdicts = place.json("conflicts")
    assert verdicts["unknown"] == []
    return [(item["agents"], item["paths"]) for item in verdicts["conflicts"]]


def files_in(place):
    return sorted(str(file.relative_to(place.path)) for file in place.path.rglob("*") if file.is_file())


def last_used(place, days_ago, files=()):
    git_dir = worktrees.at(place.path).git_dir
    moment = time.time() - days_ago * 86400
    for file in (git_dir / "index", git_dir / "HEAD", *files):
        os.utime(file, (moment, moment))


def test_one_conflicts_unasked_and_retires_with_its_work_kept(machine):
    alice, bob = machine.team(files={".beads/issues.jsonl": jsonl(record("t-1"))})
    bob.write("src/app.py", "from bob\n")
    plain = add(alice, "../plain", "-b", "fix/Café-menu")
    plain.write("src/app.py", "by hand\n")
    assert "fix-cafe-menu" in until(lambda: notices(bob))[0]
    assert conflicts(alice) == [(["bob", "fix-cafe-menu"], ["src/app.py"])]
    assert plain.git("status", "--porcelain", "--ignored") == "M src/app.py"

    plain.run("issue", "update", "t-1", "--claim")
    plain.run("reserve", "docs/**")
    alice.git("worktree", "remove", "--force", "../plain")
    until(lambda: aliases(alice) == ["alice", "bob"])
    assert (conflicts(alice), alice.json("status")["unsaved"]) == ([], [])
    bob.run("issue", "update", "t-1", "--claim")
    bob.run("reserve", "docs/**")
    alice.run("restore", "fix-cafe-menu", "--to", "../again")
    assert (alice.path.parent / "again/src/app.py").read_text() == "by hand\n"


@pytest.mark.slow
def test_each_kind_has_a_name_of_its_own(machine):
    alice = machine.repository()
    add(alice, "../earlier")
    assert "1 other worktree taking part: earlier." in alice.run("init", "--project", "kinds").stdout
    alice.git("switch", "-qc", "elsewhere")
    alice.git("worktree", "add", "-q", "../main", "main")
    add(alice, "../loose", "--detach")
    add(alice, "../held", "--lock")
    add(alice, "../namesake", "-b", "Alice")
    add(alice, "../everyone", "-b", "all")
    add(alice, "../empty", "--no-checkout")
    inner = add(alice, "trees/inner")
    inner.write("src/app.py", "within\n")
    assert conflicts(alice) == []
    assert aliases(alice) == ["alice", "alice-2", "all-2", "earlier", "held", "inner", "kinds-main", "loose"]
    assert [alice.json("snapshots", alias)[0]["files"] for alias in ("alice", "inner")] == [0, 1]
    assert "not checked this worktree out" in alice.at("../empty").error("whoami")["message"]


@pytest.mark.slow
def test_a_move_keeps_the_agent_and_a_new_worktree_at_an_old_path_does_not(machine):
    (alice,) = machine.team(1)
    first = add(alice, "../first").json("whoami")
    alice.git("worktree", "move", "../first", "../moved")
    moved = machine.at(alice.path.with_name("moved"))
    assert found(moved) == "first"
    moved.write("draft", "saved after the move")
    until(lambda: [snapshot for snapshot in alice.json("snapshots", "first") if snapshot["files"]])
    assert moved.json("whoami")["workspace_id"] == first["workspace_id"]

    alice.git("worktree", "remove", "--force", "../moved")
    assert add(alice, "../moved", "-b", "second").json("whoami")["alias"] == "second"
    assert aliases(alice) == ["alice", "second"]


@pytest.mark.slow
def test_one_that_was_deleted_retires_and_one_on_an_absent_drive_stays(machine):
    (alice,) = machine.team(1)
    pruned, away = add(alice, "../pruned"), add(alice, "../drive/away", "--lock")
    for place in (pruned, away):
        place.write("draft", "unsaved")
    conflicts(alice)
    hidden = away.path.parent.rename(machine.folder / f"unplugged-{alice.path.parent.name}")
    shutil.rmtree(pruned.path)
    alice.git("worktree", "prune")
    until(lambda: aliases(alice) == ["alice", "away"])
    assert [alice.json("snapshots", alias)[0]["files"] for alias in ("pruned", "away")] == [1, 1]
    hidden.rename(away.path.parent)
    away.write("more", "after its return")
    assert (conflicts(alice), alice.json("snapshots", "away")[0]["files"]) == ([], 2)


@pytest.mark.slow
def test_a_person_can_retire_one_for_good_or_make_it_an_ordinary_workspace(machine):
    (alice,) = machine.team(1)
    unwanted, wanted = add(alice, "../unwanted"), add(alice, "../wanted")
    conflicts(alice)
    alice.run("retire", "unwanted")
    assert (conflicts(alice), unwanted.error("whoami")["code"]) == ([], "no_workspace")
    assert "left out, as retired" in alice.run("doctor", expect=None).stdout

    assert wanted.add_worktree().path == alice.path.with_name("shop-bob")
    agent_id = record_of(wanted)["id"]
    assert wanted.json("init", "--alias", "wendy")["workspace_id"] == agent_id
    assert not record_of(wanted)["is_found"]
    assert (unwanted.json("init")["alias"], aliases(alice)) == ("charlie", ["alice", "bob", "charlie", "wendy"])


@pytest.mark.slow
def test_one_that_nobody_has_used_for_weeks_waits_until_it_is_used(machine):
    alice = machine.repository()
    old = add(alice, "../old")
    last_used(old, days_ago=30)
    assert "left out until used again" in alice.run("init", "--project", "disused").stdout
    assert (conflicts(alice), aliases(alice)) == ([], ["alice"])
    commit(old, {"new.txt": "in use again"})
    assert found(old) == "old"


@pytest.mark.slow
def test_those_that_hold_no_work_on_the_base_are_left_out(machine):
    alice = machine.repository()
    add(alice, ".git/beads-worktrees/beads-sync")
    pages = add(alice, "../pages", "--detach")
    pages.git("checkout", "-q", "--orphan", "gh-pages")
    commit(pages, {"index.html": "Hello"})
    told = alice.run("init", "--project", "aside").stdout
    assert "inside git's own folder: beads-sync" in told
    assert "unrelated to the base branch: pages" in told
    assert (conflicts(alice), aliases(alice)) == ([], ["alice"])
    assert pages.json("whoami")["alias"] == "gh-pages"


@pytest.mark.slow
def test_an_old_one_is_not_shown_as_active_and_retires_once_it_would_not_be_found(own_machine):
    alice = own_machine.repository()
    places = {name: add(alice, f"../{name}") for name in ("new", "recent", "edited", "dropped", "asked", "pages")}
    drafts = {name: places[name].write("draft", "the same") for name in ("edited", "dropped", "asked")}
    for name in ("recent", "pages"):
        last_used(places[name], days_ago=2)
    for name in drafts:
        last_used(places[name], days_ago=30)
    alice.run("init")
    conflicts(alice)
    places["asked"].run("whoami")
    active = [member["alias"] for member in alice.json("who") if member["state"] != "offline"]
    assert (active, len(aliases(alice))) == (["alice", "asked", "new"], 7)

    alice.run("hub", "stop")  # It looks for them when it starts, and then every ten minutes.
    for name in ("dropped", "asked"):
        last_used(places[name], days_ago=30, files=[drafts[name]])
    places["pages"].git("checkout", "-q", "--orphan", "gh-pages")
    until(lambda: aliases(alice) == ["alice", "asked", "edited", "new", "recent"])
    assert (conflicts(alice), len(aliases(alice))) == ([], 5)
    assert (drafts["dropped"].read_text(), alice.json("snapshots", "dropped")[0]["files"]) == ("the same", 1)
    assert places["dropped"].json("whoami")["alias"] == "dropped"


@pytest.mark.slow
def test_one_that_is_removed_keeps_its_issue_until_its_pull_request_is_merged(machine, github):
    alice = machine.repository(files={"beespace.toml": 'landing = "pull_request"'}).at(**github.environment)
    alice.git("remote", "add", "origin", github.push_url())
    alice.git("push", "-qu", "origin", "main")
    alice.run("init", "--project", github.name)
    issue = alice.json("issue", "create", "Add tax")["id"]
    tax = add(alice, "../tax").at(**github.environment)
    tax.run("issue", "update", issue, "--claim")
    commit(tax, {"tax.txt": "due"})
    tax.run("land", expect=None)
    [pull] = until(github.pull_requests, 120)
    until(lambda: alice.json("landings", "list")[0]["state"] == "proposed")

    alice.git("worktree", "remove", "../tax")
    alice.run("conflicts")  # It has the background process look at once.
    assert (aliases(alice), alice.json("status")["unsaved"]) == (["alice", "tax"], [])
    assert alice.json("issue", "show", issue)[0]["status"] == "in_progress"
    github.merge(pull.number, "squash")
    until(lambda: aliases(alice) == ["alice"], 120)
    assert alice.json("issue", "show", issue)[0]["status"] == "closed"


def test_the_setting_leaves_some_out_and_the_clis_are_set_up_in_the_others(own_machine):
    own_machine.configure('skip_worktrees = ["review/*"]')
    for cli in ("claude", "codex", "gemini"):
        (own_machine.bin / cli).symlink_to(shutil.which("true"))
    (alice,) = own_machine.team(1, files={".gemini/settings.json": "{}\n"})
    outside = own_machine.folder / "outside"
    outside.mkdir()
    linking = add(alice, "../linking", "--no-checkout")
    (linking.path / ".claude").symlink_to(outside)
    linking.git("reset", "-q", "--hard")
    skipped, plain = add(alice, "../skipped", "-b", "review/7"), add(alice, "../plain")
    tracked = files_in(skipped)

    settings = plain.path / ".codex/config.toml"
    until(settings.exists)
    conflicts(alice)
    assert (aliases(alice), files_in(skipped), list(outside.iterdir())) == (["alice", "linking", "plain"], tracked, [])
    assert "skip_worktrees" in skipped.error("whoami")["message"]
    assert (plain.git("status", "--porcelain"), (plain.path / ".gemini/settings.json").read_text()) == ("", "{}\n")
    for name in (".claude/settings.local.json", ".mcp.json"):
        assert json.loads((plain.path / name).read_text()) == json.loads((alice.path / name).read_text())
    port = tomllib.loads(settings.read_text())["shell_environment_policy"]["set"]["BEESPACE_PORT"]
    assert port in plain.run("whoami").stdout
    assert port not in alice.run("whoami").stdout

    own_machine.configure(f'skip_worktrees = ["{linking.path}"]')
    until(lambda: aliases(alice) == ["alice", "plain", "review-7"])
    alice.git("worktree", "move", "../plain", "../moved")
    moved = own_machine.at(plain.path.with_name("moved"))
    found(moved)
    alice.run("uninstall")
    assert (files_in(moved), files_in(skipped)) == (tracked, tracked)
    assert list(alice.path.glob(".git/**/beespace.json")) == []
    assert moved.error("whoami")["code"] == "no_workspace"


@pytest.mark.parametrize(
    ("pattern", "is_skipped"),
    [
        *((pattern, True) for pattern in ("*", "tree", "fix/*", "{top}", "{top}/trees/", "*/trees/*", "~/trees")),
        *((pattern, False) for pattern in ("tre", "fix", "{top}/tree", "")),
    ],
)
def test_a_pattern_names_a_folder_or_a_branch(tmp_path, monkeypatch, pattern, is_skipped):
    top = tmp_path.resolve()
    monkeypatch.setenv("HOME", str(top))
    (top / "HEAD").write_text("ref: refs/heads/fix/tax\n")
    worktree = worktrees.Worktree(top / "trees/tree", top)
    assert discovery.is_skipped(worktree, [pattern.format(top=top)]) == is_skipped


@pytest.mark.slow
def test_the_first_hook_in_a_worktree_starts_it_off_and_a_subagent_answers_to_its_parent(machine):
    alice, bob = machine.team()
    assert "you are quick (developer)" in context(fire(add(alice, "../quick"), "SessionStart"))

    alice.run("reserve", "src/app.py")
    bob.run("reserve", "own.txt")
    inner = add(bob, ".claude/worktrees/agent-a1").at(CLAUDE_PROJECT_DIR=str(bob.path))

    def edit(name):
        return fire(inner, "PreToolUse", agent_id="a1", tool_name="Write", tool_input={"file_path": name})

    assert "alice" in edit(str(inner.path / "src/app.py"))["hookSpecificOutput"]["permissionDecisionReason"]
    assert edit(str(inner.path / "own.txt")) is None
    inner.write("own.txt", "its parent reserved this")
    inner.write("src/app.py", "all the same")
    conflicts(alice)
    (to_alice,) = notices(alice)
    assert ("bob" in to_alice, [text for text in notices(bob) if "own.txt" in text]) == (True, [])


def own_memory(process):
    """What is resident, less the pages of programs and libraries."""
    sizes = process.memory_info()
    return sizes.rss - sizes.shared


@only_on_linux("It counts inotify's watches.")
def test_fifty_short_lived_ones_leave_nothing_behind(own_machine):
    alice, bob = own_machine.team()
    bob.write("src/app.py", "from bob\n")
    process = psutil.Process(own_machine.hub()["pid"])

    hand_made.come_and_go(alice, [f"first-{number}" for number in range(10)])
    watches, threads = hand_made.count_watches(process.pid), process.num_threads()
    memory, files = own_memory(process), hand_made.small_files(own_machine)
    for batch in range(4):
        hand_made.come_and_go(alice, [f"brief-{batch}-{number}" for number in range(10)])

    until(lambda: hand_made.count_watches(process.pid) <= watches < 30)
    until(lambda: process.num_threads() <= threads + 4)  # The hub's pool of readers grows to a fixed size.
    # What is last known of the repo and of the two who stay is first written after a while.
    stayers = [record_of(alice)["repo_id"], record_of(alice)["id"], record_of(bob)["id"]]
    files |= {own_machine.home / f"known/{name}.json" for name in stayers}
    until(lambda: hand_made.small_files(own_machine) <= files)
    assert own_memory(process) - memory < 4_000_000  # About half of that is the filling of caches.
    assert (alice.json("mail", "list"), bob.json("mail", "list"), alice.json("status")["unsaved"]) == ([], [], [])
    assert "Traceback" not in (own_machine.home / "hub.log").read_text()
