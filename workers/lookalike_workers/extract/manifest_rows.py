"""Applying the rows of a manifest that came without their files.

They wait until their job has all its files, since a row shares the fate of its file.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO

from lookalike.schemas import Error, IngestOptions
from lookalike.sources.joining import Target, as_id
from lookalike.storage.adding.admission import NO_FILE, Incoming
from lookalike.storage.adding.intake import CHUNK, Intake
from lookalike.storage.adding.kept_rows import KeptRow, join_rows, kept_rows
from lookalike.storage.adding.requests import LEFT_OUT
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.ledger import Lease
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike.storage.work.jobs import FileOutcome, JobStore
from lookalike.storage.work.turns import Stage, Turn

FILES_LOST = "files_lost"
"""The field of a job that says that one of its archives could not be read to its end."""

_PAUSE_SECONDS, _OPEN_JOB_SECONDS = 0.25, 2
_PAGE = 1000
_NO_FILES = ("no_file", "ambiguous_row", "not_a_picture", "superseded")


def apply_rows(collection: CollectionStore, lease: Lease) -> None:
    Turn(collection, lease).take([Stage("unpacking", _apply_all)])


def _apply_all(turn: Turn) -> None:
    """A job's manifests, in their order. The position is a manifest's number and its rows done."""
    bundles, job = Bundles(turn.collection), turn.job
    if (state := job.state()).is_open and not state.cancelled:
        turn.wait(_OPEN_JOB_SECONDS)
    queued = bundles.queued()
    others = [each for each in queued.values() if each.changes_pictures]
    for bundle in _own(queued, job):
        if any(map(bundle.waits_for, others)):
            turn.wait(_PAUSE_SECONDS)
        number, _, done = turn.position.partition(" ")
        if state.total or not state.cancelled:
            _admit(turn, bundle, int(done) if number == str(bundle.number) else 0)
        turn.advance("", partial(bundles.close, bundle=bundle))


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    lease.check(tx)
    bundles, job = Bundles(collection), JobStore(collection.store, lease.lane.job)
    job.complete(tx, 0, error)
    for bundle in _own(bundles.queued(), job):
        bundles.close(tx, bundle)


def _own(queued: dict[int, Bundle], job: JobStore) -> list[Bundle]:
    return [each for _, each in sorted(queued.items()) if (each.kind, each.job) == ("rows", job.id)]


def _admit(turn: Turn, bundle: Bundle, done: int) -> None:
    collection, job = turn.collection, turn.job
    intake = Intake(Catalog(collection), job, bundle.options, sent=bundle.sent)
    with TemporaryFile() as file:
        Bundles(collection).download(bundle, file)
        target_of = _joiner(collection, job, bundle.options, file)
        rows = kept_rows(file, done)
        chunk = list(islice(rows, CHUNK))
        turn.extend_after_seek()
        while chunk:
            joined = [(row, target_of(row)) for row in chunk if row.fields is not None]
            intake.admit(job.store.transact(partial(_arrivals, intake, joined), grows=True))
            done += len(chunk)
            if chunk := list(islice(rows, CHUNK)):
                turn.advance(f"{bundle.number} {done}")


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
