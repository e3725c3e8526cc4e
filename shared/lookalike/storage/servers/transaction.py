"""Optimistic transactions: the one way in which the state in Redis changes.

A transaction remembers what it reads and holds back what it writes. One script then checks that
every read still holds and applies the writes. Leases, current uploads, generations and collection
uids are all guarded simply by being read.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from lookalike.api.errors import LookalikeError
from lookalike.storage.servers.connection import Command, RedisConnection, Word, as_json


class Reader:
    """Reads on which no write depends."""

    def __init__(self, redis: RedisConnection) -> None:
        self._redis = redis

    def read(self, key: str, fields: Sequence[str]) -> list[str | None]:
        """Fields of a hash."""
        return self._redis("HMGET", key, *fields) if fields else []

    def get(self, key: str, field: str) -> str | None:
        return self.read(key, [field])[0]


class Transaction(Reader):
    def __init__(self, redis: RedisConnection) -> None:
        super().__init__(redis)
        self._guards: list[Command] = []
        self._commands: list[Command] = []
        self._fields: dict[tuple[str, str], str | None] = {}
        self.undo: list[Callable[[], None]] = []
        """Removes what was written outside Redis for a commit that did not happen."""
        self.stores = False
        """Whether it goes with a change in the object store, for which it has no `undo`."""
        self.wakes: set[str] = set()
        """The pools that will have new work."""

    def read(self, key: str, fields: Sequence[str]) -> list[str | None]:
        """Fields of a hash, as this transaction has left them."""
        unread = [field for field in dict.fromkeys(fields) if (key, field) not in self._fields]
        for field, value in zip(unread, super().read(key, unread), strict=True):
            self._fields[key, field] = value
            self._guard(value, "HGET", key, field)
        return [self._fields[key, field] for field in fields]

    def ask(self, *command: Word) -> Any:
        """Any other read that has a single value for an answer."""
        reply = self._redis(*command)
        self._guard(reply, *command)
        return reply

    def set(self, key: str, field: str, value: str | None) -> None:
        self._fields[key, field] = value
        if value is None:
            self.do("HDEL", key, field)
        else:
            self.do("HSET", key, field, value)

    def mark(self, key: str, member: str, *, listed: bool) -> None:
        """Add to a set that is sorted by its members' text, or take out of it."""
        self.do(*(("ZADD", key, 0) if listed else ("ZREM", key)), member)

    def do(self, *command: Word) -> None:
        self._commands.append(command)

    def commit(self, *, grows: bool) -> bool:
        """A full Redis refuses only what `grows`, so that work in hand and deletes still end."""
        guards, commands = as_json(self._guards), as_json(self._commands)
        try:
            if not self._commands or self._redis.script(
                "commit", guards, commands, flags="" if grows else "allow-oom"
            ):
                return True
        except LookalikeError as error:
            # After any other failure it may have happened, with only the reply lost.
            if error.code == "storage_full":
                self.abandon()
            raise
        self.abandon()
        return False

    def abandon(self) -> None:
        """It surely has not committed. What cannot be removed now is found later as an orphan."""
        with suppress(LookalikeError):
            for undo in self.undo:
                undo()

    def _guard(self, reply: object, *command: Word) -> None:
        self._guards.append(["" if reply is None else f"={reply}", *command])
