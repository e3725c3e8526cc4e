"""Syncing the folders that are indexed in place: find what has changed, and then carry it out."""

import time
from contextlib import suppress

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error
from lookalike.storage.collections import CollectionStore
from lookalike.storage.in_place.syncs import Orders, SyncJob, start_sync
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore
from lookalike.storage.work.ledger import Lease, Work
from lookalike_workers.sync.plan import Planning
from lookalike_workers.sync.steps import Execution, end

_PAUSE_SECONDS = 0.5


def sync(collection: CollectionStore, lease: Lease) -> None:
    store, job = collection.store, JobStore(collection.store, lease.lane.job)
    state = job.state()
    if state.cancelled:
        store.transact(lambda tx: end(tx, collection, lease))
    elif _is_running(collection, store.reader.get(job.key, "follows")):
        store.transact(lambda tx: lease.postpone(tx, _PAUSE_SECONDS))
    elif state.changes is None:
        Planning(collection, lease, SyncJob(job)).run()
    else:
        Execution(collection, lease, SyncJob(job), state.changes).take_turn()


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    job = JobStore(collection.store, lease.lane.job)
    job.settle(tx, 1 + int(tx.get(job.key, "steps") or 0), error)
    collection.lane(Work.PLAN).enqueue(tx)


def keep_schedule(collection: CollectionStore, lease: Lease) -> None:
    """Start a sync if one is due, and come back when the next is."""
    state = collection.state()
    seconds = state.record.sync_seconds
    busy = any(_is_running(collection, job) for job in (state.sync, state.rebuild))

    def change(tx: Transaction) -> None:
        if not seconds:
            return lease.finish(tx)
        left = state.synced + seconds - time.time()
        if left <= 0 and state.record.folders and not busy:
            start_sync(tx, collection, Orders())
        return lease.postpone(tx, left if left > 0 else min(seconds, 60))

    collection.store.transact(change)


def _is_running(collection: CollectionStore, job: str | None) -> bool:
    with suppress(LookalikeError):
        return bool(job) and not JobStore(collection.store, job or "").state().ended
    return False
