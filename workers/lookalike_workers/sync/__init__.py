"""Syncing the folders that are indexed in place: find what has changed, and then carry it out."""

import time
from contextlib import suppress

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error
from lookalike.storage.collections import CollectionStore
from lookalike.storage.in_place.syncs import SyncJob, SyncOptions, start_sync
from lookalike.storage.ledger import Lease
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore
from lookalike.storage.work.turns import Stage, Turn
from lookalike_workers.sync.plan import Planning
from lookalike_workers.sync.steps import Execution, end

_PAUSE_SECONDS = 0.5


def sync(collection: CollectionStore, lease: Lease) -> None:
    turn = Turn(collection, lease)
    job, state = turn.job, turn.job.state()
    if state.cancelled:
        turn.take([], lambda tx: end(tx, collection, job))
    elif _is_running(collection, job.store.reader.get(job.key, "follows")):
        job.store.transact(lambda tx: lease.postpone(tx, _PAUSE_SECONDS))
    elif state.changes is None:
        Planning(collection, lease, SyncJob(job)).run()
    else:
        execution = Execution(turn, SyncJob(job))
        turn.take([Stage("", execution.run)], execution.finish)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    end(tx, collection, JobStore(collection.store, lease.lane.job), error)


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
            start_sync(tx, collection, SyncOptions())
        return lease.postpone(tx, left if left > 0 else min(seconds, 60))

    collection.store.transact(change)


def _is_running(collection: CollectionStore, job: str | None) -> bool:
    with suppress(LookalikeError):
        return bool(job) and not JobStore(collection.store, job or "").state().ended
    return False
