"""The id and stamp of every file that lies in place, in order, so that a sync reads no record.

One sorted set holds them as `FOLDER \\0 ID \\0 STAMP \\0 FLAG`. It is derived from the records.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from lookalike.sources.changes import REMOVED, STRAY
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import ImageRecord, Origin, SyncedFile
from lookalike.storage.layout import digest
from lookalike.storage.servers.transaction import Transaction

_PAGE = 5000
# No file's id has a control character, and all sort after this one.
_REMEMBERED = "\x02"


@dataclass(frozen=True)
class Stamps:
    collection: CollectionStore

    def update(self, tx: Transaction, before: ImageRecord, after: ImageRecord) -> None:
        old, new = _member(before), _member(after)
        if old and old != new:
            tx.do("ZREM", self._key, old)
        if new and old != new:
            tx.do("ZADD", self._key, 0, new)

    def of(self, folder: str) -> Iterator[list[str]]:
        """Each file's id, stamp and flag, by id."""
        redis, (start, end), skip = self.collection.store.redis, _range(folder), len(folder) + 1
        while page := redis.script("members", self._key, start, end, _PAGE, flags="no-writes"):
            members = page.split("\n")
            yield from [member[skip:].split("\0") for member in members]
            start = f"({members[-1]}"

    def count(self, folder: str) -> int:
        return int(self.collection.store.redis("ZLEXCOUNT", self._key, *_named_range(folder)))

    def sample(self, folder: str, most: int) -> list[str]:
        """Ids from all over the folder."""
        redis, count = self.collection.store.redis, self.count(folder)
        first = redis("ZLEXCOUNT", self._key, "-", _named_range(folder)[0])
        ranks = range(first, first + count, count // most + 1)
        found = redis.pipeline(*(("ZRANGE", self._key, rank, rank) for rank in ranks))
        return [member.split("\0")[1] for members in found for member in members]

    @property
    def _key(self) -> str:
        return self.collection.key("stamps")


def remembered(removed: SyncedFile) -> SyncedFile:
    """What is kept of a removed file that is gone: its hash, so that it stays out if it returns."""
    folder = removed.origin.folder
    name = _REMEMBERED + digest(f"{removed.sha256}{folder}")
    return removed.but(id=name, origin=Origin(folder=folder, path="", stamp=""))


def is_remembered(file_id: str) -> bool:
    return file_id.startswith(_REMEMBERED)


def _member(record: ImageRecord) -> str | None:
    if file := record.synced:
        is_stray = any(upload.stray for upload in record.uploads)
        flag = REMOVED if file is record.removed else STRAY if is_stray else ""
        return "\0".join([file.origin.folder, file.id, file.origin.full_stamp, flag])
    return None


def _range(folder: str) -> tuple[str, str]:
    return f"({folder}\0", f"({folder}\1"


def _named_range(folder: str) -> tuple[str, str]:
    """Without the files that are only remembered."""
    return f"({folder}\0\3", f"({folder}\1"
