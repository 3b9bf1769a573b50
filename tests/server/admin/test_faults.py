import itertools
import json
import random
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPException
from pathlib import Path

import psutil
import pytest

from beespace.client.connection import Connection
from beespace.protocol.activity import ActivityList
from beespace.protocol.agents import ClaimList
from beespace.protocol.errors import Unavailable
from beespace.protocol.issues import IssueUpdate
from beespace.protocol.mail import MailList, MailOpen, MailSend
from beespace.protocol.reservations import ReservationTake
from tests.support import bubblewrap, jsonl, record, until
from tests.support.machines import SCRIPTS
from tests.support.serving import Replica, fetch, own_postgres

pytestmark = pytest.mark.slow

ISSUES = 300


def test_writers_go_on_while_replicas_are_killed_and_postgres_crashes(server, homes):
    with own_postgres() as (url, crash), ExitStack() as stack:
        replicas = [stack.enter_context(Replica(server, url, "--rate-limit", "0")) for _ in range(2)]
        files = {".beads/issues.jsonl": jsonl(*(record(f"t-{number}") for number in range(ISSUES)))}
        first = replicas[0].admit(homes[0].repository(files=files), "reader")
        tokens = {f"w{n}": first.add_worktree("--alias", f"w{n}").json("token")["token"] for n in range(4)}
        reader_token = first.json("token")["token"]
        first.run("hub", "stop")
        sent, won, streamed, ending = [], [], [], threading.Event()

        def call(chance, token, request):
            """Until it is answered, through either replica, under one key."""
            key = {"Idempotency-Key": uuid.uuid4().hex}
            while True:
                with suppress(OSError, HTTPException):
                    address = f"{chance.choice(replicas).url}/v1/{request.operation}"
                    status, text = fetch(address, token, request.to_send(), **key)
                    if status != 503:
                        assert status in (200, 409), text
                        return status == 200
                ending.wait(0.02)

        def write(alias):
            chance = random.Random(alias)
            for number in itertools.takewhile(lambda _: not ending.is_set(), itertools.count()):
                assert call(chance, tokens[alias], MailSend(to=["reader"], body=f"{alias} {number}"))
                sent.append(f"{alias} {number}")
                if number < ISSUES and call(chance, tokens[alias], IssueUpdate(ids=[f"t-{number}"], claim=True)):
                    won.append((f"t-{number}", alias))

        def follow():
            for event in Connection(reader_token, url=replicas[0].url).events(0):
                streamed.append(event["id"])
                if event["kind"] == "reserved":
                    return

        def restart(replica):
            replica.kill()
            replica.start().wait()

        faults = [crash, crash, *(lambda replica=replica: restart(replica) for replica in replicas * 2)]
        random.Random(9).shuffle(faults)
        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(write, alias) for alias in tokens]
            try:
                for fault in (*faults, lambda: None):
                    until(lambda count=len(sent): len(sent) > count + 30, 60)  # noqa: B008
                    fault()
            finally:
                ending.set()
        assert [writer.result() for writer in writers] == [None] * 4

        reader = Connection(reader_token, url=replicas[1].url)
        reader.call(ReservationTake(scopes=["the-end"]))
        follower.join(10)  # Sooner than a heartbeat, so it was woken through the other replica.
        assert streamed == list(range(1, reader.call(ActivityList(limit=1))[0]["id"] + 1))
        received = [m["body"] for page in iter(lambda: reader.call(MailOpen()), []) for m in page]
        assert sorted(received) == sorted(sent)
        assert sorted((claim["issue_id"], claim["alias"]) for claim in reader.call(ClaimList())) == sorted(won)
        assert len(dict(won)) == len(won) > 30


def test_a_full_disk_is_named_and_the_hub_recovers(server, homes):
    bwrap = bubblewrap()
    (disk := server.folder / "disk").mkdir()
    database = f"--json --database sqlite:///{disk}/team.db"
    script = f"{SCRIPTS}/beespace admin invite acme/shop {database}; exec {SCRIPTS}/beespace serve --port 0 {database}"
    confinement = [bwrap, "--die-with-parent", "--dev-bind", "/", "/", "--size", "20000000", "--tmpfs", disk]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen([*confinement, "sh", "-c", script], env=server.environment, **streams) as hub,
        ExitStack() as stack,
    ):
        stack.callback(hub.kill)
        code, url = (json.loads(hub.stdout.readline())[name] for name in ("code", "url"))
        alice = homes[0].repository()
        alice.run("init", "--hub", url, "--invite", code)
        link = Connection(alice.json("token")["token"], url=url, patience=3)
        link.call(MailSend(to=["alice"], body="before"))
        ballast = Path(f"/proc/{psutil.Process(hub.pid).children()[0].pid}/root{disk}/ballast")
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(20_000_000))

        sent = ["before"]
        with pytest.raises(Unavailable, match=r"disk is full.*Nothing was sent"):  # noqa: PT012
            while True:
                link.call(MailSend(to=["alice"], body="x" * 60_000))
                sent.append("x" * 60_000)
        assert link.call(MailList(limit=1))
        ballast.unlink()
        link.call(MailSend(to=["alice"], body="after"))
        assert [message["body"] for message in link.call(MailList(limit=1000))] == ["after", *sent[::-1]]
