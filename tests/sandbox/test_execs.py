"""What is said when `exec` gives no connection. A plain HTTP server stands where the API server would."""

import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from beespace.sandbox.kubernetes.api import Api
from beespace.sandbox.kubernetes.choice import Access
from beespace.sandbox.kubernetes.execs import Exec


def attempt(folder, status):
    """With no `status`, the server hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if status:
                self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        config = {
            "clusters": [{"name": "a", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "a", "user": {"token": "dummy"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        }
        (folder / "config").write_text(yaml.safe_dump(config))
        with closing(Exec(Api(Access(folder / "config", "a", "pods")), "pod", ["true"])) as attempted:
            attempted.socket.settimeout(30)
            assert attempted.socket.recv(1) == b""
    return attempted


@pytest.mark.parametrize(("status", "words"), [(502, "status 502"), (None, "can't be reached")])
def test_a_fault_on_the_way_is_named_and_another_pod_may_be_tried(tmp_path, status, words):
    attempted = attempt(tmp_path, status)
    assert attempted.refusal is None
    assert words in attempted.mishap


def test_a_lack_of_permission_is_final(tmp_path):
    assert "you may not exec in pods" in attempt(tmp_path, 403).refusal.message
