"""Applying the rows of a manifest that came without their files.

They wait until their job has all its files, since a row shares the fate of its file.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO

from lookalike.schemas import Error, IngestOptions
from lookalike.sources.joining import Target, as_id
from lookalike.storage.adding.admission import NO_FILE, Incoming
from lookalike.storage.adding.bundles import Bundles
from lookalike.storage.adding.intake import CHUNK, Intake
from lookalike.storage.adding.requests import LEFT_OUT
from lookalike.storage.adding.rows import KeptRow, join_rows, kept_rows
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Bundle, FileOutcome
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore
from lookalike.storage.work.ledger import Lease

FILES_LOST = "files_lost"
"""The field of a job that says that one of its archives could not be read to its end."""

_TURN_SECONDS, _PAUSE_SECONDS, _OPEN_JOB_SECONDS = 3, 0.25, 2
_PAGE = 1000
_NO_FILES = ("no_file", "ambiguous_row", "not_a_picture", "superseded")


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
        target_of = _joiner(collection, job, bundle.options, file)
        rows, deadline = kept_rows(file, done), None
        while chunk := list(islice(rows, CHUNK)):
            # A turn lasts a few times as long as getting back to its place, so the whole is linear.
            now = time.monotonic()
            deadline = deadline or now + max(_TURN_SECONDS, 3 * (now - started))
            if now > deadline:
                return done
            joined = [(row, target_of(row)) for row in chunk if row.fields is not None]
            intake.admit(job.store.transact(partial(_arrivals, intake, joined), grows=True))
            done += len(chunk)
    return None


def _arrivals(
    intake: Intake, rows: Iterable[tuple[KeptRow, Target]], tx: Transaction
) -> list[Incoming]:
    """A row that is meant for a file never goes to a stored picture in its place."""
    job, only = intake.job, intake.options.only
    arrivals, for_files = [], []
    for row, target in rows:
        arrival = Incoming(target.id or as_id(row.name), fields=row.fields or {})
        if only is not None:
            if target.id in only:
                for_files.append(Incoming(only[arrival.id], fields=arrival.fields))
        elif target.joins == "file":
            for_files.append(arrival)
        elif target.reason:
            error = Error(code="ambiguous_row", message=target.reason)
            arrivals.append(Incoming(arrival.id, error=error))
        elif target.joins == "nothing" and row.shown:
            arrivals.append(Incoming(arrival.id, error=NO_FILE))
        else:
            arrivals.append(arrival)
    may_go_on = not (tx.get(job.key, "closed") or job.is_cancelled(tx))
    for arrival, item in zip(for_files, job.items(tx, [a.id for a in for_files]), strict=True):
        if item and (item.sha256 or item.status in ("failed", "skipped")):
            arrivals.append(arrival)
        elif may_go_on:
            # The sender has fallen silent. If it comes back, the file finds its row in this item.
            waiting = FileOutcome(id=arrival.id, status="unmatched", error=NO_FILE)
            job.record(tx, waiting.but(fields=arrival.fields))
    return arrivals


def _joiner(
    collection: CollectionStore, job: JobStore, options: IngestOptions, content: IO[bytes]
) -> Callable[[KeptRow], Target]:
    first = next(kept_rows(content), None)
    if first and first.shown:
        return _planned(job, options, content)
    if options.exact_ids:
        return lambda row: Target("stored", as_id(row.name))
    files = set(_files_of(job, options))
    target_of = join_rows(lambda: (row.name for row in kept_rows(content)), files, collection)
    # A row that only resembles a stored picture's id may be meant for a file that never came.
    state = job.state()
    files_lost = state.cancelled or state.unsent or job.store.reader.get(job.key, FILES_LOST)

    def target(row: KeptRow) -> Target:
        found = target_of(row.name)
        doubtful = files_lost and found.joins == "stored" and found.id != row.name
        return Target("nothing") if doubtful else found

    return target


def _planned(
    job: JobStore, options: IngestOptions, content: IO[bytes]
) -> Callable[[KeptRow], Target]:
    """The rows that a plan has left for archives are joined now, to files that have no row."""

    def left() -> Iterator[str]:
        return (row.name for row in kept_rows(content) if row.shown == Target("archive"))

    files = set(_files_of(job, options)) if any(left()) else set()
    if files:
        files.difference_update(row.shown and row.shown.id for row in kept_rows(content))
    target_of = join_rows(left, files, None)
    return lambda row: (
        row.shown if row.shown and row.shown.joins != "archive" else target_of(row.name)
    )


def _files_of(job: JobStore, options: IngestOptions) -> Iterator[str]:
    """As their sender named them. A file that failed or was left out still claims its row."""
    names = {image_id: name for name, image_id in (options.only or {}).items()}
    cursor: str | None = ""
    while cursor is not None:
        page = job.page(None, cursor, _PAGE)
        ids = [item.id for item in page.items]
        for item in filter(None, job.items(job.store.reader, ids)):
            error = item.error
            if item.sha256 or (
                error and (error.code not in _NO_FILES or error.message == LEFT_OUT)
            ):
                yield names.get(item.id, item.id)
        cursor = page.next_cursor
