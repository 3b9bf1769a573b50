import json
import os
import signal
import socket
import stat
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from beespace import home
from tests.support import until

pytestmark = pytest.mark.from_scratch


def has_ended(machine):
    with (machine.home / "locks/hub").open("rb") as lock:
        return home.try_lock(lock)


def test_start_status_stop(own_machine):
    place = own_machine.at(own_machine.folder)
    assert [place.json("hub", "status")[name] for name in ("running", "url", "pid")] == [False, None, None]
    started = place.json("hub", "start")
    assert started["running"]
    assert place.json("hub", "start") == place.json("hub", "status") == started
    assert place.json("hub", "stop")["running"] is False
    assert has_ended(own_machine)
    assert place.json("hub", "start")["url"] == started["url"]


@pytest.mark.slow
@pytest.mark.alone
def test_twenty_commands_at_once_start_one_process_that_holds_none_of_their_pipes(own_machine):
    processes = [own_machine.at(own_machine.folder).start("hub", "start", "--json") for _ in range(20)]
    assert len({json.loads(process.communicate()[0])["pid"] for process in processes}) == 1
    assert (own_machine.home / "hub.log").read_text().count("Serving") == 1


def test_its_environment_is_clean_and_its_files_are_private(own_machine):
    place = own_machine.repository(files={".beads/issues.jsonl": '{"id":"a","title":"a"}'})
    place.at(ANTHROPIC_API_KEY="dummy-key", PYTHONWARNINGS="error").run("init")
    assert "dummy-key" not in psutil.Process(own_machine.hub()["pid"]).environ().values()
    modes = {own_machine.home: own_machine.home.stat().st_mode}
    for folder, folders, files in os.walk(own_machine.home):
        for entry in (Path(folder, name) for name in folders + files):
            with suppress(FileNotFoundError):  # The worker's drafts come and go.
                modes[entry] = entry.stat().st_mode
    assert {"hub.db-wal", "person.json", "hub.log"} <= {entry.name for entry in modes}
    assert [entry for entry, mode in modes.items() if stat.S_IMODE(mode) & 0o077] == []


def test_a_token_never_goes_to_whoever_took_a_dead_hubs_port(own_machine):
    (alice,) = own_machine.team(1)
    hub = own_machine.hub()
    os.kill(hub["pid"], signal.SIGKILL)
    until(lambda: has_ended(own_machine))
    with socket.create_server(("127.0.0.1", int(hub["url"].rpartition(":")[2]))) as squatter:
        assert alice.json("whoami")["alias"] == "alice"
        squatter.setblocking(False)
        with pytest.raises(BlockingIOError):
            squatter.accept()


def test_an_older_process_is_replaced_and_a_newer_one_is_not(own_machine):
    def pretend(build):
        record = own_machine.home / "hub.json"
        record.write_text(json.dumps(json.loads(record.read_text()) | {"build": build}))

    place = own_machine.at(own_machine.folder)
    first = place.json("hub", "start")["pid"]
    pretend([99, 0, 0, 0])
    assert place.json("hub", "start")["pid"] == first
    pretend([0, 0, 1, 0])
    assert place.json("hub", "start")["pid"] != first


def test_a_chat_wait_survives_a_crash_of_the_hub(own_machine):
    alice, bob = own_machine.team()
    asking = alice.start("chat", "send-and-wait", "bob", "?")
    until(lambda: bob.json("chat", "pending"))
    os.kill(own_machine.hub()["pid"], signal.SIGKILL)
    bob.run("chat", "send-and-leave", "alice", "still here")
    assert "still here" in asking.communicate()[0]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("port = ", "not TOML"),
        ("prot = 1", "no setting"),
        ("port = 99999", "Cannot listen"),
        ('database = "x"', "postgresql://"),
    ],
)
def test_a_failed_start_says_why(own_machine, config, words):
    own_machine.configure(config)
    assert words in own_machine.repository().error("init")["message"]


def test_a_lost_database_with_no_backup_is_mended_by_init(own_machine):
    own_machine.configure("keep_backups = 0")
    (alice,) = own_machine.team(1)
    before = alice.json("init", "--alias", "lead", "--role", "reviewer")
    alice.run("hub", "stop")
    (own_machine.home / "hub.db").unlink()
    assert alice.error("who")["code"] == "unauthorized"
    after = alice.json("init")
    assert [after[name] for name in ("alias", "role", "project")] == ["lead", "reviewer", before["project"]]


def test_it_ends_when_its_home_is_removed(own_machine):
    own_machine.at(own_machine.folder).run("hub", "start")
    with (own_machine.home / "locks/hub").open("rb") as lock:
        # In one step, as a deletion file by file fails if the process writes one meanwhile.
        own_machine.home.rename(own_machine.folder / "trash")
        until(lambda: home.try_lock(lock))
