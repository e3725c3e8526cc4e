"""From formats 1 and 2 to format 3. docs/storage.md says what a user sees of it.

Records, originals, features and models are read as they are. Only what is derived from them is made
anew: from format 1 the segments and the filters' columns, and from both the list of twins. One
transaction begins that for every collection, and the rest is work in the ledger, so a kill at any
point loses nothing.
"""

from lookalike.api.stored_format import FORMAT
from lookalike.storage.collections import CollectionStore, collection_uids, new_uid
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.twins import Twins
from lookalike.storage.layout import (
    FORMAT_PATH,
    INSTALLATION,
    postings_key,
)
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore, active_jobs, start_job
from lookalike.storage.work.ledger import Lease, Work

_ENTRIES_PER_STEP = 2000
_PAUSE_SECONDS = 1
# The keys of the log of edits, and of a scan whose duplicates were not safe to delete.
_RETIRED = ("edits", "pairs", "paired")


def begin_migration(store: Store) -> None:
    """If Redis is in an earlier format."""

    def change(tx: Transaction) -> None:
        if (found := tx.ask("GET", INSTALLATION)) not in ("1", "2"):
            return
        tx.do("SET", INSTALLATION, FORMAT)
        for uid in collection_uids(store).values():
            collection = CollectionStore(store, uid)
            collection.lane(Work.LIST_TWINS).enqueue(tx, ["0"])
            # What a running scan has noted so far is of another kind now.
            for job in active_jobs(collection):
                if job.kind == "duplicates" and not job.ended:
                    _cancel(tx, collection, job.id)
            if found == "1":
                _set_aside(tx, collection)

    # An earlier release would take the objects of the bin for leftovers, and erase them.
    store.blobs.put(FORMAT_PATH, str(FORMAT).encode())
    store.transact(change)


def list_twins(collection: CollectionStore, lease: Lease) -> None:
    """One step, while the collection is in use. Its item is the cursor of a scan of the records."""
    catalog = Catalog(collection)
    cursor, records = catalog.scan(lease.items[0])
    uploads = {each.current.number: each.current for each in records.values() if each.current}

    def commit(tx: Transaction) -> None:
        collection.check(tx)
        for entry in catalog.living(tx, list(uploads)):
            Twins(collection).list_living(tx, uploads[entry], listed=True)
        lease.finish(tx)
        lease.lane.enqueue(tx, [cursor] if cursor else [])

    collection.store.transact(commit)


def _set_aside(tx: Transaction, collection: CollectionStore) -> None:
    """Drop what is derived, and close the collection until it has been made again."""
    store, key = collection.store, collection.key
    if tx.get(key(), "uid") is None:
        return  # Redis has lost it, and a rebuild makes it in the new format.
    (serving, build), record = collection.models(tx), collection.state().record
    # A worker of the older release reads one of these before it writes a segment, and so stops.
    collection.put(
        tx, record=record.but(format=FORMAT), serving=serving and serving.but(format=FORMAT)
    )
    for segment in store.redis("HKEYS", key("segments")):
        tx.do("UNLINK", postings_key(collection.uid, int(segment)))
    tx.do("UNLINK", key("segments"), *(f"collection:{collection.uid}:{name}" for name in _RETIRED))
    job = None
    for other in (each for each in active_jobs(collection) if not each.ended):
        if other.kind == "rebuild":
            job = JobStore(store, other.id)
        elif build and other.id in build.jobs:
            # The plan starts a build again by itself, if the model is still behind.
            _cancel(tx, collection, other.id)
    job = job or start_job(tx, collection, "rebuild")
    collection.put(tx, epoch=new_uid(), rebuild=job.id, building=None, scan=None, edits=None)
    job.owe(tx)
    collection.lane(Work.MIGRATE, job.id).enqueue(tx, [0])


def _cancel(tx: Transaction, collection: CollectionStore, job_id: str) -> None:
    job = JobStore(collection.store, job_id)
    job.cancel(tx)
    tx.do("HSET", job.key, "pending", 0)
    for kind in (Work.SCAN, Work.ENCODE):
        collection.lane(kind, job_id).erase(tx)


def migrate(collection: CollectionStore, lease: Lease) -> None:
    """One step. Its item is the entry number from which files have yet to be queued."""
    store, catalog, first = collection.store, Catalog(collection), int(lease.items[0])
    job, encoding = JobStore(store, lease.lane.job), collection.lane(Work.ENCODE, lease.lane.job)
    # A rebuild that the older release began ends first, so that no file is queued twice.
    if not first and (encoding.size(store) or collection.lane(Work.REBUILD, job.id).size(store)):
        return store.transact(lambda tx: lease.postpone(tx, _PAUSE_SECONDS))
    is_last = first + _ENTRIES_PER_STEP >= 8 * store.redis("STRLEN", collection.key("live"))
    entries = catalog.digests(range(first, first + _ENTRIES_PER_STEP))
    if is_last:
        catalog.refill_fields()

    def commit(tx: Transaction) -> None:
        lease.finish(tx)
        job.report(tx, "upgrading the index")
        encoding.enqueue(tx, entries)
        job.owe(tx, len(entries))
        if is_last:
            job.settle(tx)
            collection.lane(Work.PLAN).enqueue(tx)
            collection.lane(Work.TIDY).enqueue(tx)
        else:
            lease.lane.enqueue(tx, [first + _ENTRIES_PER_STEP])

    return store.transact(commit)
