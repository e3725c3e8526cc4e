"""A collection's watches, and the pictures that wait to be screened for them."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lookalike.api.errors import LookalikeError, too_large
from lookalike.schemas import Watch
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.documents import CollectionRecord, Upload, WatchRecord
from lookalike.storage.layout import COLLECTIONS, WATCHERS, deferred_key, digest
from lookalike.storage.ledger import Work
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Reader, Transaction

_MAX_WATCHES = 100


@dataclass(frozen=True)
class Watching:
    """A watch, with its two collections. The list goes by name, and may not exist just now."""

    collection: CollectionStore
    name: str
    """The name of the watching collection."""
    watch: WatchRecord
    against: str
    listed: CollectionStore | None

    @property
    def key(self) -> str:
        """How the ledger's items name it. Those of `Work.SCREEN` add an entry and a part."""
        return f"{self.collection.uid}-{self.watch.id}"

    @property
    def sides(self) -> set[CollectionStore]:
        return {self.collection, self.listed or self.collection}

    def queue(self, tx: Transaction, side: CollectionStore, entries: Iterable[int]) -> None:
        side.lane(Work.SCREEN).enqueue(tx, (f"{self.key} {entry} 0" for entry in entries))

    def queue_parts(self, tx: Transaction, side: CollectionStore, upload: Upload) -> None:
        """The file's other parts: `queue` queues only the first."""
        parts = range(1, upload.part_count)
        side.lane(Work.SCREEN).enqueue(tx, (f"{self.key} {upload.number} {n}" for n in parts))

    def defer(self, tx: Transaction, side: CollectionStore, entries: Sequence[int]) -> None:
        """Have them screened once both collections are ready, which may take days."""
        for entry in entries:
            tx.do("SADD", deferred_key(side.uid, self.key), entry)
        if entries:
            side.lane(Work.RESUME).enqueue(tx, [self.key])

    def fail(self, tx: Transaction, side: CollectionStore, entry: int) -> None:
        tx.do("SADD", self._failed_key(side), entry)

    def retry(self, tx: Transaction) -> None:
        """Screen again the pictures that have failed."""
        for side in self.sides:
            deferred = deferred_key(side.uid, self.key)
            tx.do("SUNIONSTORE", deferred, deferred, self._failed_key(side))
            tx.do("UNLINK", self._failed_key(side))
            side.lane(Work.RESUME).enqueue(tx, [self.key])

    def describe(self) -> Watch:
        redis = self.collection.store.redis
        return Watch(
            name=self.watch.name,
            against=self.against,
            list_missing=not self.listed,
            created_at=self.watch.created_at,
            waiting=sum(redis("SCARD", deferred_key(side.uid, self.key)) for side in self.sides),
            failed=sum(redis("SCARD", self._failed_key(side)) for side in self.sides),
        )

    def _failed_key(self, side: CollectionStore) -> str:
        return deferred_key(side.uid, f"{self.key}-failed")


def is_rebuilding(tx: Reader, collection: CollectionStore) -> bool:
    """A rebuild begins by erasing the collection's state, and leaves only its name listed."""
    uid, job = tx.read(collection.key(), ["uid", "rebuild"])
    return bool(job) if uid else collection.uid in collection_uids(collection.store).values()


def being_rebuilt() -> LookalikeError:
    return LookalikeError("unavailable", "A collection is being rebuilt.")


def watches_of(tx: Reader, collection: CollectionStore) -> list[Watching]:
    """Empty if the collection is gone."""
    if not (record := _record(tx, collection)):
        return []
    found = []
    for watch in record.watches:
        uid = tx.get(COLLECTIONS, against := watch.against or record.name)
        listed = CollectionStore(collection.store, uid) if uid else None
        found.append(Watching(collection, record.name, watch, against, listed))
    return found


def find_watching(store: Store, key: str) -> Watching | None:
    """None if the watch or its collection has been deleted."""
    collection = CollectionStore(store, key.partition("-")[0])
    found = watches_of(store.reader, collection)
    if not found and is_rebuilding(store.reader, collection):
        raise being_rebuilt()
    return next((each for each in found if each.key == key), None)


def concerning(tx: Transaction, collection: CollectionStore) -> list[Watching]:
    """The collection's own watches, and those whose list it is."""
    record = _record(tx, collection)
    others = (tx.get(WATCHERS, digest(record.name)) or "").split() if record else []
    watchers = (CollectionStore(collection.store, uid) for uid in {collection.uid, *others})
    return [each for one in watchers for each in watches_of(tx, one) if collection in each.sides]


def list_as_watcher(tx: Transaction, collection: CollectionStore, record: CollectionRecord) -> None:
    """Note this collection under the names of its lists. A note that is out of date is harmless."""
    for field in {digest(watch.against) for watch in record.watches if watch.against}:
        uids = {collection.uid, *(tx.get(WATCHERS, field) or "").split()}
        tx.set(WATCHERS, field, " ".join(sorted(uids)))


def set_watch(collection: CollectionStore, name: str, against: str | None) -> None:
    """With no list, delete it. With the same list again, it retries."""

    def change(tx: Transaction) -> None:
        collection.check(tx)
        record = _record(tx, collection)
        assert record
        for each in watches_of(tx, collection):
            if each.watch.name == name:
                each.retry(tx)  # If the watch ends, that only clears its failures away.
                if each.against == against:
                    return
                if against:
                    message = (
                        f"The watch {name} is against {each.against}. "
                        "To change its list, first delete the watch, which deletes its alerts."
                    )
                    raise LookalikeError("watch_exists", message, 409)
        watches = [each for each in record.watches if each.name != name]
        if against:
            if len(watches) >= _MAX_WATCHES:
                raise too_large(f"{record.name} has {len(watches)} watches", str(_MAX_WATCHES))
            other = None if against == record.name else against
            watches.append(WatchRecord(id=secrets.token_hex(4), name=name, against=other))
        record = record.but(watches=tuple(watches))
        collection.write_record(tx, collection.numbers()[0], record)
        collection.put(tx, record=record)
        list_as_watcher(tx, collection, record)

    collection.store.transact(change)


def named_watch(collection: CollectionStore, name: str) -> Watching:
    for each in watches_of(collection.store.reader, collection):
        if each.watch.name == name:
            return each
    raise LookalikeError("watch_not_found", f"The collection has no watch named {name}.", 404)


def _record(tx: Reader, collection: CollectionStore) -> CollectionRecord | None:
    uid, record = tx.read(collection.key(), ["uid", "record"])
    return CollectionRecord.model_validate_json(record) if uid and record else None
