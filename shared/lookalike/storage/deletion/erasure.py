"""Erasing what a record says is no longer wanted: pictures, and collections.

That Redis does not know of an object is never a reason to erase it.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from lookalike.api.errors import LookalikeError
from lookalike.storage.audit import StoredCollection, image_folders, known_of, stored_paths
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import CollectionRecord
from lookalike.storage.layout import (
    DOOMED,
    STATE_PATTERNS,
    Name,
    Place,
    collection_key,
    collection_path,
    lanes_key,
    plan_path,
)
from lookalike.storage.ledger import Lane, Work
from lookalike.storage.servers.blobs import in_parallel
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundles
from lookalike.storage.work.jobs import JobStore, active_jobs, start_job

_BATCH = 200
# A tombstone is a settings record marked `deleted`. Its number puts it after all the others.
_TOMBSTONE_NUMBER = 10**12 - 1


def erase_leftovers(collection: CollectionStore, images: Sequence[str]) -> None:
    """Erase the objects of these image digests that their records have superseded."""
    listings = in_parallel(lambda image: list(stored_paths(collection, "images", image)), images)
    _erase_unwanted(collection, dict(zip(images, listings, strict=True)))


def erase_orphans(collection: CollectionStore, kinds: Collection[str], before: int) -> None:
    """Erase every image's superseded objects, signals not in `kinds`, and what crashes left.

    A crash leaves writes that never committed. Only those numbered below `before` are erased.
    """
    for folders in image_folders(collection, _BATCH):
        _erase_unwanted(collection, folders, kinds, before)
    bundles = Bundles(collection)
    for number in bundles.never_queued(before):
        collection.store.transact(partial(bundles.erase, number=number))


def _erase_unwanted(
    collection: CollectionStore,
    folders: Mapping[str, Sequence[str]],
    kinds: Collection[str] | None = None,
    before: int = 0,
) -> None:
    unwanted = []
    for paths, (record, unsettled) in zip(
        folders.values(), known_of(collection, folders), strict=True
    ):
        entries = record.entries
        for path in paths:
            _, number, kind = Name.of(path)
            wanted = number == record.number if kind == "record" else number in entries
            # Only the kinds of signals have a version, after a hyphen.
            outdated = kinds is not None and "-" in kind and kind not in kinds
            if wanted and not outdated:
                continue
            if number <= record.number or number == unsettled < before:
                unwanted.append(path)
    collection.store.blobs.remove(unwanted)


def delete_collection(collection: CollectionStore) -> JobStore:
    """It is gone at once. The job erases its data."""

    def change(tx: Transaction) -> tuple[JobStore, CollectionRecord]:
        record = collection.state().record
        for other in active_jobs(collection):
            if not other.ended:
                JobStore(collection.store, other.id).cancel(tx)
        job = start_job(tx, collection, "deletion")
        job.add_pending(tx)
        collection.unlist(tx, record.name)
        tx.set(collection.key(), "uid", None)
        doom(tx, collection, job.id)
        tx.stores = True
        return job, record

    job, record = collection.store.transact(change)
    # Unlike other writes, this one reaches Redis before the bucket. If the tombstone came first
    # and the transaction failed, a rebuild would discard a collection that is still in use.
    _write_tombstone(collection, record)
    blobs = collection.store.blobs
    blobs.remove([blob.path for blob in blobs.walk(plan_path(record.name, ""))])
    return job


def doom(tx: Transaction, collection: CollectionStore, job: str = "", delay: float = 0) -> None:
    tx.do("SADD", DOOMED, collection.uid)
    collection.lane(Work.DROP, job).enqueue(tx, delay=delay)


def is_doomed(collection: CollectionStore) -> bool:
    """Whether it is marked for erasing. Its absence proves nothing: Redis may have been emptied."""
    return bool(collection.store.redis("SISMEMBER", DOOMED, collection.uid))


def erase_collection(collection: CollectionStore, *, requested: bool) -> None:
    """One with live settings in the bucket is erased only if a user has `requested` that."""
    found, blobs = StoredCollection.read(collection), collection.store.blobs
    if found.record and found.is_live:
        if not requested:
            return
        _write_tombstone(collection, found.record)
    # The settings go first and the tombstone last, so that no rebuild brings back half of it.
    for prefix in (collection_path(collection.uid, "settings"), collection_path(collection.uid)):
        paths = (blob.path for blob in blobs.walk(prefix))
        blobs.remove(path for path in paths if path != _tombstone_path(collection))
    blobs.remove([_tombstone_path(collection)])
    _erase_keys(collection.store, collection_key(collection.uid, "*"))


def forget_collection(collection: CollectionStore, sparing: str = "") -> None:
    """Take a collection's state, jobs and work out of Redis. Its name and one job stay."""
    store, uid = collection.store, collection.uid
    # From here on no transaction on it commits.
    store.transact(lambda tx: tx.set(collection.key(), "uid", None))
    for pool in {kind.value.pool for kind in Work}:
        for lane in store.redis("ZRANGE", lanes_key(pool), 0, -1):
            if (parsed := Lane.parse(lane)).uid == uid and not (sparing and parsed.job == sparing):
                store.transact(parsed.erase)
    for job in set(store.redis("ZRANGE", collection.key("jobs"), 0, -1)) - {sparing}:
        store.transact(partial(JobStore(store, job).forget, collection=collection))
    _erase_keys(store, collection_key(uid, "*"))


def forget_everything(store: Store) -> None:
    """Take out of Redis all that it knows of the bucket. Other programs' keys stay."""
    for pattern in STATE_PATTERNS:
        _erase_keys(store, pattern)


def _erase_keys(store: Store, pattern: str) -> None:
    for redis in filter(None, (store.redis, store.cluster)):
        redis.erase_matching(pattern)


def _tombstone_path(collection: CollectionStore) -> str:
    return Place(collection.uid, "settings").path(_TOMBSTONE_NUMBER, "record")


def _write_tombstone(collection: CollectionStore, record: CollectionRecord) -> None:
    try:
        collection.store.blobs.put(_tombstone_path(collection), record.but(deleted=True).dump())
    except LookalikeError as error:
        # A full store must not stop a deletion, which is how a user makes room.
        if error.code != "storage_full":
            raise
