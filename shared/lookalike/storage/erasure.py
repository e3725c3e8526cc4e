"""Erasing what is no longer wanted: replaced and deleted pictures, orphans, whole collections."""

import time
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby, islice

from lookalike.storage.bundles import Bundles
from lookalike.storage.collections import CollectionGoneError, CollectionStore
from lookalike.storage.documents import CollectionRecord, ImageRecord
from lookalike.storage.jobs import JobStore, active_jobs, start_job
from lookalike.storage.layout import (
    COLLECTIONS,
    DOOMED,
    Name,
    Place,
    collection_key,
    collection_path,
)
from lookalike.storage.ledger import Work
from lookalike.storage.servers.blobs import Blob, in_parallel
from lookalike.storage.servers.transaction import Transaction

_BATCH = 200
_TOMBSTONE = 10**12 - 1


def erase_leftovers(collection: CollectionStore, images: Sequence[str]) -> None:
    """Erase the objects of these image digests that their records no longer refer to."""

    def listing(image: str) -> list[Blob]:
        return list(collection.store.blobs.walk(Place(collection.uid, "images", image).prefix))

    _erase_unwanted(collection, dict(zip(images, in_parallel(listing, images), strict=True)), None)


def erase_orphans(collection: CollectionStore, feature_kinds: Collection[str]) -> None:
    """The same for every image, also for features of other kinds, and for unqueued bundles."""
    blobs = collection.store.blobs
    everything = blobs.walk(collection_path(collection.uid, "images"))
    folders = groupby(everything, lambda blob: Name.of(blob.path).parent)
    while batch := {image: list(found) for image, found in islice(folders, _BATCH)}:
        _erase_unwanted(
            collection, batch, {"record", "original", "parts", "thumbnail", *feature_kinds}
        )
    bundles = Bundles(collection)
    old = [blob.path for blob in blobs.walk(bundles.place.prefix) if _is_old(collection, blob)]
    queued = bundles.queued()
    if not collection.state().rebuild:
        blobs.remove(path for path in old if Name.of(path).number not in queued)


def _erase_unwanted(
    collection: CollectionStore, folders: dict[str, list[Blob]], kinds: Collection[str] | None
) -> None:
    # In one breath, since a missing record means nothing if Redis is wiped or being rebuilt.
    (uid, rebuild), records = collection.store.redis.snapshot(
        ["HMGET", collection.key(), "uid", "rebuild"],
        ["HMGET", collection.key("records"), *folders],
    )
    if uid is None:
        raise CollectionGoneError
    doomed = []
    for found, text in zip(folders.values(), records, strict=True):
        if text is None and rebuild:
            continue
        record = ImageRecord.model_validate_json(text) if text else ImageRecord()
        uploads = {upload.number for upload in record.uploads}
        for blob in found:
            _, number, kind = Name.of(blob.path)
            wanted = number == record.number if kind == "record" else number in uploads
            if wanted and (kinds is None or kind in kinds):
                continue
            # A number above the record's may belong to a write that is about to commit.
            if number <= record.number or _is_old(collection, blob):
                doomed.append(blob.path)
    collection.store.blobs.remove(doomed)


def _is_old(collection: CollectionStore, blob: Blob) -> bool:
    return blob.modified < time.time() - collection.store.settings.orphan_seconds


def delete_collection(collection: CollectionStore) -> JobStore:
    """It is gone at once. The job erases its data."""

    def change(tx: Transaction) -> tuple[JobStore, CollectionRecord]:
        record = collection.state().record
        for other in active_jobs(collection):
            if not other.ended:
                JobStore(collection.store, other.id).cancel(tx)
        job = start_job(tx, collection, "deletion")
        job.owe(tx)
        tx.set(COLLECTIONS, record.name, None)
        tx.set(collection.key(), "uid", None)
        doom(tx, collection, job.id)
        return job, record

    job, record = collection.store.transact(change)
    # Here alone Redis goes first. A tombstone left by a request that then failed would make a
    # rebuild discard a collection that had lived on.
    _bury(collection, record)
    return job


def doom(tx: Transaction, collection: CollectionStore, job: str = "", delay: float = 0) -> None:
    tx.do("SADD", DOOMED, collection.uid)
    collection.lane(Work.DROP, job).enqueue(tx, delay=delay)


def is_doomed(collection: CollectionStore) -> bool:
    """Only this licenses `erase_collection`: a collection is also missing from a wiped Redis."""
    return bool(collection.store.redis("SISMEMBER", DOOMED, collection.uid))


def erase_collection(collection: CollectionStore) -> None:
    store = collection.store
    # Without its settings a rebuild no longer takes it for a collection, so they go first, and
    # the tombstone, which has the highest number, last of them.
    for prefix in (collection_path(collection.uid, "settings"), collection_path(collection.uid)):
        paths = (blob.path for blob in store.blobs.walk(prefix))
        for batch in _batches(paths):
            store.blobs.remove(batch)
    for redis in filter(None, (store.cluster, store.redis)):
        redis.erase_matching(collection_key(collection.uid, "*"))


def _bury(collection: CollectionStore, record: CollectionRecord) -> None:
    path = Place(collection.uid, "settings").path(_TOMBSTONE, "record")
    collection.store.blobs.put(path, record.but(deleted=True).dump())


def _batches(paths: Iterable[str]) -> Iterable[list[str]]:
    rest = iter(paths)
    return iter(lambda: list(islice(rest, 1000)), [])
