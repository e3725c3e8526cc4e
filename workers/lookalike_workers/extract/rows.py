"""Applying the rows of a manifest that came without their files.

They wait until their job has all its files, since a row shares the fate of its file.
"""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO

from lookalike.schemas import Error, Metadata
from lookalike.sources.joining import Join, as_id, join
from lookalike.storage.adding.admission import Incoming
from lookalike.storage.adding.bundles import Bundles
from lookalike.storage.adding.intake import CHUNK, Intake
from lookalike.storage.adding.rows import row_names, spare_rows
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Bundle
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore
from lookalike.storage.work.ledger import Lease

_TURN_SECONDS, _PAUSE_SECONDS, _OPEN_JOB_SECONDS = 3, 0.25, 2
_PAGE = 1000
_NO_FILES = ("no_file", "ambiguous_row", "not_a_picture")


def apply_rows(collection: CollectionStore, lease: Lease) -> None:
    """One turn at a job's manifests, in their order."""
    store, bundles = collection.store, Bundles(collection)
    job, started = JobStore(store, lease.lane.job), time.time()
    if (state := job.state()).is_open and not state.cancelled:
        return store.transact(partial(lease.postpone, delay=_OPEN_JOB_SECONDS))
    queued = bundles.queued()
    others = [each for each in queued.values() if each.changes_pictures]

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
    if (state := job.state()).cancelled and not state.total:
        return None
    intake = Intake(Catalog(collection), job, bundle.options, sent=bundle.sent)
    done, started = int(bundle.position or 0), time.monotonic()
    with TemporaryFile() as file:
        Bundles(collection).download(bundle, file)
        joined = Join() if bundle.options.exact_ids else _join_loose_rows(collection, job, file)
        file.seek(0)
        rows, deadline = spare_rows(file, done), None
        while chunk := [_arrival(joined, name, fields) for name, fields in islice(rows, CHUNK)]:
            # A turn lasts a few times as long as getting back to its place, so the whole is linear.
            now = time.monotonic()
            deadline = deadline or now + max(_TURN_SECONDS, 3 * (now - started))
            if now > deadline:
                return done
            intake.admit(chunk)
            done += len(chunk)
    return None


def _arrival(joined: Join, name: str, fields: Metadata) -> Incoming:
    if why := joined.ambiguous.get(name):
        return Incoming(as_id(name), error=Error(code="ambiguous_row", message=why))
    return Incoming(joined.files.get(name) or joined.stored.get(name) or as_id(name), fields=fields)


def _join_loose_rows(collection: CollectionStore, job: JobStore, content: IO[bytes]) -> Join:
    """Finds the pictures of the rows that name no id. Only these rows' names are held in memory."""
    loose: dict[str, Metadata] = {}
    names, nothing = row_names(content), Metadata()
    while chunk := list(islice(names, _PAGE)):
        records, items = Catalog(collection).peek(chunk), job.items(job.store.reader, chunk)
        for name, record, item in zip(chunk, records, items, strict=True):
            if not (record.uploads or (item and _is_file(item.error))):
                loose[name] = nothing
    if not loose:
        return Join()
    files = set(_files_of(job))
    found = join(loose, files, FieldStore(collection).ids())
    taken = {*found.files.values(), *found.stored.values()}
    rivals = {name: nothing for name in row_names(content) if name in taken}
    return join(loose | rivals, files, FieldStore(collection).ids()) if rivals else found


def _files_of(job: JobStore) -> Iterator[str]:
    cursor: str | None = ""
    while cursor is not None:
        page = job.page(None, cursor, _PAGE)
        yield from (item.id for item in page.items if _is_file(item.error))
        cursor = page.next_cursor


def _is_file(error: Error | None) -> bool:
    return not error or error.code not in _NO_FILES
