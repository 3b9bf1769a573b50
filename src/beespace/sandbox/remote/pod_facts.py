"""What a remote pod can find out about itself."""

import os
import re
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_CONNECTING_SECONDS = 0.3
# A network plugin may take a moment to apply its rules to a new pod.
_SETTLING_SECONDS = 5

Address = tuple[str, int]


def variables_of_image() -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("KUBERNETES_", "BEESPACE_"))}
    return {"LANG": "C.UTF-8", "SHELL": "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", **variables}


def addresses_of_cluster() -> list[Address]:
    """The API server and the name server. A policy can't keep a pod from its own node, where either may be."""
    addresses = []
    if host := os.environ.get("KUBERNETES_SERVICE_HOST"):
        addresses.append((host, int(os.environ.get("KUBERNETES_SERVICE_PORT", "443"))))
    with suppress(OSError):
        if server := re.search(r"(?m)^nameserver\s+(\S+)", Path("/etc/resolv.conf").read_text()):
            addresses.append((server[1], 53))
    return addresses


def reaches_all(addresses: Sequence[Address], settling_seconds: float = _SETTLING_SECONDS) -> bool:
    """Whether they take connections, and go on doing so."""
    deadline = time.monotonic() + settling_seconds
    while addresses and all(map(_reaches, addresses)):
        if time.monotonic() >= deadline:
            return True
        time.sleep(_CONNECTING_SECONDS)
    return False


def _reaches(address: Address) -> bool:
    try:
        socket.create_connection(address, _CONNECTING_SECONDS).close()
    except OSError:
        return False
    return True
