"""Rebuilding Redis from the object store."""

import time
from collections.abc import Iterator
from itertools import groupby, islice

from lookalike.api.errors import LookalikeError
from lookalike.api.stored_format import FORMAT, check_format
from lookalike.storage.access import restore_keys
from lookalike.storage.bundles import Bundles
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import CollectionRecord, FileOutcome, Generation, ImageRecord
from lookalike.storage.erasure import doom, is_doomed
from lookalike.storage.index import IndexStore
from lookalike.storage.intake import CHUNK
from lookalike.storage.jobs import JobStore, start_job
from lookalike.storage.layout import (
    API_KEYS_PATH,
    COLLECTIONS,
    COLLECTIONS_PATH,
    DOOMED,
    FORMAT_PATH,
    INSTALLATION,
    Folder,
    Name,
    collection_path,
)
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.blobs import Blob, MissingBlobError, in_parallel
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction

# Room for numbers that were handed out just before Redis was lost, to writers still at work.
_NUMBER_GAP = 10_000


def check_installation(store: Store) -> None:
    """Raise unless Redis holds this bucket's state. A new installation is set up here."""
    if found := store.redis("GET", INSTALLATION):
        return check_format(int(found))
    check_bucket(store)
    stored = (
        next(store.blobs.walk(p, deep=False), None) for p in (COLLECTIONS_PATH, API_KEYS_PATH)
    )
    if any(stored) and not store.redis("EXISTS", INSTALLATION):
        raise LookalikeError(
            "rebuild_needed",
            "Redis is empty, but the object store holds this service's data. "
            "Run `lookalike rebuild` to restore it.",
        )
    store.redis("SET", INSTALLATION, FORMAT)
    return None


def check_bucket(store: Store) -> None:
    store.blobs.create()
    try:
        check_format(int(store.blobs.get(FORMAT_PATH)))
    except MissingBlobError:
        store.blobs.put(FORMAT_PATH, str(FORMAT).encode())


def start_rebuild(store: Store) -> list[JobStore]:
    """A job for each stored collection that Redis lacks. The others are left as they are."""
    check_bucket(store)
    restore_keys(store)
    found: list[tuple[CollectionStore, CollectionRecord]] = []
    for folder in store.blobs.walk(COLLECTIONS_PATH, deep=False):
        collection = CollectionStore(store, folder.path.split("/")[1])
        settings = _listing(collection, "settings")
        record = settings and CollectionRecord.model_validate_json(
            store.blobs.get(settings[-1].path)
        )
        if not record or record.deleted:
            # Half erased, or half restored and perhaps still being written.
            delay = 0 if record else store.settings.orphan_seconds
            store.transact(lambda tx: doom(tx, collection, delay=delay))  # noqa: B023
        elif not is_doomed(collection):
            found.append((collection, record))
    # Two gateways can race to create a name. Whichever lost never got any images.
    found.sort(
        key=lambda each: not any(_walk(each[0], "images")) and not _listing(each[0], "bundles")
    )
    jobs = [job for each in found if (job := reopen(*each))]
    store.redis("SET", INSTALLATION, FORMAT)
    return jobs


def reopen(collection: CollectionStore, record: CollectionRecord) -> JobStore | None:
    """Start to bring a stored collection into Redis, unless its name is there already."""

    def change(tx: Transaction) -> JobStore | None:
        if tx.get(COLLECTIONS, record.name):
            return None
        tx.do("SREM", DOOMED, collection.uid)
        collection.open(tx, record)
        job = start_job(tx, collection, "rebuild")
        collection.put(tx, rebuild=job.id)
        job.owe(tx)
        collection.lane(Work.REBUILD, job.id).enqueue(tx)
        return job

    return collection.store.transact(change, grows=True)


