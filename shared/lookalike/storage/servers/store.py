"""A process's connections to the three servers."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from lookalike.api.errors import LookalikeError
from lookalike.api.names import POOLS
from lookalike.service.queues import Queues
from lookalike.service.settings import Settings
from lookalike.storage.layout import PAIRING
from lookalike.storage.servers.blobs import Blobs
from lookalike.storage.servers.broker import Broker
from lookalike.storage.servers.connection import RedisConnection
from lookalike.storage.servers.marks import Marks
from lookalike.storage.servers.transaction import Reader, Transaction

T = TypeVar("T")

_MAX_TRIES = 30


class ConflictError(LookalikeError):
    def __init__(self) -> None:
        super().__init__("overloaded", "Too many writers are changing the same images at once.")


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.redis = RedisConnection(settings.require("redis_url"), "Redis")
        self.reader = Reader(self.redis)
        self.binary = RedisConnection(settings.require("redis_url"), "Redis", text=False)
        self.cluster = None
        if url := settings.postings_url:
            self.cluster = RedisConnection(url, "The Redis Cluster", text=False, cluster=True)
        self.blobs = Blobs(settings)
        self.marks = Marks(self.redis, self.blobs)
        self.broker = Broker(settings)
        self.queues = Queues(settings)

    def transact(
        self, change: Callable[[Transaction], T], *, grows: bool = False, tries: int = _MAX_TRIES
    ) -> T:
        """Run `change` until it commits with no other writer in between."""
        for conflicts in range(tries):
            transaction = Transaction(self.redis)
            try:
                result = change(transaction)
            except Exception:
                transaction.abandon()
                raise
            if stores := transaction.stores or bool(transaction.undo):
                transaction.do("HINCRBY", PAIRING, "clock", 1)
            if transaction.commit(grows=grows):
                for pool in transaction.wakes:
                    self.announce(pool)
                if stores:
                    # The commit stands even if this fails, and the next mark will cover it.
                    with suppress(LookalikeError):
                        self.marks.leave()
                return result
            time.sleep(random.uniform(0, 0.005 * conflicts))
        raise ConflictError

    def transact_each(
        self,
        change: Callable[[Transaction, Sequence[T]], None],
        items: Sequence[T],
        *,
        grows: bool = False,
    ) -> None:
        """Like `transact`, for items that need not commit together.

        A large batch takes so long that a steady flow of edits would overtake it every time. So
        one that meets another writer goes on in halves.
        """
        half = len(items) // 2
        try:
            self.transact(
                lambda tx: change(tx, items), grows=grows, tries=1 if half else _MAX_TRIES
            )
        except ConflictError:
            if not half:
                raise
            self.transact_each(change, items[:half], grows=grows)
            self.transact_each(change, items[half:], grows=grows)

    def announce(self, pool: str) -> None:
        """Tell a pool that work is due. A lost message only waits for the next sweep."""
        with suppress(LookalikeError):
            # A webhook's threads take no messages.
            if pool in POOLS and self.broker.queue_length(pool) < 2:
                self.queues.announce(pool)
