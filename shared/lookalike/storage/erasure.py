"""Erasing what is no longer wanted: replaced and deleted pictures, orphans, whole collections."""

import time
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby, islice

from lookalike.storage.blobs import Blob, in_parallel
from lookalike.storage.bundles import Bundles
from lookalike.storage.collections import CollectionGoneError, Shelf
from lookalike.storage.documents import CollectionRecord, ImageRecord
from lookalike.storage.jobs import JobFile, active_jobs, start_job
from lookalike.storage.layout import (
    COLLECTIONS,
    DOOMED,
    Name,
    Place,
    collection_key,
    collection_path,
)
from lookalike.storage.ledger import Work
from lookalike.storage.transaction import Transaction

_BATCH = 200
_TOMBSTONE = 10**12 - 1


def erase_leftovers(shelf: Shelf, images: Sequence[str]) -> None:
    """Erase the objects of these image digests that their records no longer refer to."""

    def listing(image: str) -> list[Blob]:
        return list(shelf.store.blobs.walk(Place(shelf.uid, "images", image).prefix))

    _erase_unwanted(shelf, dict(zip(images, in_parallel(listing, images), strict=True)), None)


def erase_orphans(shelf: Shelf, feature_kinds: Collection[str]) -> None:
    """The same for every image, also for features of other kinds, and for unqueued bundles."""
    blobs = shelf.store.blobs
    everything = blobs.walk(collection_path(shelf.uid, "images"))
    folders = groupby(everything, lambda blob: Name.of(blob.path).parent)
    while batch := {image: list(found) for image, found in islice(folders, _BATCH)}:
        _erase_unwanted(shelf, batch, {"record", "original", "thumbnail", *feature_kinds})
    bundles = Bundles(shelf)
    old = [blob.path for blob in blobs.walk(bundles.place.prefix) if _is_old(shelf, blob)]
    queued = bundles.queued()
    if not shelf.state().rebuild:
        blobs.remove(path for path in old if Name.of(path).number not in queued)


def _erase_unwanted(
    shelf: Shelf, folders: dict[str, list[Blob]], kinds: Collection[str] | None
) -> None:
    # In one breath, since a missing record means nothing if Redis is wiped or being rebuilt.
    (uid, rebuild), records = shelf.store.redis.snapshot(
        ["HMGET", shelf.key(), "uid", "rebuild"], ["HMGET", shelf.key("records"), *folders]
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
            if number <= record.number or _is_old(shelf, blob):
                doomed.append(blob.path)
    shelf.store.blobs.remove(doomed)


def _is_old(shelf: Shelf, blob: Blob) -> bool:
    return blob.modified < time.time() - shelf.store.settings.orphan_seconds


def delete_collection(shelf: Shelf) -> JobFile:
    """It is gone at once. The job erases its data."""

    def change(tx: Transaction) -> tuple[JobFile, CollectionRecord]:
        record = shelf.state().record
        for other in active_jobs(shelf):
            if not other.ended:
                JobFile(shelf.store, other.id).cancel(tx)
        job = start_job(tx, shelf, "deletion")
        job.owe(tx)
        tx.set(COLLECTIONS, record.name, None)
        tx.set(shelf.key(), "uid", None)
        doom(tx, shelf, job.id)
        return job, record

    job, record = shelf.store.transact(change)
    # Here alone Redis goes first. A tombstone left by a request that then failed would make a
    # rebuild discard a collection that had lived on.
    _bury(shelf, record)
    return job


def doom(tx: Transaction, shelf: Shelf, job: str = "", delay: float = 0) -> None:
    tx.do("SADD", DOOMED, shelf.uid)
    shelf.lane(Work.DROP, job).enqueue(tx, delay=delay)


def is_doomed(shelf: Shelf) -> bool:
    """Only this licenses `erase_collection`: a collection is also missing from a wiped Redis."""
    return bool(shelf.store.redis("SISMEMBER", DOOMED, shelf.uid))


def erase_collection(shelf: Shelf) -> None:
    store = shelf.store
    # Without its settings a rebuild no longer takes it for a collection, so they go first, and
    # the tombstone, which has the highest number, last of them.
    for prefix in (collection_path(shelf.uid, "settings"), collection_path(shelf.uid)):
        paths = (blob.path for blob in store.blobs.walk(prefix))
        for batch in _batches(paths):
            store.blobs.remove(batch)
    cursor = None
    while cursor != "0":
        pattern = collection_key(shelf.uid, "*")
        cursor, keys = store.redis("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 1000)
        if keys:
            store.redis("UNLINK", *keys)


def _bury(shelf: Shelf, record: CollectionRecord) -> None:
    path = Place(shelf.uid, "settings").path(_TOMBSTONE, "record")
    shelf.store.blobs.put(path, record.but(deleted=True).dump())


def _batches(paths: Iterable[str]) -> Iterable[list[str]]:
    rest = iter(paths)
    return iter(lambda: list(islice(rest, 1000)), [])
