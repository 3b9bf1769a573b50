"""The servers that are measured, each as a process of its own, and the same few deeds in each one's API."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp
import psutil

from beespace import protocol
from tests.support import ROOT, record, until
from tests.support.hubs import new_database
from tests.support.machines import Machine
from tests.support.serving import Replica

BODY = "I am changing total() in src/prices.py, so expect a new argument."


class Subject:
    def __init__(self, http, url, process):
        self.http, self.url = http, url
        self.process = psutil.Process(process.pid)

    async def request(self, method, path, token=None, body=None, **headers):
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        async with self.http.request(method, self.url + path, json=body, headers=headers) as response:
            answer = await response.read()
            assert response.status == 200, f"{path}: {response.status} {answer[:300]}"
            return json.loads(answer)


class Floor(Subject):
    async def prepare(self, agents, issues):
        pass

    async def send(self, agent, other):
        await self.request("POST", "/send", body={"to": f"a{other}", "body": BODY})


class Beespace(Subject):
    async def call(self, token, operation, /, **arguments):
        """With an idempotency key, as our own client sends."""
        headers = {protocol.IDEMPOTENCY_HEADER: protocol.new_key()}
        if token is self.machine and self.project:
            headers[protocol.PROJECT_HEADER] = self.project["project_id"]
        return await self.request("POST", f"/v1/{operation}", token, arguments, **headers)

    async def prepare(self, agents, issues):
        self.machine, self.project, self.tokens = protocol.new_token(), None, []
        hashes = {"machine_token_hash": protocol.token_hash(self.machine), "person_token_hash": "0" * 64}
        await self.call(self.replica.invite(), "invite.redeem", name="bench", machine="bench", **hashes)
        repository = {"directory_name": "shop", "git_dir": "/shop/.git"}
        self.project = await self.call(self.machine, "project.join", repository=repository, project="shop")
        for number in range(agents):
            self.tokens.append(protocol.new_token())
            own = {"alias": f"a{number}", "path": f"/{number}", "token_hash": protocol.token_hash(self.tokens[-1])}
            await self.call(self.machine, "agent.register", repo_id=self.project["repo_id"], **own)
        await self.load(range(issues))

    async def load(self, numbers):
        """Import these issues, and give the seconds that it took."""
        started = time.perf_counter()
        for first in range(0, len(numbers), 2000):
            lines = [json.dumps(record(f"t-{number}")) for number in numbers[first : first + 2000]]
            await self.call(self.machine, "issue.import", repo_id=self.project["repo_id"], lines=lines)
        return time.perf_counter() - started

    async def send(self, agent, other):
        return await self.call(self.tokens[agent], "mail.send", to=[f"a{other}"], subject="Prices", body=BODY)

    async def inbox(self, agent):
        assert len(await self.call(self.tokens[agent], "mail.list", limit=20)) == 20

    async def reserve_and_release(self, agent):
        await self.call(self.tokens[agent], "reservation.take", scopes=[f"src/file{agent}.py"], ttl_seconds=60)
        await self.call(self.tokens[agent], "reservation.release", scopes=[f"src/file{agent}.py"])

    async def claim(self, agent, issue):
        await self.call(self.tokens[agent], "issue.update", ids=[f"t-{issue}"], claim=True)

    async def ask(self):
        """Returns how to wait for the reply, and how to give it."""
        asked = await self.call(self.tokens[0], "chat.ask", to=["a1"], body="Ready?", wait_seconds=30)

        async def wait():
            assert (await self.call(self.tokens[0], "chat.wait", wait_id=asked["wait_id"]))["replied"]

        return wait, lambda: self.call(self.tokens[1], "chat.say", to=["a0"], body="Yes")


class BeadHub(Subject):
    async def prepare(self, agents, issues):
        self.agents = []
        for number in range(agents):
            own = {"alias": f"a{number}", "human_name": "bench", "repo_origin": "git@example.com:acme/shop.git"}
            made = await self.request("POST", "/v1/init", body=own | {"project_slug": "shop"})
            self.agents.append((made["api_key"], own | {"workspace_id": made["workspace_id"]}))

    async def post(self, agent, path, **body):
        return await self.request("POST", path, self.agents[agent][0], body)

    async def send(self, agent, other):
        await self.post(agent, "/v1/messages", to_alias=f"a{other}", subject="Prices", body=BODY)

    async def inbox(self, agent):
        assert len((await self.request("GET", "/v1/messages/inbox?limit=20", self.agents[agent][0]))["messages"]) == 20

    async def reserve_and_release(self, agent):
        await self.post(agent, "/v1/reservations", resource_key=f"src/file{agent}.py", ttl_seconds=60)
        await self.post(agent, "/v1/reservations/release", resource_key=f"src/file{agent}.py")

    async def claim(self, agent, issue):
        """As its bdh does: ask first, then sync the changed issue."""
        own = self.agents[agent][1] | {"command_line": f"update t-{issue} --status in_progress"}
        assert (await self.post(agent, "/v1/bdh/command", **own))["approved"]
        changed = json.dumps(record(f"t-{issue}", status="in_progress"))
        await self.post(agent, "/v1/bdh/sync", **own, sync_mode="incremental", changed_issues=changed)

    async def ask(self):
        session = (await self.post(0, "/v1/chat/sessions", to_aliases=["a1"], message="Ready?"))["session_id"]
        path, word = f"/v1/chat/sessions/{session}", os.urandom(8).hex()

        async def wait():
            deadline = {"deadline": (datetime.now(UTC) + timedelta(seconds=30)).isoformat()}
            headers = {"Authorization": f"Bearer {self.agents[0][0]}"}
            async with self.http.get(f"{self.url}{path}/stream", params=deadline, headers=headers) as stream:
                async for line in stream.content:
                    if word.encode() in line:
                        return
            raise AssertionError("the reply never came")

        return wait, lambda: self.post(1, f"{path}/messages", body=word)


@asynccontextmanager
async def running(name):
    """`floor`, `beadhub`, or a database to run Beespace on: `sqlite` or `postgresql`."""
    with ExitStack() as stack:
        machine = Machine(Path(stack.enter_context(tempfile.TemporaryDirectory()), "machine"))

        def start(*command, **variables):
            quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(
                list(map(str, command)), cwd=machine.folder, env=machine.environment | variables, **quietly
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            port = _free_port()
            if name == "floor":
                server = start(sys.executable, ROOT / "benchmarks/floor.py", port, "floor.db")
                yield Floor(http, _once_up(port), server)
            elif name == "beadhub":
                programs, redis = ROOT / ".deps/beadhub/bin", _free_port()
                start(programs / "redis-server", "--bind", "127.0.0.1", "--port", redis)
                variables = {
                    "DATABASE_URL": stack.enter_context(new_database("postgresql", machine.folder)),
                    "REDIS_URL": _once_up(redis).replace("http", "redis"),
                    "BEADHUB_INIT_RATE_LIMIT": "1000",
                }
                server = start(programs / "beadhub", "serve", "--host", "127.0.0.1", "--port", port, **variables)
                yield BeadHub(http, _once_up(port), server)
            else:
                database = stack.enter_context(new_database(name, machine.folder))
                replica = stack.enter_context(Replica(machine, database, "--rate-limit", "0"))
                subject = Beespace(http, replica.url, replica.process)
                subject.replica = replica
                yield subject


async def rate(deed, clients, seconds, most=None):
    """Deeds a second, with each client doing one after another. `deed` gets the client's number."""
    done, started = 0, time.perf_counter()

    async def client(number):
        nonlocal done
        while time.perf_counter() < started + seconds and (most is None or done + clients <= most):
            await deed(number)
            done += 1

    await asyncio.gather(*map(client, range(clients)))
    return done / (time.perf_counter() - started)


def processor_seconds(process):
    times = process.cpu_times()
    return times.user + times.system


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _once_up(port):
    def is_up():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    until(is_up, 60)
    return f"http://127.0.0.1:{port}"
