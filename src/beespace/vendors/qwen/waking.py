"""Qwen Code's background hook. It wakes an idle session through the inbox that a session opens to its own children."""

import json
import os
import socket
import uuid
from contextlib import suppress

from beespace.client.credentials import Agent
from beespace.vendors import waker
from beespace.vendors.vendor import NUDGE

_SENDING_SECONDS = 5


def wake_for_a_question(agent: Agent, session: str) -> None:
    """Wait for as long as the session is idle. A headless one has no inbox, nor has one whose user turned it off."""
    inbox = os.environ.get("QWEN_CODE_MESSAGING_SOCKET")
    token = os.environ.get("QWEN_CODE_MESSAGING_TOKEN")
    if not (inbox and token and waker.is_question_coming(agent, session)):
        return
    greeting = {"msgV": 1, "type": "auth", "token": token}
    message = {
        "msgV": 1,
        "msgId": str(uuid.uuid4()),
        "type": "user",
        "fromName": "beespace",
        "toSessionId": session,
        "message": {"role": "user", "content": NUDGE},
    }
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(_SENDING_SECONDS)
        link.connect(inbox)
        link.sendall(f"{json.dumps(greeting)}\n{json.dumps(message)}\n".encode())
        with suppress(OSError):  # macOS refuses this once the session has closed its end.
            link.shutdown(socket.SHUT_WR)
        link.recv(1)  # The session closes its end once it has read the message.
