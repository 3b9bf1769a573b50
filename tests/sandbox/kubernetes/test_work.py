"""Tasks, checks and backlog runs on the real cluster, through the commands. The machine has no bubblewrap."""

import os
import signal
import socket
from contextlib import closing

import pytest

from tests.support import jsonl, record, tasks, toolchains, until
from tests.support.macos import Mac
from tests.support.model import Model, Script, say, shell
from tests.support.registries import SAMPLES, Registry
from tests.support.rigs import CLIS
from tests.support.rigs.rig import KEY_ENDING
from tests.support.runs import EPIC, child

pytestmark = pytest.mark.cluster

PATIENCE_SECONDS = 120


@pytest.fixture
def laptop(namespace, own_machine):
    own_machine.configure(namespace.settings())
    return own_machine


@pytest.fixture
def mac(namespace, tmp_path):
    with Mac(tmp_path) as made:
        made.configure(namespace.settings())
        yield made


def pods_are_gone(namespace):
    return until(lambda: not namespace.pods(), 60)


def test_a_macs_task_is_set_up_repaired_and_checked_in_pods_and_lands(mac, namespace):
    settings = """
        copy = [".env"]
        setup = "mkdir installed && echo $OF_IMAGE > installed/by"
        check = "grep -q yes installed/by && grep -q KEY .env && { ! test -e work.txt || grep -q mended work.txt; }"
    """
    alice, bob = mac.team(files={"beespace.toml": settings, ".gitignore": "installed\n.env\n"})
    alice.write(".env", "KEY=1\n")
    bob.write("work.txt", "from bob\n")
    first = f"cat .env installed/by > work.txt; {tasks.UNTIL_MAIL.format('onward')}"
    task = tasks.start(alice, f'if [ -z "$BEESPACE_REPAIR" ]; then {first}; else echo mended >> work.txt; fi', "--land")

    # The save is heard of while the command runs, with no `conflicts` to ask for it.
    until(lambda: any(event["kind"] == "conflict_found" for event in alice.json("activity")), PATIENCE_SECONDS)
    (conflict,) = bob.json("conflicts")["conflicts"]
    assert task["branch"] in str(conflict)
    assert "+KEY=1" in alice.run("task", "diff", task["id"]).stdout
    alice.run("mail", "send", task["branch"], "onward")

    until(lambda: "work.txt" in alice.git("ls-tree", "main"), PATIENCE_SECONDS)
    assert alice.git("show", "main:work.txt").split() == ["KEY=1", "yes", "mended"]
    assert alice.git("ls-tree", "--name-only", "main").split() == [".gitignore", "beespace.toml", "src", "work.txt"]
    pods_are_gone(namespace)
    until(lambda: not (mac.home / "pods" / task["id"]).exists(), 60)


def test_only_setup_reaches_the_registry_and_the_check_still_knows_its_address(laptop):
    laptop.install("uv", folder=toolchains.path_with("uv"))
    with closing(Registry()) as registry:
        for name, text in registry.user_files().items():
            laptop.at(laptop.folder).write(name, text)
        fetch = f"/opt/beespace/bin/python fetch.py {registry.url}/simple/first/"
        files = {
            **SAMPLES["uv"].files(["first"], 1),
            "uv.lock": "version = 1\n",
            ".gitignore": ".env\n",
            "fetch.py": "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])",
            "beespace.toml": f"""
                copy = [".env"]
                setup = "! test -e .env && {fetch}"
                check = "grep KEY .env && ! {fetch} && grep {registry.host} ~/.config/uv/uv.toml"
            """,
        }
        alice, bob = laptop.team(files=files)
        alice.write(".env", "KEY=1\n")
        bob.shell("echo work > work.txt; git add work.txt; git commit -qm Work")
        assert "The check passed" in bob.json("land")["reason"]


def test_a_killed_worker_runs_no_turn_twice_and_its_pod_ends(laptop, namespace):
    [alice] = laptop.team(1)
    task = tasks.start(alice, "echo turn >> turns.txt; git add .; [ $(wc -l < turns.txt) = 2 ] || sleep 600")
    until((laptop.home / "pods" / task["id"] / "work/turns.txt").exists, PATIENCE_SECONDS)
    os.kill(laptop.hub()["pid"], signal.SIGKILL)
    until(lambda: [pod["status"]["phase"] for pod in namespace.pods()] == ["Succeeded"], 60)

    tasks.reaches(alice, task, "paused")
    assert tasks.file_of(alice, task, "turns.txt") == "turn"
    alice.run("task", "resume", task["id"], "--wait")
    assert tasks.file_of(alice, task, "turns.txt") == "turn\nturn"


