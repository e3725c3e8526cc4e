"""The bin, as Redis holds it.

A record lists the entries of its id that are in the bin, which keeps their objects from being
erased. Each has a document of its own, so that reading a record does not parse them all.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from lookalike.api.errors import LookalikeError
from lookalike.schemas import BinItem, BinPage
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.documents import Binned, CollectionRecord, ImageRecord
from lookalike.storage.files.twins import Twins
from lookalike.storage.ledger import Work
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Reader, Transaction

DAY_SECONDS = 24 * 3600
_PAGE = 500


@dataclass(frozen=True)
class Bin:
    collection: CollectionStore

    def read(self, tx: Reader, entries: Iterable[int]) -> list[Binned]:
        """Those of the entries that are in the bin. A transaction holds them so."""
        found = tx.read(self.collection.key("bin"), list(map(str, entries)))
        return [Binned.model_validate_json(text) for text in found if text]

    def version(self, entry: int) -> Binned:
        if not (found := self.read(self.collection.store.reader, [entry])):
            raise LookalikeError("image_not_found", f"The bin has no version {entry} any more.")
        return found[0]

    def versions(self, tx: Reader, before: ImageRecord, after: ImageRecord) -> list[Binned]:
        """The earlier versions of the pictures that a record loses."""
        gone = before.entries - after.entries
        uploads = [*before.uploads, *(each.upload for each in self.read(tx, gone))]
        return self.read(tx, {e for each in uploads if each.number in gone for e in each.versions})

    def update(
        self, tx: Transaction, before: ImageRecord, after: ImageRecord, added: Sequence[Binned]
    ) -> None:
        """Follow a record's change. `added` are the pictures that `after` newly lists."""
        for each in self.read(tx, before.bin.keys() - after.bin.keys()):
            self._list(tx, each, listed=False)
        for each in added:
            self._list(tx, each, listed=True)

    def _list(self, tx: Transaction, binned: Binned, *, listed: bool) -> None:
        key, entry, step = self.collection.key, binned.upload.number, 1 if listed else -1
        text = binned.model_dump_json(exclude_defaults=True) if listed else None
        tx.set(key("bin"), str(entry), text)
        rank = f"{cursor_at(binned.number)}-{entry}"
        tx.mark(key("bin-order"), rank, listed=listed)
        tx.do("HINCRBY", key(), "binned", step)
        if not binned.upload.origin:
            tx.do("HINCRBY", key(), "binned_bytes", step * binned.upload.bytes)
        Twins(self.collection).list_binned(tx, binned, listed=listed)
        if not listed:
            tx.do("ZREM", key("bin-expiring"), entry)
        elif binned.expires:
            tx.do("ZADD", key("bin-expiring"), binned.left_at.timestamp(), entry)
            self.collection.lane(Work.EXPIRE_BIN).enqueue(tx, delay=min(self.seconds, DAY_SECONDS))

    @property
    def seconds(self) -> float:
        """How long it keeps a picture that expires."""
        return self.collection.store.settings.bin_days * DAY_SECONDS

    def oldest(self, limit: int) -> list[Binned]:
        """The next to expire."""
        store = self.collection.store
        entries = store.redis("ZRANGE", self.collection.key("bin-expiring"), 0, limit - 1)
        return self.read(store.reader, entries)

    def expiry(self, binned: Binned) -> datetime:
        return binned.left_at + timedelta(seconds=self.seconds)

    def latest(self, cursor: str | None, limit: int) -> tuple[list[Binned], str | None]:
        """The last to have left first, and the cursor to go on from."""
        store, start = self.collection.store, f"({cursor}" if cursor else "+"
        key = self.collection.key("bin-order")
        ranks = store.redis("ZRANGE", key, start, "-", "BYLEX", "REV", "LIMIT", 0, limit + 1)
        found = self.read(store.reader, (int(each.partition("-")[2]) for each in ranks[:limit]))
        return found, ranks[limit - 1] if ranks[limit:] else None

    def pages(self) -> Iterator[list[Binned]]:
        cursor: str | None = ""
        while cursor is not None:
            found, cursor = self.latest(cursor, _PAGE)
            yield found

    def page(self, cursor: str | None, limit: int) -> BinPage:
        (found, cursor), state = self.latest(cursor, limit), self.collection.state()
        items = [self._describe(state.record, each) for each in found]
        return BinPage(
            items=items, next_cursor=cursor, total=state.binned, bytes=state.binned_bytes
        )

    def _describe(self, home: CollectionRecord, binned: Binned) -> BinItem:
        upload = binned.upload
        return BinItem(
            **binned.model_dump(include={"id", "reason", "job", "left_at"}),
            **upload.model_dump(include={"label", "metadata", "sha256", "bytes"}),
            version=upload.number,
            expires_at=self.expiry(binned) if binned.expires else None,
            location=home.locate(upload.origin),
        )


def with_bins(store: Store, error: LookalikeError, only: list[str] | None = None) -> LookalikeError:
    """If the error is that a store is full, add what the bins hold, or `only` some collections'."""
    if error.code != "storage_full":
        return error
    found = []
    with suppress(LookalikeError):
        for name, uid in collection_uids(store).items():
            if name in (only or [name]) and (state := CollectionStore(store, uid).state()).binned:
                found.append((state.binned_bytes, state.binned, name))
    sentences = [
        f"The bin of {name} holds {count:,} picture{'s' * (count > 1)} ({size / 1e6:,.1f} MB), "
        f"which `lookalike bin {name} --empty` erases."
        for size, count, name in sorted(found, reverse=True)[:3]
    ]
    return LookalikeError(error.code, " ".join([error.message, *sentences]))


def cursor_at(number: int) -> str:
    """From here `Bin.latest` goes through the pictures that left before this write."""
    return f"{number:012d}"
