import json
import os
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from beespace import protocol
from beespace.client.connection import Connection
from beespace.protocol.chat import ChatWait
from tests.support import bubblewrap, ids, jsonl, record, until
from tests.support.machines import SCRIPTS

pytestmark = pytest.mark.from_scratch


def test_with_the_hub_away_reads_come_from_the_last_known_state_and_writes_fail(own_machine):
    issues = jsonl(record("t-1"), record("t-2", dependencies=[{"depends_on_id": "t-1"}]), record("t-3", labels=["ui"]))
    alice, _ = own_machine.team(files={".beads/issues.jsonl": issues})
    alice.run("roles", "edit", "developer", "Mind the gap.")
    alice.run("issue", "close", "t-3")

    def files_with(words):
        return sum(words in file.read_text() for file in own_machine.home.glob("known/*.json"))

    # Each agent's policy is kept in a file of its own.
    until(lambda: files_with("Mind the gap") == 2 and files_with('"status": "closed"'))
    pid = own_machine.hub()["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        first, second = (alice.run("ready", "--json", program="bdh") for _ in range(2))
        assert (ids(json.loads(first.stdout)), "last known" in first.stderr, second.stderr) == (["t-1"], True, "")
        assert ids(alice.json("issue", "list", "--all", "-l", "ui")) == ids(alice.json("issue", "show", "3")) == ["t-3"]
        assert "Mind the gap." in alice.run(":policy", program="bdh").stdout
        assert alice.error("issue", "close", "t-1")["code"] == "timeout"
    finally:
        os.kill(pid, signal.SIGCONT)
    assert alice.json("issue", "show", "t-1")[0]["status"] == "open"


def test_a_sandbox_is_an_error_that_points_to_the_mcp_tools(machine):
    bwrap = bubblewrap()
    (alice,) = machine.team(1)
    command = [bwrap, "--unshare-net", "--dev-bind", "/", "/", SCRIPTS / "bdh", "ready", "--json"]
    done = subprocess.run(command, cwd=alice.path, env=alice.environment, capture_output=True)
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error["code"], "MCP tools" in error["message"]) == (1, "sandboxed", True)


@pytest.mark.slow
def test_a_slow_answer_is_awaited_though_the_proxy_fails_for_another_replica():
    requests, probed = [], threading.Event()

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if requests:
                self.answer(502, "Bad gateway")
                probed.set()
            else:
                self.answer(200, {"protocol": protocol.VERSION, "oldest_protocol": protocol.OLDEST})

        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer(200, {"replied": probed.wait(10)})

        def answer(self, status, value):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        link = Connection("bs_0", url=f"http://127.0.0.1:{proxy.server_port}", patience=3)
        try:
            assert (link.call(ChatWait()), len(requests)) == ({"replied": True}, 1)
        finally:
            proxy.shutdown()
