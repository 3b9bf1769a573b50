"""A sandbox's first process. It runs what the worker asks for, and ends it all when the worker is gone.

Its stdin and stdout carry one `Stream`, which is its only tie to the worker. Each argument names a service of the
worker's. It gets a port on the sandbox's loopback, and each connection to that port becomes a channel to the service.
"""

import json
import os
import socket
import sys
import threading
from collections.abc import Mapping, Sequence

from beespace.sandbox import command_records, running, splicing
from beespace.sandbox.stream import Channel, Service, Stream

_BACKLOG = 128


class _StandardStreams:
    def receive(self, size: int) -> bytes:
        return sys.stdin.buffer.read(size)

    def send(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def main(forwarded: Sequence[str]) -> None:
    serve(forwarded, {})
    os._exit(0)  # Python's own exit would wait for the standard streams, which other threads hold.


def serve(forwarded: Sequence[str], more_services: Mapping[str, Service]) -> None:
    """Until the stream has ended, and every command with it."""
    listeners = {name: socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG) for name in forwarded}

    def tell_ports(channel: Channel) -> None:
        channel.write(json.dumps([listener.getsockname()[1] for listener in listeners.values()]).encode())

    services = {"ports": tell_ports, command_records.SERVICE: running.serve, **more_services}
    stream = Stream(_StandardStreams(), services, is_workers=False)
    stream.start()
    for name, listener in listeners.items():
        threading.Thread(target=_accept, args=(listener, stream, name), daemon=True).start()
    stream.has_ended.wait()
    running.kill_all()


def _accept(listener: socket.socket, stream: Stream, service: str) -> None:
    def forward(link: socket.socket) -> None:
        with link:
            splicing.splice(stream.open(service), link)

    while not stream.has_ended.is_set():
        try:
            link, _ = listener.accept()
            threading.Thread(target=forward, args=(link,), daemon=True).start()
        except (OSError, RuntimeError):  # Descriptors or threads have run out for the moment.
            stream.has_ended.wait(0.1)


if __name__ == "__main__":
    main(sys.argv[1:])
