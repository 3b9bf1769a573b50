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
        self._earlier = _FIND.rows_soon(db, {"keys": keys}) if keys else []
        self._new: dict[str, dict[str, Any]] = {}

    def once(self, key: str, request: str, now: int, write: Callable[[], bytes]) -> bytes:
        if receipt := self._new.get(key) or next((row._asdict() for row in self._earlier if row.key == key), None):
            if receipt["request_digest"] != digest(request):
                raise Refused("This Idempotency-Key was used for another request. Send a new key.", code="key_reused")
            return str(receipt["answer"]).encode()
        answer = write()
        self._new[key] = {"key": key, "request_digest": digest(request), "answer": answer.decode(), "created_at": now}
        return answer

    def count(self) -> int:
        return len(self._new)

    def keep_only(self, count: int) -> None:
        """The later ones are of a write that failed after all."""
        while len(self._new) > count:
            self._new.popitem()

    def save(self) -> None:
        _KEEP.change(self._db, *self._new.values())


def forget_old(db: sa.Connection, now: int) -> None:
    db.execute(receipts.delete().where(receipts.c.created_at < now - KEPT_FOR))


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
