"""BeadBoard's shape for a message, which both `bb agent` and its routes give."""

from typing import Any

Record = dict[str, Any]


def message(message: Record, recipient: str) -> Record:
    return {
        "message_id": message["id"],
        "thread_id": message["thread"] or (message["issue_id"] and f"bead:{message['issue_id']}"),
        "bead_id": message["issue_id"],
        "from_agent": message["from"],
        "to_agent": recipient,
        "subject": message["subject"] or "",
        "state": message["state"] if message["state"] in ("read", "acked") else "unread",
        **{
            name: message.get(name)
            for name in ("category", "body", "requires_ack", "created_at", "read_at", "acked_at")
        },
    }
