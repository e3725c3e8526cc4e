"""Work that removes things: leftovers, old jobs, what the bin has kept, deleted collections."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from lookalike.signals import switched_on
from lookalike.storage.adding.intake import CHUNK
from lookalike.storage.adding.requests import failed_ids
from lookalike.storage.audit import check_whole, differences, is_wanted
from lookalike.storage.collections import CollectionGoneError, CollectionStore
from lookalike.storage.deletion.erasure import (
    erase_collection,
    erase_leftovers,
    erase_orphans,
    is_doomed,
)
from lookalike.storage.documents import now
from lookalike.storage.files.bin import DAY_SECONDS, Bin
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.edit_log import forgetting
from lookalike.storage.ledger import Lease
from lookalike.storage.search.index import IndexStore
from lookalike.storage.search.queries import erase_stray_queries
from lookalike.storage.servers.durability import SMALL_LOG_BYTES, compact_log, compact_log_daily
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.watches.alerts import erase_dead_alerts
from lookalike.storage.work.jobs import JobStore, active_jobs

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 5


def erase(collection: CollectionStore, lease: Lease) -> None:
    erase_leftovers(collection, lease.items)
    collection.store.transact(lease.finish)


def expire_bin(collection: CollectionStore, lease: Lease) -> None:
    """Erase the pictures whose time in the bin is over, and come back for the next."""
    bin, catalog = Bin(collection), Catalog(collection)

    def change(tx: Transaction) -> None:
        if not (oldest := bin.oldest(CHUNK)):
            return lease.finish(tx)
        due = [each for each in oldest if bin.expiry(each) <= now()]
        # A job that is still running may yet find their files under other names.
        running = {job.id for job in active_jobs(collection) if not job.ended}
        if due and not catalog.erase_binned(tx, (b for b in due if b.job not in running)):
            return lease.postpone(tx, _PAUSE_SECONDS)
        # At least once a day, in case the setting has changed.
        left = (bin.expiry(oldest[0]) - now()).total_seconds()
        return lease.postpone(tx, min(max(left, 0), DAY_SECONDS))

    collection.store.transact(change)


def tidy(collection: CollectionStore, lease: Lease) -> None:
    state, interval = collection.state(), collection.store.settings.orphan_seconds
    if state.rebuild:
        return collection.store.transact(lambda tx: lease.postpone(tx, _PAUSE_SECONDS))
    if not _agrees_with_bucket(collection, state.record.name):
        return collection.store.transact(lambda tx: lease.postpone(tx, interval))
    kinds = {kind for each in state.settings_in_use for kind in switched_on(each).values()}
    erase_orphans(collection, kinds, before=state.tidied)
    _forget_edits(collection)
    erase_dead_alerts(collection)
    erase_stray_queries(collection.store)
    compact_log_daily(collection.store.redis, interval)

    def commit(tx: Transaction) -> None:
        collection.put(tx, tidied=IndexStore(collection).want_purge(tx))
        lease.postpone(tx, interval)

    return collection.store.transact(commit)


def _forget_edits(collection: CollectionStore) -> None:
    """Drop the values that jobs have replaced, once those jobs can no longer be undone."""
    catalog, seconds = Catalog(collection), collection.store.settings.job_retention_seconds
    forget = partial(forgetting, before=now() - timedelta(seconds=seconds))

    def change(tx: Transaction, ids: Sequence[str]) -> None:
        records = (record for record in catalog.read(tx, ids) if record.uploads)
        catalog.write(tx, [Revision(record.id, record.revised(forget)) for record in records])

    for records in catalog.pages():
        ids = [r.id for r in records.values() if any(forget(u) is not u for u in r.uploads)]
        collection.store.transact_each(change, ids)


def _agrees_with_bucket(collection: CollectionStore, name: str) -> bool:
    """If Redis lacks a record, stop the collection's writes. What the bucket lacks is logged."""
    check_whole(collection, name, writing=False)
    for difference in differences(collection):
        log.error("%s: %s", name, difference.text)
        if difference.in_redis:
            collection.store.transact(partial(collection.put, behind=difference.text))
            return False
    return True


def expire(collection: CollectionStore, lease: Lease) -> None:
    """Forget a job some time after it has ended, and the failed files that it kept to retry."""
    store, job = collection.store, JobStore(collection.store, lease.items[0])
    state = job.state()
    left = state.touched + store.settings.job_retention_seconds - time.time()
    unfinished = not state.ended or (state.pending and not is_doomed(collection))
    if left > 0 or unfinished:
        return store.transact(lambda tx: lease.postpone(tx, max(left, _PAUSE_SECONDS)))
    with suppress(CollectionGoneError):
        for ids in failed_ids(job):
            store.transact(partial(_drop_failed_uploads, Catalog(collection), job, ids))

    def commit(tx: Transaction) -> None:
        job.forget(tx, collection)
        lease.finish(tx)

    return store.transact(commit)


def _drop_failed_uploads(catalog: Catalog, job: JobStore, ids: list[str], tx: Transaction) -> None:
    records = [r for r in catalog.read(tx, ids) if r.pending and r.pending.job == job.id]
    dropped = [r for r in records if r.pending and not is_wanted(r.pending)]
    catalog.write(tx, [Revision(r.id, r.with_queue(r.overtaken)) for r in dropped])


def drop(collection: CollectionStore, lease: Lease) -> None:
    if is_doomed(collection):
        erase_collection(collection, requested=bool(lease.lane.job))
        compact_log(collection.store.redis, SMALL_LOG_BYTES)

    def commit(tx: Transaction) -> None:
        if lease.lane.job:
            JobStore(collection.store, lease.lane.job).complete(tx)
        lease.finish(tx)

    collection.store.transact(commit)
