"""Finding the pictures of one source that have the same bytes, alive or in the bin.

One sorted set holds them as `CONTENT a ENTRY` and `CONTENT b NAME \\0 ID \\0 ENTRY`, where CONTENT
is a hash of the source and the SHA-256. It is derived from the records. A picture that has no
source has no twins, since it cannot be told whose it is.
"""

from dataclasses import dataclass

from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Binned, Upload
from lookalike.storage.layout import digest
from lookalike.storage.servers.transaction import Transaction

# A blank placeholder can have thousands, and any of them is as good as another.
_MOST = 16


@dataclass(frozen=True)
class Twins:
    collection: CollectionStore

    def list_living(self, tx: Transaction, upload: Upload, *, listed: bool) -> None:
        if upload.source:
            member = f"{_content(upload.source, upload.sha256)}a\0{upload.number:012d}"
            tx.mark(self._key, member, listed=listed)

    def list_binned(self, tx: Transaction, binned: Binned, *, listed: bool) -> None:
        if source := binned.upload.source:
            prefix = _binned_prefixes(source, binned.upload.sha256, binned.id)[0]
            tx.mark(self._key, f"{prefix}{binned.upload.number:012d}", listed=listed)

    def living(self, tx: Transaction, source: str, sha256: str) -> list[int]:
        """Their entries, latest first."""
        prefix = f"{_content(source, sha256)}a\0"
        return self._entries(prefix) if self._any(tx, prefix) else []

    def binned(self, tx: Transaction, source: str, sha256: str, image_id: str) -> list[int]:
        """Those that had this id come first, and then those that had its file name."""
        prefixes = _binned_prefixes(source, sha256, image_id)
        if not self._any(tx, prefixes[-1]):
            return []
        return list(dict.fromkeys(entry for each in prefixes for entry in self._entries(each)))

    def binned_as(self, source: str, sha256: str, image_id: str) -> list[int]:
        """Only those that had this very id."""
        return self._entries(_binned_prefixes(source, sha256, image_id)[0])

    def _any(self, tx: Transaction, prefix: str) -> bool:
        """Counting holds the transaction to them, so twins that land at once still meet."""
        return bool(tx.ask("ZLEXCOUNT", self._key, *_range(prefix)))

    def _entries(self, prefix: str) -> list[int]:
        start, end = _range(prefix)
        redis = self.collection.store.redis
        members = redis("ZRANGE", self._key, end, start, "BYLEX", "REV", "LIMIT", 0, _MOST)
        return [int(member.rpartition("\0")[2]) for member in members]

    @property
    def _key(self) -> str:
        return self.collection.key("twins")


def _content(source: str, sha256: str) -> str:
    return digest(f"{sha256}{source}")[:24]


def _binned_prefixes(source: str, sha256: str, image_id: str) -> list[str]:
    """From the narrowest to the widest."""
    words = [f"{_content(source, sha256)}b", image_id.rpartition("/")[2], image_id]
    return ["\0".join(words[:count]) + "\0" for count in (3, 2, 1)]


def _range(prefix: str) -> tuple[str, str]:
    return f"({prefix}", f"({prefix[:-1]}\1"