def test_a_worker_that_is_stopped_leaves_nothing_in_the_cluster(laptop, namespace):
    laptop.configure(namespace.settings(kubernetes_cpus=5000, kubernetes_request_percent=100))
    [alice] = laptop.team(1)
    tasks.says(alice, tasks.start(alice, ":"), "It waits for its pod.")
    alice.run("hub", "stop")
    until(lambda: not namespace.kubectl("get", "pods,jobs", "-o", "name"), 30)


def test_a_task_that_is_paused_says_what_could_not_leave_its_pod(laptop):
    [alice] = laptop.team(1)
    task = tasks.start(alice, "echo kept > kept; (umask 777; echo lost > locked); echo written; sleep 600")
    until(lambda: "written" in tasks.log(alice, task), PATIENCE_SECONDS)
    alice.run("task", "pause", task["id"])
    assert "All is saved but 'locked'." in tasks.reaches(alice, task, "paused")["reason"]
    assert tasks.file_of(alice, task, "kept") == "kept"


def test_a_task_that_gets_no_pod_says_why_and_uses_up_nothing(laptop, namespace):
    namespace.kubectl("create", "quota", "none", "--hard", "pods=0")
    until(lambda: "0/0" in namespace.kubectl("get", "quota"))
    laptop.configure(namespace.settings(kubernetes_start_seconds=2))
    [alice] = laptop.team(1, files={".beads/issues.jsonl": jsonl(record(EPIC, issue_type="epic"), child("e-1"))})
    run = alice.json("backlog", "run", EPIC, "--command", "echo done > done.txt", "--wait", expect=1)
    (stuck,) = run["stuck"]
    assert "quota is used up: none" in stuck["reason"]
    (issue,) = (issue for issue in run["issues"] if issue["id"] == "e-1")
    task = alice.json("task", "show", issue["task"])
    assert (task["state"], task["failed_repairs"], run["counted_turns"]) == ("paused", 0, 0)

    # A task that waits can be stopped.
    laptop.configure(namespace.settings())
    waiting = tasks.start(alice, ":")
    tasks.says(alice, waiting, "It waits for its pod. The namespace's quota")
    alice.run("task", "cancel", waiting["id"])
    tasks.reaches(alice, waiting, "cancelled")


def test_doctor_checks_access_permissions_and_the_image(laptop, namespace):
    [alice] = laptop.team(1)
    assert "works, and has claude" in alice.run("doctor").stdout
    pods_are_gone(namespace)
    faults = {
        "can't run Beespace": {"kubernetes_image": "localhost/bare:test"},
        "Context 'other' not found": {"kubernetes_context": "other"},
        "a cluster needs kubernetes_image": {"kubernetes_image": ""},
        "you may not create pods, list pods": {"kubernetes_namespace": "default"},
    }
    for words, changes in faults.items():
        laptop.configure(namespace.settings(**changes))
        assert words in alice.run("doctor", expect=1).stdout


def test_claude_code_lands_an_epic_though_one_of_its_pods_is_deleted(laptop, namespace):
    issues = jsonl(record(EPIC, issue_type="epic"), child("e-first"), child("e-second", "e-first"))
    [alice] = laptop.team(1, files={".beads/issues.jsonl": issues, "beespace.toml": 'check = "! grep -l half *.txt"'})
    has_lost_its_pod = []
    unanswered = say("This is never heard", when=lambda: has_lost_its_pod)
    finishing = shell("sed -i s/half/whole/ first.txt")
    steps = [shell("echo half > first.txt"), unanswered, finishing, say("Done")]
    steps += [shell("cp first.txt second.txt; env | grep ANTHROPIC_API_KEY"), last := say("Done")]
    key = f"sk-real-{KEY_ENDING}"
    model = Model(socket.create_server(("127.0.0.1", 0)))
    model.scripts[key] = script = Script(steps, "claude")
    try:
        alice.at(**CLIS["claude"].environment(model.url, key)).run("backlog", "run", EPIC, "--agent", "claude")
        until(lambda: unanswered.request and list(laptop.home.glob("pods/*/work/first.txt")), PATIENCE_SECONDS)
        namespace.kubectl("delete", "pods", "--all")
        has_lost_its_pod.append(True)
        run = until(lambda: (now := alice.json("backlog", "status"))["state"] != "running" and now, PATIENCE_SECONDS)
    finally:
        model.close()

    assert (run["state"], model.errors) == ("done", [])
    assert alice.git("show", "main:first.txt", "main:second.txt").split() == ["whole", "whole"]
    assert len(script.requests) == len(steps)
    assert "+half" in finishing.request.text
    assert "ANTHROPIC_API_KEY=the-gateway" in last.request.news
    (issue,) = (issue for issue in run["issues"] if issue["id"] == "e-first")
    task = alice.json("task", "show", issue["task"])
    assert (task["turn"], task["failed_repairs"]) == (2, 0)
    assert "Its pod was deleted." in tasks.log(alice, task)
    pods_are_gone(namespace)
