"""Idempotent writes: a repeated key gets the first answer again, and changes nothing."""

import hashlib
from collections.abc import Callable

import sqlalchemy as sa

from beespace.errors import Refused
from beespace.hub.call import Call
from beespace.hub.clock import DAY
from beespace.hub.store.schema import receipts

KEPT_FOR = DAY

_FIND = sa.select(receipts.c.request_digest, receipts.c.answer).where(receipts.c.key == sa.bindparam("key"))
_KEEP = receipts.insert()


def once(call: Call, key: str, request: str, write: Callable[[], bytes]) -> bytes:
    key = _digest(f"{call.caller.token_hash} {call.caller.project_id} {key}")
    digest = _digest(request)
    if receipt := call.row(_FIND, key=key):
        if receipt.request_digest != digest:
            raise Refused("This Idempotency-Key was used for another request. Send a new key.", code="key_reused")
        return str(receipt.answer).encode()
    answer = write()
    call.change(_KEEP, key=key, request_digest=digest, answer=answer.decode(), created_at=call.now)
    return answer


def forget_old(call: Call) -> None:
    call.change(receipts.delete().where(receipts.c.created_at < call.now - KEPT_FOR))


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
