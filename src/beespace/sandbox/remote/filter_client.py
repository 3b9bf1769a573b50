"""What a remote pod's git runs in place of one of the user's filters: `filter_client PORT KIND NAME [PATH]`."""

import json
import os
import socket
import sys
import threading
from contextlib import suppress

from beespace.sandbox import command_records


def _send_input(link: socket.socket) -> None:
    with suppress(OSError):
        while piece := os.read(0, 1 << 16):
            link.sendall(piece)
        link.shutdown(socket.SHUT_WR)


def _relay(link: socket.socket) -> int:
    streams = {command_records.STDOUT: sys.stdout.buffer, command_records.STDERR: sys.stderr.buffer}
    received = bytearray()
    while piece := link.recv(1 << 16):
        received += piece
        while record := command_records.take(received):
            source, data = record
            if source == command_records.EXIT:
                return data[0]
            streams[source].write(data)
            streams[source].flush()
    return 1


if __name__ == "__main__":
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as worker:
        worker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        worker.sendall(json.dumps(sys.argv[2:]).encode() + b"\n")
        threading.Thread(target=_send_input, args=(worker,), daemon=True).start()
        sys.exit(_relay(worker))
