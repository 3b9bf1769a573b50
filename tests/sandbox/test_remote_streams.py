"""The worker's side of a remote pod's stream, with the other end played by the test."""

import json
import socket
import subprocess

import psutil
import pytest

from beespace.git import conversions
from beespace.sandbox.process_tree import SocketTransport
from beespace.sandbox.remote import sending
from beespace.sandbox.remote.git_services import GitServices
from beespace.sandbox.remote.local_copy import LocalCopy
from beespace.sandbox.stream import Stream
from tests.support import until


@pytest.fixture
def clone(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "clone"], check=True)
    return tmp_path.resolve() / "clone"


@pytest.fixture
def connect():
    """Given the services of the worker and of the pod, it returns the stream of each."""
    near, far = socket.socketpair()
    streams = []

    def start(of_worker, of_pod):
        streams.append(Stream(SocketTransport(near), of_worker, is_workers=True))
        streams.append(Stream(SocketTransport(far), of_pod, is_workers=False))
        for stream in streams:
            stream.start()
        return streams

    with near, far:
        yield start
        near.shutdown(socket.SHUT_RDWR)
        for stream in streams:
            stream.join()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_filter_that_hangs_ends_when_its_pod_leaves(clone, connect):
    (clone / ".gitattributes").write_text("* filter=slow\n")
    command = "cat; sleep 60 & echo $! > draft; mv draft pid; wait"
    subprocess.run(["git", "config", "filter.slow.clean", command], cwd=clone, check=True)
    _, pod = connect(GitServices(clone, clone, conversions.read(clone)).services, {})
    with pod.open("filters") as channel:
        channel.write(json.dumps(["clean", "slow", "a"]).encode() + b"\n")
        channel.end()
        until((clone / "pid").exists)
    until(lambda: has_ended(int((clone / "pid").read_text())), 10)


def test_a_task_can_give_up_while_its_clone_is_sent(clone, connect, monkeypatch):
    class Cancelled(Exception):
        pass

    def cancel():
        raise Cancelled

    monkeypatch.setattr(sending, "_TICK_SECONDS", 0)
    worker, _ = connect({}, {"request": lambda channel: channel.readall()})
    copy = LocalCopy(clone, clone)
    for _ in range(3):  # Each must give back its turn at packing.
        with pytest.raises(Cancelled):
            sending.send_clone(worker, copy, copy.state(), "", {}, history=None, history_tips=[], while_waiting=cancel)
    assert sending._packing.acquire(blocking=False)
    sending._packing.release()
