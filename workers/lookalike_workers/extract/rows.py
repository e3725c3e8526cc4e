"""Applying the rows of a manifest that came without their files.

They wait until their job has all its files, since a row shares the fate of its file.
"""

import time
from functools import partial
from itertools import islice
from tempfile import TemporaryFile

from lookalike.schemas import Error
from lookalike.storage.admission import Incoming
from lookalike.storage.bundles import Bundles
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Bundle
from lookalike.storage.intake import CHUNK, Intake
from lookalike.storage.jobs import JobStore
from lookalike.storage.ledger import Lease
from lookalike.storage.rows import spare_rows
from lookalike.storage.servers.transaction import Transaction
from lookalike_workers.upkeep.deletion import is_purging

_TURN_SECONDS, _PAUSE_SECONDS, _OPEN_JOB_SECONDS = 3, 0.25, 2


def apply_rows(collection: CollectionStore, lease: Lease) -> None:
    """One turn at a job's manifests, in their order."""
    store, bundles = collection.store, Bundles(collection)
    job, started = JobStore(store, lease.lane.job), time.time()
    if (state := job.state()).is_open and not state.cancelled:
        return store.transact(partial(lease.postpone, delay=_OPEN_JOB_SECONDS))
    queued = bundles.queued()
    others = [each for each in queued.values() if each.kind != "rows" and not is_purging(each)]

    def advance(bundle: Bundle, position: int | None, tx: Transaction) -> None:
        lease.check(tx)
        job.report(tx, "unpacking", started)
        if position is None:
            bundles.close(tx, bundle)
        else:
            bundles.save(tx, bundle.but(position=str(position)))

    for bundle in _own(queued, job):
        if any(other.job == job.id or other.sent < bundle.number for other in others):
            return store.transact(partial(lease.postpone, delay=_PAUSE_SECONDS))
        position = _admit_some(collection, job, bundle)
        store.transact(partial(advance, bundle, position))
        if position is not None or time.time() > started + _TURN_SECONDS:
            return store.transact(lease.postpone)
    return store.transact(lease.finish)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    lease.check(tx)
    bundles, job = Bundles(collection), JobStore(collection.store, lease.lane.job)
    job.settle(tx, 0, error)
    for bundle in _own(bundles.queued(), job):
        bundles.close(tx, bundle)


def _own(queued: dict[int, Bundle], job: JobStore) -> list[Bundle]:
    return [each for _, each in sorted(queued.items()) if (each.kind, each.job) == ("rows", job.id)]


def _admit_some(collection: CollectionStore, job: JobStore, bundle: Bundle) -> int | None:
    """Returns how many rows are done by the end of the turn, or None once all are."""
    intake = Intake(Catalog(collection), job, bundle.options, sent=bundle.sent)
    done, started = int(bundle.position or 0), time.monotonic()
    with TemporaryFile() as file:
        Bundles(collection).download(bundle, file)
        rows, deadline = spare_rows(file, done), None
        while chunk := [Incoming(name, fields=fields) for name, fields in islice(rows, CHUNK)]:
            # A turn lasts a few times as long as getting back to its place, so the whole is linear.
            now = time.monotonic()
            deadline = deadline or now + max(_TURN_SECONDS, 3 * (now - started))
            if now > deadline:
                return done
            intake.admit(chunk)
            done += len(chunk)
    return None
