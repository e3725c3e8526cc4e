"""Marks in the bucket, which show whether it and Redis belong together and are in step.

Redis holds an id and a clock. A transaction that has stored something moves the clock on. Before it
is acknowledged, it leaves an empty object named after both, and tells Redis that it has. So a mark
past Redis's clock means that Redis has lost writes, and a missing one that the bucket has.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel

from lookalike.storage.layout import MARKS_PATH, PAIRING
from lookalike.storage.servers.blobs import Blobs
from lookalike.storage.servers.connection import RedisConnection
from lookalike.storage.servers.transaction import Transaction

_NAME = re.compile(r"([0-9a-f]+)-([0-9]+)")


class Pairing(BaseModel):
    """Redis's side."""

    id: str = ""
    clock: int = 0
    marked: int = 0
    """The latest mark that the bucket has taken."""
    collections: int = 0
    fault: str | None = None
    """Why Redis is not to be trusted until it is rebuilt."""


class BucketMark(NamedTuple):
    id: str
    clock: int

    @property
    def path(self) -> str:
        return f"{MARKS_PATH}{self.id}-{self.clock:015d}"


@dataclass
class Marks:
    redis: RedisConnection
    blobs: Blobs
    verified: Pairing | None = None
    """What this process last knew of a Redis that agreed with the bucket."""

    def pairing(self) -> Pairing:
        return Pairing.model_validate(self.redis.fields(PAIRING))

    def stored(self) -> list[BucketMark]:
        names = (blob.path.removeprefix(MARKS_PATH) for blob in self.blobs.walk(MARKS_PATH))
        return sorted(BucketMark(m[1], int(m[2])) for m in map(_NAME.fullmatch, names) if m)

    def leave(self) -> None:
        """Mark the bucket with the time on Redis's clock."""
        pairing = self.pairing()
        if not pairing.id:
            return
        self.blobs.put(BucketMark(pairing.id, pairing.clock).path, b"")
        tx = Transaction(self.redis)
        if tx.get(PAIRING, "id") == pairing.id:
            tx.do("RAISE", PAIRING, "marked", pairing.clock)
            tx.commit(grows=False)
        if self.verified and self.verified.id == pairing.id:
            self.verified = pairing
