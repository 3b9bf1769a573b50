"""A newcomer's first work on a Mac. Linux stands in for one, as `tests/support/macos.py` describes."""

import os
import pty

import pytest

from tests.support import edge, ids, jsonl, record, tasks, until
from tests.support.macos import Mac

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("mac")]

CHECK = "cat e-a.done"
CHECKER = "cat *.toy >/dev/null; echo ran >>$HOME/checker-ran"
WITH_CHECK = f"setup = 'echo yes >ready'\ncheck = '{CHECK}'\n"
WITH_CHECKER = f"[checkers.toy]\nfiles = ['*.toy']\ncommand = '{CHECKER}'\n"
ISSUES = jsonl(record("e-a"), record("e-b", dependencies=[edge("e-a")]))


@pytest.fixture(scope="module")
def shared_mac(tmp_path_factory):
    with Mac(tmp_path_factory.mktemp("mac")) as made:
        yield made


@pytest.fixture
def mac(shared_mac):
    shared_mac.configure("")
    with shared_mac.lent():
        yield shared_mac


def answering(place, answer, *arguments):
    """Run at a terminal, as a person who types this answer. Returns the exit code, and what was shown."""
    keyboard, terminal = pty.openpty()
    process = place.start(*arguments, stdin=terminal, stderr=terminal)
    os.write(keyboard, f"{answer}\n".encode())
    os.set_blocking(keyboard, False)
    shown = bytearray()

    def has_ended():
        code = process.poll()
        while piece := screen.read():
            shown.extend(piece)
        return code is not None

    with process, open(keyboard, "rb", buffering=0) as screen, open(terminal, "rb"):
        until(has_ended, 120)
    return process.returncode, shown.decode()


def test_the_first_backlog_run_names_all_that_has_no_sandbox_and_the_one_step_after_which_it_lands(mac):
    files = {"beespace.toml": WITH_CHECK, ".gitignore": "ready\n", ".beads/issues.jsonl": ISSUES}
    (alice,) = mac.team(1, files=files | {"go.mod": "module shop\n"})
    start = ("backlog", "run", "--command", "cat ready >$BEESPACE_ISSUE.done", "--wait")
    refusal = alice.error(*start)
    assert (refusal["code"], refusal["message"].splitlines()) == (
        "no_pods",
        [
            "A task can't have a pod here: pods need Linux, and this is macOS. Without pods, all of this runs as you:",
            "  Nothing sandboxes the command. It can change any file that you can.",
            "  Nothing sandboxes these commands, which run whatever code the agents write:",
            "    setup = echo yes >ready",
            f"    check = {CHECK}",
            "    checkers.go = go vet",
            "A Kubernetes cluster can give this machine real pods instead: see docs/kubernetes.md.",
            "To accept that from now on, run this again with: --no-pod --remember --approve-commands",
        ],
    )

    done = alice.run(*start, *refusal["message"].rpartition(": ")[2].split())
    assert "nothing sandboxes the command" in done.stderr
    assert "nothing sandboxes the check" in done.stderr
    assert [alice.git("show", f"main:{name}.done") for name in ("e-a", "e-b")] == ["yes", "yes"]
    assert "Traceback" not in (mac.home / "hub.log").read_text()


def test_at_a_terminal_the_step_is_one_answer_and_the_checkers_then_judge_a_landing(mac):
    (alice,) = mac.team(1, files={"beespace.toml": WITH_CHECKER, "a.toy": "a\n"})
    # The base moves meanwhile, so there is a merge to judge.
    move_base = f"cd {alice.path} && echo c >c.toy && git add c.toy && git commit -qm Other"
    start = ("task", "run", "Do it", "--command", f"echo b >b.toy; {move_base}", "--land", "--wait")
    code, shown = answering(alice, "n", *start)
    assert (code, f"checkers.toy = {CHECKER}" in shown) == (130, True)
    assert (ids(alice.json("task", "list")), (mac.home / "config.toml").read_text()) == ([], "")

    code, shown = answering(alice, "y", *start)
    assert (code, "nothing sandboxes checkers.toy" in shown) == (0, True)
    assert alice.git("show", "main:b.toy") == "b"
    assert (mac.folder / "checker-ran").exists()
    assert (mac.home / "config.toml").read_text() == "pods = false\n"


def test_in_the_next_repository_nothing_is_spent_on_work_whose_check_may_not_run(mac):
    mac.configure("pods = false")
    (alice,) = mac.team(1, files={"beespace.toml": "check = 'cat done'"})
    refusal = alice.error("task", "run", "Do it", "--command", "echo yes >done", "--land")
    assert (refusal["code"], "beespace approve" in refusal["message"]) == ("unapproved", True)
    assert alice.json("task", "list") == []
    tasks.run(alice, "echo yes >done", "--land", "--approve-commands")
    assert alice.git("show", "main:done") == "yes"


def test_a_checker_that_may_not_run_is_named_at_the_start(mac):
    mac.configure("pods = false")
    (alice,) = mac.team(1, files={"go.mod": "module shop\n"})
    planned = alice.run("backlog", "run", "--dry-run", "--command", "true")
    assert "checkers.go needs `beespace approve`. Until then, work lands without it." in planned.stderr