def rebuild_collection(collection: CollectionStore, lease: Lease) -> None:
    """Restore the records, and queue their pictures for encoding from their stored features."""
    store, job = collection.store, JobStore(collection.store, lease.lane.job)
    started = time.time()
    highest = max(
        Name.of(blob.path).number for blob in store.blobs.walk(collection_path(collection.uid))
    )
    generation = _latest_generation(collection)

    def begin(tx: Transaction) -> None:
        lease.check(tx)
        if tx.get(collection.key(), "numbers") is None:
            collection.put(tx, numbers=highest + _NUMBER_GAP, serving=generation)
            job.report(tx, "restoring", started)

    store.transact(begin)
    folders = groupby(_walk(collection, "images"), lambda blob: Name.of(blob.path).parent)
    while batch := {image: list(found) for image, found in islice(folders, CHUNK)}:
        found = in_parallel(lambda blobs: _latest_record(store, blobs), batch.values())
        records = {image: record for image, record in zip(batch, found, strict=True) if record}
        store.transact(lambda tx: _restore(tx, collection, lease, records), grows=True)  # noqa: B023

    def end(tx: Transaction) -> None:
        _resume_bundles(tx, collection)
        job.settle(tx)
        collection.lane(Work.PLAN).enqueue(tx)
        collection.lane(Work.TIDY).enqueue(tx)
        lease.finish(tx)

    store.transact(end)


def _restore(
    tx: Transaction, collection: CollectionStore, lease: Lease, records: dict[str, ImageRecord]
) -> None:
    lease.check(tx)
    job, serving = JobStore(collection.store, lease.lane.job), collection.models(tx)[0]
    known = tx.read(collection.key("records"), list(records))
    for (image, record), restored in zip(records.items(), known, strict=True):
        if restored:
            continue
        pending = record.pending and record.pending.but(job=job.id)
        Catalog(collection).apply(tx, image, record.but(pending=pending))
        if pending:
            job.record(tx, FileOutcome(id=record.id, status="queued", sha256=pending.sha256))
            collection.lane(Work.EXTRACT, job.id).enqueue(tx, [record.id])
        elif record.current:
            job.record(tx, FileOutcome(id=record.id, status="indexed"))
        if record.current and serving:
            job.owe(tx)
            collection.lane(Work.ENCODE, job.id).enqueue(tx, [record.current.number])


def _resume_bundles(tx: Transaction, collection: CollectionStore) -> None:
    """Those that came in one job go on in one job, so that a manifest still meets its archive."""
    bundles = Bundles(collection)
    names = (Name.of(blob.path) for blob in _walk(collection, "bundles"))
    jobs: dict[str, JobStore] = {}
    for bundle in (bundles.stored(name.number) for name in names if name.kind == "record"):
        if bundle.job not in jobs:
            jobs[bundle.job] = start_job(tx, collection, bundle.job_kind)
        bundles.queue(tx, bundle, jobs[bundle.job])


def _latest_record(store: Store, blobs: list[Blob]) -> ImageRecord | None:
    """The record with the highest number, less the uploads that failed or have been erased."""
    names = {blob.path: Name.of(blob.path) for blob in blobs}
    paths = [path for path, name in names.items() if name.kind == "record"]
    if not paths:
        return None
    record = ImageRecord.model_validate_json(store.blobs.get(max(paths)))
    present = {name.number for name in names.values() if name.kind == "original"}
    current, pending = (
        upload if upload and upload.number in present and not upload.failed else None
        for upload in (record.current, record.pending)
    )
    return record.but(current=current, pending=pending, id=record.id if current or pending else "")


def _latest_generation(collection: CollectionStore) -> Generation | None:
    names = [Name.of(blob.path) for blob in _listing(collection, "index")]
    for name in reversed(names):
        if name.kind == "generation":
            generation = Generation.model_validate_json(IndexStore(collection).read(*name[1:]))
            if generation.components <= {name.number for name in names}:
                return generation.but(number=name.number)
    return None


def _walk(collection: CollectionStore, folder: Folder) -> Iterator[Blob]:
    return collection.store.blobs.walk(collection_path(collection.uid, folder))


def _listing(collection: CollectionStore, folder: Folder) -> list[Blob]:
    return list(_walk(collection, folder))
