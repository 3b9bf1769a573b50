"""Both ends of the way into a running sandbox. A program of its own, which imports nothing of the tests.

  doorway.py serve FOLDER               the sandbox's first process
  doorway.py enter FOLDER COMMAND...    stands in, outside, for a command that runs inside

nsenter would do only for root: other users can't join the nested user namespaces that bubblewrap makes.
"""

import json
import os
import signal
import socket
import sys
from contextlib import suppress

# Relative to FOLDER, because a socket's path may have only about 100 bytes.
DOOR = ".door"


def serve():
    door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    door.bind(DOOR)
    door.listen(64)
    # A socket keeps its network, so with this one the test serves the sandbox's loopback from outside.
    owner = socket.socket(fileno=0)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        socket.send_fds(owner, [b"ready"], [listener.fileno()])
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Reaps orphans, as init would.
    if os.fork():
        owner.recv(1)  # When the owner goes, so does this process, and the kernel then kills all the others.
        return None
    while True:
        caller, _ = door.accept()
        with caller:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return run_for(caller)


def run_for(caller):
    import subprocess
    import threading

    message, streams, _, _ = socket.recv_fds(caller, 1 << 20, 3)
    try:
        options = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
        process = subprocess.Popen(**json.loads(message), **options, start_new_session=True)
    except OSError as error:
        os.write(streams[2], f"{error}\n".encode())
        caller.send(b"127")
        return
    for stream in streams:
        os.close(stream)

    def pass_signals():
        while number := caller.recv(16):
            process.send_signal(int(number))
        process.kill()

    threading.Thread(target=pass_signals, daemon=True).start()
    code = process.wait()
    with suppress(ConnectionError):
        caller.send(b"%d" % (code if code >= 0 else 128 - code))


def enter(command, cwd):
    door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    door.connect(DOOR)
    socket.send_fds(door, [json.dumps({"args": command, "cwd": cwd, "env": dict(os.environ)}).encode()], [0, 1, 2])
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: door.send(b"%d" % number))
    return int(door.recv(16) or 128 + signal.SIGKILL)


if __name__ == "__main__":
    _, action, folder, *command = sys.argv
    cwd = os.getcwd()
    os.chdir(folder)
    sys.exit(serve() if action == "serve" else enter(command, cwd))
