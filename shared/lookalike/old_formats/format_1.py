"""From format 1: the segments and the filters' columns are made anew, as in a rebuild.

Its records lack a file's details and further parts. Encoding such a file has it read again.
"""

from functools import partial

from lookalike.storage.collections import CollectionStore, new_uid
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import lanes_key, postings_key
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundles
from lookalike.storage.work.jobs import JobStore, active_jobs, start_job
from lookalike.storage.work.turns import Stage, Turn

_ENTRIES_PER_STEP = 2000
_PAUSE_SECONDS = 1
# The keys of the log of edits, and of a scan whose duplicates were not safe to delete.
_RETIRED = ("edits", "pairs", "paired")


def upgrade(tx: Transaction, collection: CollectionStore) -> None:
    """Drop what is derived, and close the collection until it has been made again."""
    store, key = collection.store, collection.key
    for segment in store.redis("HKEYS", key("segments")):
        tx.do("UNLINK", postings_key(collection.uid, int(segment)))
    tx.do("UNLINK", key("segments"), *(f"collection:{collection.uid}:{name}" for name in _RETIRED))
    rebuilds = (j.id for j in active_jobs(collection) if j.kind == "rebuild" and not j.ended)
    job = JobStore(store, next(rebuilds, None) or start_job(tx, collection, "rebuild").id)
    collection.put(tx, epoch=new_uid(), rebuild=job.id, scan=None, edits=None)
    job.add_pending(tx)
    collection.lane(Work.MIGRATE, job.id).enqueue(tx, [0])


def hand_over_rows(tx: Transaction, collection: CollectionStore) -> None:
    """Manifests were queued with the other bundles, and may still be so under format 2."""
    for bundle in Bundles(collection).queued().values():
        if bundle.kind == "rows":
            lane = collection.lane(Work.UNPACK, bundle.job)
            tx.do("RELEASE", lanes_key(lane.pool), str(lane), bundle.number, 0)
            collection.lane(Work.ROWS, bundle.job).enqueue(tx)


def migrate(collection: CollectionStore, lease: Lease) -> None:
    """Its item is the first entry to queue for encoding."""
    turn = Turn(collection, lease)

    def finish(tx: Transaction) -> None:
        turn.job.complete(tx)
        collection.lane(Work.PLAN).enqueue(tx)
        collection.lane(Work.TIDY).enqueue(tx)

    fields = Stage("", lambda _: Catalog(collection).refill_fields())
    turn.take([Stage("upgrading the index", _queue_entries), fields], finish)


def _queue_entries(turn: Turn) -> None:
    collection, store = turn.collection, turn.collection.store
    encoding, rebuilding = (collection.lane(k, turn.job.id) for k in (Work.ENCODE, Work.REBUILD))
    start = int(turn.position or turn.lease.items[0])
    # A rebuild that the older release began ends first, so that no file is queued twice.
    if not start and (encoding.size(store) or rebuilding.size(store)):
        turn.wait(_PAUSE_SECONDS)

    def queue(entries: list[int], tx: Transaction) -> None:
        encoding.enqueue(tx, entries)
        turn.job.add_pending(tx, len(entries))

    for first in range(start, 8 * store.redis("STRLEN", collection.key("live")), _ENTRIES_PER_STEP):
        entries = Catalog(collection).digests(range(first, first + _ENTRIES_PER_STEP))
        turn.advance(str(first + _ENTRIES_PER_STEP), partial(queue, list(entries)))
