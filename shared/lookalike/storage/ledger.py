"""The work ledger. Redis holds the work; a Celery message only announces it.

Work waits in *lanes*, one for each kind, collection and job, and a pool serves its lanes in turn.
A worker claims a batch under a lease, and ends the lease in the same transaction that lands the
work's effect. So work may run twice, but takes effect once.
"""

import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

from lookalike.api.names import Pool
from lookalike.storage.layout import lanes_key, work_key
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction


class WorkRules(NamedTuple):
    label: str
    pool: Pool
    batch: int = 1
    attempts: int = 10


class Work(Enum):
    """Every kind of work, with what its items are. The rest act on a whole collection."""

    EXTRACT = WorkRules("extract", "extract", batch=16, attempts=3)  # the ids of a job's files
    ENCODE = WorkRules("encode", "extract", batch=64)  # entry numbers
    FILL = WorkRules("fill", "extract", batch=16, attempts=3)  # entry numbers
    FORGET = WorkRules("forget", "extract")
    SCAN = WorkRules("scan", "extract", batch=16)  # entry numbers
    REREAD = WorkRules("reread", "extract", batch=16, attempts=3)  # entry numbers
    UNPACK = WorkRules("unpack", "extract")  # bundle numbers
    ROWS = WorkRules("rows", "extract")
    ERASE = WorkRules("erase", "extract", batch=64)  # digests of image ids
    EXPIRE = WorkRules("expire", "extract")  # job ids
    EXPIRE_BIN = WorkRules("expire-bin", "extract")
    FOLD = WorkRules("fold", "extract")  # blocks of entry numbers
    SYNC = WorkRules("sync", "extract")
    SCHEDULE = WorkRules("schedule", "extract")
    PLAN = WorkRules("plan", "extract")
    AWAIT_MODEL = WorkRules("await-model", "extract")  # while a signal's is unavailable
    SCREEN = WorkRules("screen", "extract", batch=16)  # a watch, an entry and a part
    RESUME = WorkRules("resume", "extract")  # watches that have deferred pictures
    DELIVER = WorkRules("deliver", "extract")  # events
    MERGE = WorkRules("merge", "extract")
    TIDY = WorkRules("tidy", "extract")
    DROP = WorkRules("drop", "extract")
    REBUILD = WorkRules("rebuild", "extract")
    MIGRATE = WorkRules("migrate", "extract")
    UPGRADE_RECORDS = WorkRules("upgrade-records", "extract")
    CLUSTER = WorkRules("cluster", "cluster")
    TRAIN = WorkRules("train", "train")
    REVIEW = WorkRules("review", "train")


AT_FRONT = -24 * 3600
"""A delay that makes work overdue, so that it is claimed next. For short work that others await."""

_KINDS = {kind.value.label: kind for kind in Work}
_BATCHES = json.dumps({label: kind.value.batch for label, kind in _KINDS.items()})


@dataclass(frozen=True)
class Lane:
    kind: Work
    uid: str
    job: str = ""
    """For `FILL` and `FORGET`, the version of a signal instead. For `DELIVER`, a webhook."""

    def __str__(self) -> str:
        return f"{self.kind.value.label}:{self.uid}:{self.job}"

    @classmethod
    def parse(cls, text: str) -> "Lane":
        label, uid, job = text.split(":")
        return cls(_KINDS[label], uid, job)

    @property
    def pool(self) -> str:
        """Each webhook is a pool of its own, so that no other work waits for its receiver."""
        return f"webhook-{self.job}" if self.kind is Work.DELIVER else self.kind.value.pool

    def enqueue(self, tx: Transaction, items: Iterable[object] = ("",), delay: float = 0) -> None:
        for item in items:
            tx.do("ENQUEUE", lanes_key(self.pool), str(self), str(item), delay)
            if delay <= 0:
                tx.wakes.add(self.pool)

    def erase(self, tx: Transaction) -> None:
        """Drop all its work, and with that every lease on it."""
        tx.do("ZREM", lanes_key(self.pool), str(self))
        for part in ("due", "leases", "attempts", "again"):
            tx.do("UNLINK", work_key(str(self), part))

    def is_empty(self, tx: Transaction) -> bool:
        return not tx.ask("EXISTS", work_key(str(self), "due"))

    def size(self, store: Store) -> int:
        return int(store.redis("ZCARD", work_key(str(self), "due")))


