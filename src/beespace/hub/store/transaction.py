"""What the calls in one database transaction share, and what it has to pass on when it commits."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from beespace.hub.store.prepared import Prepared, settle
from beespace.hub.store.receipts import Receipts

# The database itself is in trouble, and not one write.
TROUBLE = (exc.OperationalError, exc.InterfaceError)
_SAVEPOINT = Prepared(sa.text("SAVEPOINT job"))


@dataclass
class Transaction:
    db: sa.Connection
    last_seq: int = 0
    events: list[dict[str, Any]] = field(default_factory=list)
    woken: set[str] = field(default_factory=set)
    handed: dict[str, Any] = field(default_factory=dict)
    receipts: Receipts = field(default_factory=Receipts)
    # What was read ahead about the group's callers, for `tokens.standing`.
    standings: list[Any] = field(default_factory=list)
    # The same, as of its end, about those who wait for what it hands over.
    waiters: list[Any] = field(default_factory=list)

    @property
    def next_seq(self) -> int:
        return self.last_seq + len(self.events) + 1

    @contextmanager
    def apart(self) -> Iterator[None]:
        """If the block fails, nothing of it stays, and the transaction can go on."""
        before = list(self.events), dict(self.handed), dict(self.receipts.new)
        _SAVEPOINT.change(self.db, {})
        try:
            try:
                yield
            finally:
                if not self.db.invalidated:
                    settle(self.db)  # A write that waits in line may yet fail.
        except TROUBLE:
            raise
        except Exception:
            self.db.exec_driver_sql("ROLLBACK TO SAVEPOINT job")
            self.events, self.handed, self.receipts.new = before
            raise
