"""Each agent's block of ports."""

import socket
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from beespace import home, platforms
from beespace.client import credentials, ports
from beespace.client.credentials import Agent
from tests.support import tasks

PRINTING = "echo $BEESPACE_ALIAS $BEESPACE_PORT"


@pytest.fixture
def scratch_home(tmp_path, monkeypatch):
    monkeypatch.setenv("BEESPACE_HOME", str(tmp_path / "home"))


def new_agent():
    names = dict.fromkeys(("alias", "token", "path", "main_path", "git_dir", "role", "project", "base"), "x")
    ids = {name: str(uuid.uuid4()) for name in ("id", "project_id", "repo_id")}
    agent = Agent(**ids, **names, is_default=True, beads_dir=None)
    credentials.save(agent)
    return agent


def test_agents_of_any_project_that_ask_at_once_get_blocks_of_their_own(scratch_home, monkeypatch):
    monkeypatch.setattr(ports, "_FIRST_PORTS", range(20_000, 20_500, 10))
    agents = [new_agent() for _ in range(20)]
    with ThreadPoolExecutor(8) as pool:
        first_ports = list(pool.map(ports.of_agent, agents * 2))
    assert first_ports[:20] == first_ports[20:]
    checks = [ports.variables_for_check(agents[0].repo_id, purpose) for purpose in ("check", "checker-go")]
    assert len({*first_ports, *(int(variables["BEESPACE_PORT"]) for variables in checks)}) == 22


def test_an_agent_keeps_its_block_while_its_own_server_runs_and_others_come_and_go(scratch_home):
    alice, bob = new_agent(), new_agent()
    first_port = ports.of_agent(alice)
    ports.of_agent(bob)
    credentials.forget(bob.id)
    with socket.create_server(("127.0.0.1", first_port)):
        ports.of_agent(new_agent())
        assert ports.of_agent(alice) == first_port


def test_a_block_is_free_again_once_its_agent_is_forgotten(scratch_home, monkeypatch):
    alice, bob = new_agent(), new_agent()
    first_port = ports.of_agent(alice)
    monkeypatch.setattr(ports, "_FIRST_PORTS", [first_port])
    assert ports.variables(bob) == {"BEESPACE_ALIAS": "x"}
    credentials.forget(alice.id)
    assert ports.of_agent(bob) == first_port
    assert home.read_json(home.path(ports.FILE_NAME)) == {bob.id: first_port}


def test_ports_that_are_in_use_well_known_or_ephemeral_are_passed_over(scratch_home, monkeypatch):
    low, busy, high = sorted(ports.of_agent(new_agent()) for _ in range(3))
    home.path(ports.FILE_NAME).write_text("damaged")
    monkeypatch.setattr(ports, "_FIRST_PORTS", [low, busy, 27_010, high])
    monkeypatch.setattr(platforms, "ephemeral_ports", lambda: range(high + 9, 61_000))
    with socket.create_server(("127.0.0.1", busy + 7)):
        assert [ports.of_agent(new_agent()) for _ in range(3)] == [low, high, None]


@pytest.mark.slow
def test_setup_checks_and_tasks_are_given_their_ports(machine):
    settings = f"setup = '{PRINTING} > given'\ncheck = 'cat given; {PRINTING}; false'"
    (alice,) = machine.allow_pods().team(1, files={"beespace.toml": settings, ".gitignore": "given\n"})
    alice.run("approve")
    bob = alice.add_worktree()
    port = bob.json("whoami")["port"]
    assert (bob.path / "given").read_text() == f"bob {port}\n"
    bob.run("init", "--alias", "robert")
    assert f"ports {port}-{port + 9}" in bob.run("whoami").stdout

    task = tasks.run(alice, f"{PRINTING} > seen; cat given >> seen; beespace whoami >> seen")
    given, given_to_setup, whoami = tasks.file_of(alice, task, "seen").splitlines()
    alias, port_of_task = given.split()
    assert (given_to_setup, whoami.split()[0], f"ports {port_of_task}-" in whoami) == (given, alias, True)

    bob.shell("echo new > new; git add new; git commit -qm New")
    words = bob.run("land", "--wait", expect=None)
    port_of_check = home.read_json(machine.home / ports.FILE_NAME)[f"{bob.json('whoami')['repo_id']} check"]
    assert f"check {port_of_check}" in words.stdout + words.stderr
    assert len({alice.json("whoami")["port"], port, int(port_of_task), port_of_check}) == 4
