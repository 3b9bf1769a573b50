"""Idempotent writes: a repeated key gets the first answer again, and changes nothing."""

import hashlib
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from beespace.errors import Refused
from beespace.hub.clock import DAY
from beespace.hub.store.prepared import Prepared
from beespace.hub.store.schema import receipts

KEPT_FOR = DAY

_FIND = Prepared(sa.select(receipts).where(receipts.c.key.in_(sa.bindparam("keys", expanding=True))))
_KEEP = Prepared(receipts.insert())


class Receipts:
    """Those of one group of writes, read at its start and saved at its end."""

    def __init__(self, db: sa.Connection, keys: list[str]) -> None:
        self._db = db
        self._known = {row.key: row._asdict() for row in _FIND.rows(db, {"keys": keys})} if keys else {}
        self._new: list[dict[str, Any]] = []

    def once(self, key: str, request: str, now: int, write: Callable[[], bytes]) -> bytes:
        if receipt := self._known.get(key):
            if receipt["request_digest"] != digest(request):
                raise Refused("This Idempotency-Key was used for another request. Send a new key.", code="key_reused")
            return str(receipt["answer"]).encode()
        answer = write()
        self._known[key] = {"key": key, "request_digest": digest(request), "answer": answer.decode(), "created_at": now}
        self._new.append(self._known[key])
        return answer

    def save(self) -> None:
        _KEEP.change(self._db, *self._new)


def forget_old(db: sa.Connection, now: int) -> None:
    db.execute(receipts.delete().where(receipts.c.created_at < now - KEPT_FOR))


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
