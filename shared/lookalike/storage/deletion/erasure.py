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
_TOMBSTONE = 10**12 - 1


def erase_leftovers(collection: CollectionStore, images: Sequence[str]) -> None:
    """Erase the objects of these image digests that their records have superseded."""
    listings = in_parallel(lambda image: list(stored_paths(collection, "images", image)), images)
    _erase_unwanted(collection, dict(zip(images, listings, strict=True)))


def erase_orphans(collection: CollectionStore, kinds: Collection[str], before: int) -> None:
    """The same for every image, and also signals of other `kinds` and what a crash left.

    That is a write with a number below `before`, which Redis knows never to have committed.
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
    doomed = []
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
                doomed.append(path)
    collection.store.blobs.remove(doomed)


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
    # Here alone Redis goes first. A tombstone left by a request that then failed would make a
    # rebuild discard a collection that had lived on.
    _bury(collection, record)
    blobs = collection.store.blobs
    blobs.remove([blob.path for blob in blobs.walk(plan_path(record.name, ""))])
    return job


def doom(tx: Transaction, collection: CollectionStore, job: str = "", delay: float = 0) -> None:
    tx.do("SADD", DOOMED, collection.uid)
    collection.lane(Work.DROP, job).enqueue(tx, delay=delay)


def is_doomed(collection: CollectionStore) -> bool:
    """Only this licenses `erase_collection`: a collection is also missing from a wiped Redis."""
    return bool(collection.store.redis("SISMEMBER", DOOMED, collection.uid))


def erase_collection(collection: CollectionStore, *, requested: bool) -> None:
    """Unless a user has `requested` it, it must be buried already or never have been whole."""
    found, blobs = StoredCollection.read(collection), collection.store.blobs
    if found.record and found.is_live:
        if not requested:
            return
        _bury(collection, found.record)
    # The settings go first and the tombstone last, so that no rebuild brings back half of it.
    for prefix in (collection_path(collection.uid, "settings"), collection_path(collection.uid)):
        paths = (blob.path for blob in blobs.walk(prefix))
        blobs.remove(path for path in paths if path != _tombstone(collection))
    blobs.remove([_tombstone(collection)])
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


def _tombstone(collection: CollectionStore) -> str:
    return Place(collection.uid, "settings").path(_TOMBSTONE, "record")


def _bury(collection: CollectionStore, record: CollectionRecord) -> None:
    try:
        collection.store.blobs.put(_tombstone(collection), record.but(deleted=True).dump())
    except LookalikeError as error:
        # Erasing a collection is how a user makes room.
        if error.code != "storage_full":
            raise
