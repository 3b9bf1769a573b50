import json

import pytest

from tests.support import until


def test_a_person_answers_from_anywhere_and_the_waiting_agent_goes_on(own_machine):
    (alice,), _other_project = own_machine.team(1), own_machine.team(1)
    asking = alice.start("escalate", "Drop it?", "It is unused.", "--choice", "yes", "--choice", "no", "--wait")
    person = own_machine.at(own_machine.folder)
    (pending,) = until(lambda: person.json("escalations"))
    assert "Drop it?" in alice.run("status").stdout
    until(lambda: f"waiting for a person ({pending['id']})" in alice.run("who").stdout)
    assert person.at(CODEX_THREAD_ID="1").error("answer", pending["id"], "1")["code"] == "needs_person"
    person.run("answer", pending["id"], "2")
    assert asking.communicate() == (f"[tester answers {pending['id']}]\n> no\n", "")
    assert alice.run("who").stderr == ""


@pytest.fixture
def desktop(own_machine):
    program = own_machine.bin / "notify-send"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >> "$HOME/desktop"\n')
    program.chmod(0o755)
    return own_machine.at(own_machine.folder).write("desktop", "")


def test_a_landing_that_needs_approval_shows_on_the_desktop(own_machine, desktop):
    _, bob = own_machine.team()
    bob.write("new.txt", "work")
    bob.git("add", ".")
    bob.git("commit", "-qm", "Work")
    landing = bob.at(AI_AGENT="1").json("land", expect=1)
    until(lambda: f"May bob land? beespace landings show {landing['id']}" in desktop.read_text())


def test_the_person_is_called_once_and_the_agents_words_stay_text(own_machine, desktop):
    own_machine.configure(
        """notify = '(cat; echo; echo "$BEESPACE_SUBJECT") > "$HOME/draft"; cat "$HOME/draft" >> "$HOME/own"'"""
    )
    (alice,) = own_machine.team(1)
    subject = '$(echo > "$HOME/ran") <b>'
    alice.run("escalate", subject, "details")
    own = own_machine.folder / "own"
    given, variable = until(lambda: own.exists() and own.read_text().splitlines())
    assert json.loads(given)["subject"] == variable == subject
    assert desktop.read_text().endswith("&lt;b&gt;\n")
    alice.run("hub", "stop")
    alice.run("escalate", "second", "details")
    until(lambda: "second" in own.read_text())
    assert len(own.read_text().splitlines()) == 4
    assert not (own_machine.folder / "ran").exists()


@pytest.mark.slow
def test_watch_shows_what_waits_and_what_happens(machine):
    alice, bob = machine.team()
    bob.run("escalate", "Earlier", "x")
    watching = alice.start("watch")
    try:
        assert "Watching" in watching.stderr.readline()
        bob.run("reserve", "a.py")
        bob.run("escalate", "Later\x1b[2J", "x")
        shown = ""
        while "| Later" not in shown:
            shown += watching.stdout.readline()
    finally:
        watching.kill()
        watching.communicate()
    assert all(words in shown for words in ("| Earlier", "bob  reserved a.py", r"Later\u001b"))


@pytest.mark.slow
def test_roles_are_edited_as_markdown(machine):
    alice, bob = machine.team()
    alice.run("roles", "add", "writer", "--file", str(alice.write("../writer.md", "\ufeff# Write\r\nShort words.\r\n")))
    assert "Your role is now writer" in bob.run("init", "--role", "writer").stderr
    editor = alice.write("../editor", 'text=$(sed s/Short/Plain/ "$1"); echo "$text" > "$1"')
    assert "version 3" in alice.at(EDITOR=f"sh {editor}").at_terminal("roles", "edit", "writer")
    shown = bob.run("policy")
    assert shown.stdout.endswith("# Role: writer\n# Write\nPlain words.\n")
    assert "policy has changed" in shown.stderr
    assert bob.at(CLAUDECODE="1").error("policy", "edit", "Anything goes.")["code"] == "needs_person"
    assert {"role": "writer", "agents": ["bob"]}.items() <= alice.json("roles")[-1].items()
    outside = machine.at(machine.folder)
    assert len(outside.json("policy", "history", "--project", alice.json("whoami")["project"])) == 3
    assert alice.json("policy", "edit", expect=2)["error"]["code"] == "usage"


def test_a_persons_mail_is_not_marked_untrusted_and_can_be_answered(machine):
    alice, bob = machine.team()
    alice.run("mail", "send", "bob", "Stop.", "--as-person")
    label, _, way_to_answer = bob.run("who").stderr.splitlines()
    assert label.endswith("from tester; a person's words]")
    bob.run(*way_to_answer.split("`")[1].split()[1:])
    assert [reply["from"] for reply in alice.json("mail", "open", "--as-person")] == ["bob"]


@pytest.mark.slow
def test_deleting_a_project(machine_on_each_database):
    (alice, bob), (other,) = machine_on_each_database.team(), machine_on_each_database.team(1)
    name = alice.json("whoami")["project"]
    for line in ("issue create x -l a", "issue ready --claim", "reserve a", "mail send bob x", "escalate a b"):
        alice.run(*line.split())
    assert "--confirm" in other.error("projects", "delete", name)["message"]
    other.run("projects", "delete", name, "--confirm")
    assert [project["name"] for project in other.json("projects")] == [other.json("whoami")["project"]]
    assert bob.error("whoami")["code"] == "no_workspace"
    assert bob.json("init")["alias"] == "alice"


def test_an_edit_that_is_not_taken_is_kept(own_machine):
    (alice,) = own_machine.team(1)
    edits = {
        "Editing failed": 'echo first >> "$1"; exit 1',
        "not UTF-8": r'printf "second caf\351" >> "$1"',
        "is empty": ': > "$1"',
    }
    for complaint, line in edits.items():
        editor = alice.write("../editor", line)
        assert complaint in alice.at(EDITOR=f"sh {editor}").at_terminal("policy", "edit")
    drafts = {file.read_bytes().splitlines()[-1] for file in own_machine.home.glob("policy-draft-*")}
    assert (drafts, len(alice.json("policy", "history"))) == ({b"first", b"second caf\xe9"}, 1)
