"""Where a segment's postings lie: in the state's Redis, or spread over a Redis Cluster."""

from dataclasses import dataclass

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import MB
from lookalike.storage.layout import postings_key
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.storage.servers.connection import RedisConnection
from lookalike.storage.servers.store import Store

# Postings go in and out of Redis in pieces, so that a large segment never stalls it. With
# Redis's own header, a piece of a whole megabyte would take jemalloc's next size, a quarter more.
_PIECE = MB - 64


@dataclass(frozen=True)
class StoredPostings:
    """One segment's hash. A segment stays where it was written, whatever the settings say later."""

    store: Store
    uid: str
    segment: int
    in_cluster: bool

    @property
    def _key(self) -> str:
        return postings_key(self.uid, self.segment)

    @property
    def _redis(self) -> RedisConnection:
        if redis := self.store.cluster if self.in_cluster else self.store.binary:
            return redis
        message = "Part of the index is in a Redis Cluster. Set LOOKALIKE_POSTINGS_URL to it."
        raise LookalikeError("unavailable", message)

    def write(self, postings: bytes, entries: bytes) -> int:
        """Returns the number of pieces."""
        starts = range(0, len(postings), _PIECE)
        for piece, start in enumerate(starts):
            self._set(str(piece), postings[start : start + _PIECE])
        self._set("entries", entries)
        return len(starts)

    def read(self, pieces: int) -> bytes:
        return b"".join(self._get(str(piece)) for piece in range(pieces))

    def entries(self) -> bytes:
        return self._get("entries")

    def is_there(self) -> bool:
        return bool(self._redis("EXISTS", self._key))

    def _set(self, field: str, content: bytes) -> None:
        self._redis.script("piece", field, content, key=self._key, flags="allow-oom")

    def _get(self, field: str) -> bytes:
        content: bytes | None = self._redis("HGET", self._key, field)
        if content is None:
            raise MissingBlobError(self._key)
        return content


def erase_postings(store: Store, uid: str, segment: int) -> None:
    """From both places, since what a crashed writer left has no record of where it lies."""
    for redis in filter(None, (store.binary, store.cluster)):
        redis("UNLINK", postings_key(uid, segment))
