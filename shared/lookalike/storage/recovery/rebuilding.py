"""Rebuilding Redis from the object store."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice

from pydantic import ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error
from lookalike.storage.access.keys import restore_keys
from lookalike.storage.adding.intake import CHUNK
from lookalike.storage.audit import (
    AUDIT_SECONDS,
    StoredCollection,
    UnusableRecordError,
    check_whole,
    differences,
    image_folders,
    index_is_whole,
    stored_bin,
    stored_collections,
    stored_paths,
    stored_record,
)
from lookalike.storage.collections import CollectionGoneError, CollectionStore, collection_uids
from lookalike.storage.deletion.erasure import doom, forget_collection, forget_everything, is_doomed
from lookalike.storage.documents import Binned, CollectionRecord, ImageRecord
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.generations import Generation
from lookalike.storage.layout import (
    COLLECTIONS,
    DOOMED,
    INSTALLATION,
    PAIRING,
    REBUILDING,
    Name,
    collection_path,
)
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.recovery.installation import (
    check_bucket,
    check_installation,
    check_right_bucket,
    pair_with_bucket,
)
from lookalike.storage.search.index import IndexStore
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.storage.servers.durability import check_eviction
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.watches.alerts import restore_alerts
from lookalike.storage.watches.watches import concerning, list_as_watcher
from lookalike.storage.webhooks.records import restore_webhooks
from lookalike.storage.work.bundles import Bundles
from lookalike.storage.work.jobs import (
    FileOutcome,
    JobStore,
    activate,
    active_jobs,
    new_job,
    start_job,
)

# Room for numbers that were handed out just before Redis was lost, to writers still at work.
_NUMBER_GAP = 10_000
_LOCK_SECONDS = 60
_BEGUN = "A rebuild has begun. If it broke off, it must be run again."


def start_rebuild(store: Store) -> list[JobStore]:
    """A job for each collection on which Redis and the bucket differ. The others are left alone."""
    check_bucket(store)
    check_eviction(store.redis)
    with _rebuild_lock(store):
        try:
            check_installation(store)
        except LookalikeError as error:
            if error.code != "rebuild_needed":
                raise
            _start_afresh(store)
        restore_keys(store)
        restore_webhooks(store)
        known = {uid: name for name, uid in collection_uids(store).items()}
        found = {each.collection.uid: each for each in stored_collections(store)}
        jobs = []
        for uid, name in known.items():
            stored = found.pop(uid, None) or StoredCollection.read(CollectionStore(store, uid))
            jobs.append(_rebuild_listed(stored, name, AUDIT_SECONDS / len(known)))
        # Of two collections with one name, the later one that has pictures keeps it.
        jobs += map(_rebuild_unlisted, sorted(found.values(), key=_name_priority, reverse=True))
        store.transact(lambda tx: tx.set(PAIRING, "fault", None))
    return [job for job in jobs if job]


@contextmanager
def _rebuild_lock(store: Store) -> Iterator[None]:
    if not store.redis("SET", REBUILDING, "", "NX", "EX", _LOCK_SECONDS):
        raise LookalikeError("overloaded", "Another rebuild is just starting.")
    try:
        yield
    finally:
        store.redis("DEL", REBUILDING)


def _start_afresh(store: Store) -> None:
    """Empty Redis and pair it with the bucket, in place of any other Redis."""
    check_right_bucket(store)
    store.transact(lambda tx: tx.set(PAIRING, "fault", _BEGUN))
    forget_everything(store)
    store.redis.pipeline(["DEL", INSTALLATION], ["HDEL", PAIRING, "id", "clock", "marked"])
    pair_with_bucket(store)
    own = store.marks.pairing().id
    store.blobs.remove(mark.path for mark in store.marks.stored() if mark.id != own)


def _name_priority(found: StoredCollection) -> tuple[bool, float]:
    return found.has_pictures, found.record.created_at.timestamp() if found.record else 0


def _rebuild_listed(found: StoredCollection, name: str, seconds: float) -> JobStore | None:
    """For a collection that Redis lists."""
    collection, store = found.collection, found.collection.store
    if found.record is None and found.has_pictures:
        with suppress(CollectionGoneError):
            record = collection.state().record
            store.transact(lambda tx: collection.write_record(tx, collection.numbers()[0], record))
            found = StoredCollection(collection, record)
    if found.record and found.is_live:
        try:
            if not _needs_rebuild(collection, name, seconds):
                return None
        except TimeoutError:
            return store.transact(
                lambda tx: _queue(tx, collection, start_job(tx, collection, "rebuild"))
            )
        forget_collection(collection)
        return reopen(collection, found.record.but(name=name))
    forget_collection(collection)
    store.transact(lambda tx: collection.unlist(tx, name))
    message = f"The bucket no longer holds {name}."
    return _rebuild_unlisted(found) or _failed_job(collection, message)


def _needs_rebuild(collection: CollectionStore, name: str, seconds: float = math.inf) -> bool:
    try:
        check_whole(collection, name, writing=True)
        unfinished = {job.id for job in active_jobs(collection) if not job.ended}
    except LookalikeError as error:
        if error.code not in ("rebuild_needed", "job_not_found"):
            raise
        return True
    if collection.rebuild_job() in unfinished:
        return False
    return not index_is_whole(collection) or any(differences(collection, seconds))


def _rebuild_unlisted(found: StoredCollection) -> JobStore | None:
    """For a collection that only the bucket has."""
    collection, record = found.collection, found.record
    if record and record.deleted:
        collection.store.transact(lambda tx: doom(tx, collection))
        return None
    if is_doomed(collection):
        return None
    if record:
        job = reopen(collection, record)
        # Two gateways can race to create a name. Whichever lost never got any pictures.
        if job is None and found.has_pictures:
            return reopen(collection, record.but(name=f"{record.name[:119]}-{collection.uid[:8]}"))
        return job
    if not found.has_pictures:
        return None
    return _failed_job(
        collection,
        f"{collection_path(collection.uid)} has pictures but no settings, and was left as it is. "
        "If the bucket is still being copied, rebuild again when that is done.",
    )


def _failed_job(collection: CollectionStore, message: str) -> JobStore:
    """A job that tells of a collection that cannot be brought back."""

    def change(tx: Transaction) -> JobStore:
        job = new_job(tx, collection, collection.uid, "rebuild")
        job.complete(tx, 0, Error(code="object_missing", message=message))
        return job

    return collection.store.transact(change)


def reopen(collection: CollectionStore, record: CollectionRecord) -> JobStore | None:
    """Start to bring a stored collection into Redis, unless it or its name is there already."""

    def change(tx: Transaction) -> JobStore | None:
        taken = tx.get(COLLECTIONS, record.name) not in (None, collection.uid)
        if taken or tx.get(collection.key(), "uid"):
            return None
        tx.do("SREM", DOOMED, collection.uid)
        collection.open(tx, record)
        list_as_watcher(tx, collection, record)
        job = start_job(tx, collection, "rebuild")
        collection.put(tx, rebuild=job.id)
        tx.stores = True
        return _queue(tx, collection, job)

    return collection.store.transact(change, grows=True)


def _queue(tx: Transaction, collection: CollectionStore, job: JobStore) -> JobStore:
    job.add_pending(tx)
    collection.lane(Work.REBUILD, job.id).enqueue(tx)
    return job


def rebuild_collection(collection: CollectionStore, lease: Lease) -> None:
    """Restore the records, and queue their pictures for encoding from their stored features."""
    store, job = collection.store, JobStore(collection.store, lease.lane.job)
    started = time.time()
    if collection.rebuild_job() != job.id and not _empty_if_needed(collection, job, lease):
        return store.transact(partial(_end, job, lease))
    highest = max(Name.of(path).number for path in stored_paths(collection, None))
    generation = _latest_generation(collection)

    def begin(tx: Transaction) -> None:
        lease.check(tx)
        if tx.get(collection.key(), "numbers") is None:
            collection.put(tx, numbers=highest + _NUMBER_GAP, serving=generation)
            job.report(tx, "restoring", started)

    store.transact(begin)
    for folders in image_folders(collection, CHUNK):
        found = dict(
            zip(folders, in_parallel(partial(_read, store), folders.values()), strict=True)
        )
        store.transact(partial(_restore, collection, lease, found), grows=True)
    alerts = stored_paths(collection, "alerts")
    while paths := list(islice(alerts, CHUNK)):
        store.transact(partial(restore_alerts, collection=collection, paths=paths), grows=True)

    def end(tx: Transaction) -> None:
        _resume_bundles(tx, collection, job)
        collection.lane(Work.PLAN).enqueue(tx)
        collection.lane(Work.TIDY).enqueue(tx)
        _end(job, lease, tx)

    return store.transact(end)


def _end(job: JobStore, lease: Lease, tx: Transaction) -> None:
    job.complete(tx)
    lease.finish(tx)


def _empty_if_needed(collection: CollectionStore, job: JobStore, lease: Lease) -> bool:
    """Finish a comparison that took too long for the request. If it differs, empty its state."""
    name, record = job.state().collection, StoredCollection.read(collection).record
    if not (record and _needs_rebuild(collection, name)):
        return False
    collection.store.transact(lease.check)
    forget_collection(collection, sparing=job.id)

    def change(tx: Transaction) -> None:
        lease.check(tx)
        if tx.get(COLLECTIONS, name) != collection.uid:
            raise CollectionGoneError
        collection.open(tx, record.but(name=name), rebuild=job.id)
        job.enlist(tx, collection)
        activate(tx, collection, job)

    collection.store.transact(change)
    return True


_Found = tuple[ImageRecord, list[Binned]] | UnusableRecordError | None


def _read(store: Store, paths: Sequence[str]) -> _Found:
    try:
        record = stored_record(store, paths)
        return (record, stored_bin(store, record, paths)) if record else None
    except UnusableRecordError as error:
        return error


def _restore(
    collection: CollectionStore, lease: Lease, found: dict[str, _Found], tx: Transaction
) -> None:
    lease.check(tx)
    job, serving = JobStore(collection.store, lease.lane.job), collection.models(tx)[0]
    known = tx.read(collection.key("records"), list(found))
    watches = concerning(tx, collection)
    for (image, stored), restored in zip(found.items(), known, strict=True):
        if restored or stored is None:
            continue
        if isinstance(stored, UnusableRecordError):
            # With no record in Redis its objects are never erased, so a later rebuild can retry.
            job.record(tx, FileOutcome(id=stored.image_id, status="failed", error=Error.of(stored)))
            continue
        record, binned = stored
        pending = record.pending and record.pending.but(
            job=job.id, other_jobs=(), failed=False, restored=True
        )
        bin = {each.upload.number: each.number for each in binned}
        record = record.but(pending=pending, overtaken=(), bin=bin)
        Catalog(collection).apply(tx, image, record, binned=binned)
        # The bucket does not say what had been screened. A pair that has its alert gets no other.
        for watching in watches:
            since = watching.watch.created_at
            watching.defer(
                tx, collection, [u.number for u in record.uploads if u.created_at >= since]
            )
        if pending:
            job.record(tx, FileOutcome(id=record.id, status="queued", sha256=pending.sha256))
            collection.lane(Work.EXTRACT, job.id).enqueue(tx, [record.id])
        elif record.current:
            job.record(tx, FileOutcome(id=record.id, status="indexed"))
        if record.current and serving:
            job.add_pending(tx)
            collection.lane(Work.ENCODE, job.id).enqueue(tx, [record.current.number])


def _resume_bundles(tx: Transaction, collection: CollectionStore, rebuild: JobStore) -> None:
    """Queue the stored bundles. Those of one job stay together, as a manifest needs its archive."""
    bundles = Bundles(collection)
    jobs: dict[str, JobStore] = {}
    for path in stored_paths(collection, "bundles"):
        if Name.of(path).kind != "record":
            continue
        try:
            bundle = bundles.stored(Name.of(path).number)
        except (ValidationError, MissingBlobError):
            error = Error(code="unreadable_record", message=f"{path}: It cannot be read.")
            rebuild.record(tx, FileOutcome(id=path, status="failed", error=error))
            continue
        if bundle.job not in jobs:
            jobs[bundle.job] = start_job(tx, collection, bundle.job_kind)
        bundles.queue(tx, bundle, jobs[bundle.job])


def _latest_generation(collection: CollectionStore) -> Generation | None:
    names = list(map(Name.of, stored_paths(collection, "index")))
    for name in reversed(names):
        if name.kind == "generation":
            with suppress(ValidationError, MissingBlobError):
                generation = Generation.model_validate_json(IndexStore(collection).read(*name[1:]))
                if generation.components <= {name.number for name in names}:
                    return generation.but(number=name.number)
    return None