class LeaseLostError(Exception):
    """Another worker has taken over this work."""


@dataclass(frozen=True)
class Lease:
    lane: Lane
    items: Sequence[str]
    token: str
    attempt: int

    def held(self, tx: Transaction) -> list[str]:
        tokens = tx.read(work_key(str(self.lane), "leases"), self.items)
        return [item for item, token in zip(self.items, tokens, strict=True) if token == self.token]

    def check(self, tx: Transaction) -> None:
        """Make the transaction depend on the whole lease."""
        if len(self.held(tx)) < len(self.items):
            raise LeaseLostError

    def renew(self, tx: Transaction, seconds: float) -> None:
        for item in self.held(tx):
            tx.do("RENEW", str(self.lane), item, seconds)

    def finish(self, tx: Transaction, items: Sequence[str] | None = None) -> None:
        """End the lease with `items` (by default, all) done. The others are due again.

        The first of those is where the time ran out, and may be a long file. It is claimed alone,
        so that the rest of its batch can go to other workers.
        """
        self.check(tx)
        left = [item for item in self.items if items is not None and item not in items]
        for item in self.items:
            if item not in left:
                self._release(tx, item, 0)
            else:
                self._release(tx, item, "alone" if item == left[0] else 0, 0)

    def postpone(self, tx: Transaction, delay: float = 0) -> None:
        """End the lease with progress made, and more to do."""
        self.check(tx)
        for item in self.items:
            self._release(tx, item, 0, delay)

    def surrender(self, tx: Transaction, delay: float, *, at_fault: bool) -> None:
        """End the lease after a failure, which counts as an attempt only if it was `at_fault`."""
        for item in self.held(tx):
            self._release(tx, item, self.attempt - (not at_fault), delay)

    def _release(
        self, tx: Transaction, item: str, attempts: int | Literal["alone"], *delay: float
    ) -> None:
        tx.do("RELEASE", lanes_key(self.lane.pool), str(self.lane), item, attempts, *delay)


def claim(store: Store, pool: str) -> Lease | None:
    token = secrets.token_hex(8)
    seconds = store.settings.lease_seconds
    found = store.redis.script(
        "claim", lanes_key(pool), token, seconds, _BATCHES, flags="allow-oom"
    )
    if not found:
        return None
    lane, attempt, items = found
    return Lease(Lane.parse(lane), items, token, attempt)


def is_due(store: Store, pool: str) -> bool:
    (seconds, microseconds), first = store.redis.pipeline(
        ["TIME"], ["ZRANGE", lanes_key(pool), 0, 0, "WITHSCORES"]
    )
    return bool(first) and float(first[1]) <= int(seconds) + int(microseconds) / 1e6


def backlog(store: Store, pool: Pool, label: str = "") -> int:
    """How many items are waiting or in hand, leaving out housekeeping that is set for later."""
    soon = int(store.redis("TIME")[0]) + 1 + 2 * store.settings.lease_seconds
    lanes = store.redis("ZRANGEBYSCORE", lanes_key(pool), "-inf", soon)
    keys = (work_key(lane, "due") for lane in lanes if lane.startswith(label))
    return sum(store.redis.pipeline(*(("ZCOUNT", key, "-inf", soon) for key in keys)))


def queued_files(store: Store) -> int:
    """Of all collections, the files that are waiting to be indexed."""
    return backlog(store, "extract", f"{Work.EXTRACT.value.label}:")
