"""Carrying out bundles: archives, imports, deletions, and what is asked of the bin.

A large one is done in turns, with its position saved in between, so that other jobs get theirs.
"""

import shutil
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from tempfile import TemporaryFile
from typing import BinaryIO

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import skip_reason
from lookalike.schemas import Error
from lookalike.service.settings import MB
from lookalike.sources.archives import read_archive
from lookalike.sources.spool import Spool
from lookalike.storage.adding.admission import Incoming
from lookalike.storage.adding.bundles import Bundles
from lookalike.storage.adding.intake import CHUNK, Intake, error_of
from lookalike.storage.adding.requests import queue_bundle, selected, sort_incoming, source_bucket
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Bundle, FileOutcome
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore
from lookalike.storage.work.ledger import Lease, Work
from lookalike_workers.extract.rows import FILES_LOST
from lookalike_workers.upkeep.bin_jobs import carry_out_bin_job
from lookalike_workers.upkeep.deletion import carry_out_deletion, carry_out_emptying

Step = tuple[str, Incoming]
"""An arrival, and the position just after it."""

_DONE = "/"
"""A position that no count and no object's key can be."""
_TURN_SECONDS = 3
_CHUNK_BYTES = 256 * MB


def unpack(collection: CollectionStore, lease: Lease) -> None:
    bundles, job = Bundles(collection), JobStore(collection.store, lease.lane.job)
    bundle, started = bundles.get(int(lease.items[0])), time.time()
    if bundle.kind == "rows":
        # Format 1 queued these with the other bundles.
        def hand_over(tx: Transaction) -> None:
            collection.lane(Work.ROWS, job.id).enqueue(tx)
            lease.finish(tx)

        return collection.store.transact(hand_over)
    if bundle.position == _DONE or job.state().cancelled:

        def finish(tx: Transaction) -> None:
            _close(tx, collection, lease, bundle)
            lease.finish(tx)

        return collection.store.transact(finish)
    carry_out, stage = _KINDS[bundle.kind]
    position, delay = carry_out(collection, job, bundle)

    def save(tx: Transaction) -> None:
        job.report(tx, "moving to the bin" if bundle.to_bin else stage, started)
        bundles.save(tx, bundle.but(position=_DONE if position is None else position))
        lease.postpone(tx, delay)

    return collection.store.transact(save)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    bundles, job = Bundles(collection), JobStore(collection.store, lease.lane.job)
    bundle = bundles.get(int(lease.items[0]))
    if bundle.kind == "archive" and not job.is_cancelled(tx):
        # It fails as a file of its job, and what came out of it before the fault stays.
        named = Error(code=error.code, message=f"{bundle.name}: {error.message}")
        job.record(
            tx, FileOutcome(id=bundle.name, status="failed", error=named), f"{bundle.name}\0"
        )
        tx.set(job.key, FILES_LOST, "1")
    elif not job.is_cancelled(tx):
        job.settle(tx, 0, error)
    _close(tx, collection, lease, bundle)


def _close(tx: Transaction, collection: CollectionStore, lease: Lease, bundle: Bundle) -> None:
    lease.check(tx)
    Bundles(collection).close(tx, bundle)


def _admit_some(
    collection: CollectionStore, job: JobStore, bundle: Bundle
) -> tuple[str | None, float]:
    """One turn. Returns the position reached, or None at the end, and how long to wait."""
    intake = Intake(Catalog(collection), job, bundle.options, sent=bundle.sent)
    started, deadline = time.monotonic(), None
    with closing(Spool()) as spool, closing(_steps(collection, bundle, spool)) as steps:
        while True:
            chunk: list[Step] = []
            try:
                for step in islice(steps, CHUNK):
                    # Getting back to a position deep in an archive takes time. A turn lasts a few
                    # times as long as that, which keeps the whole unpacking linear.
                    now = time.monotonic()
                    deadline = deadline or now + max(_TURN_SECONDS, 3 * (now - started))
                    chunk.append(step)
                    if spool.size > _CHUNK_BYTES:
                        break
            finally:
                _admit(collection, intake, bundle, [arrival for _, arrival in chunk])
            if not chunk:
                return None, 0
            if time.monotonic() > (deadline or 0):
                return chunk[-1][0], 0
            spool.clear()


def _admit(
    collection: CollectionStore, intake: Intake, bundle: Bundle, arrivals: list[Incoming]
) -> None:
    files, archives = sort_incoming(arrivals)
    for archive in archives:
        if bundle.kind == "import":
            inner = Bundle(kind="archive", name=archive.id, options=bundle.options)
            queue_bundle(collection, intake.job, inner.but(origin=bundle.number), archive.file)
        else:
            files.append(Incoming(archive.id, skipped="an archive inside an archive"))
    intake.admit(selected(files, bundle.options))


def _steps(
    collection: CollectionStore, bundle: Bundle, spool: Spool
) -> Generator[Step, None, None]:
    if bundle.kind == "import":
        yield from _objects(collection, bundle, spool)
        return
    done = int(bundle.position or 0)
    with TemporaryFile() as file:
        Bundles(collection).download(bundle, file)
        found = _members(collection, file, done, spool)
        yield from ((str(count), arrival) for count, arrival in enumerate(found, done + 1))


def _members(
    collection: CollectionStore, file: BinaryIO, done: int, spool: Spool
) -> Iterator[Incoming]:
    settings = collection.store.settings
    members = read_archive(
        file,
        max_entries=settings.max_archive_entries,
        max_unpacked_bytes=settings.max_unpacked_bytes,
        max_file_bytes=settings.max_file_bytes,
    )
    for member in islice(members, done, None):
        error, copy = member.error, None
        if member.file:
            try:
                shutil.copyfileobj(member.file, copy := spool.next_file(), MB)
            except LookalikeError as fault:
                error, copy = fault, None
        failure = error_of(error) if error else None
        yield Incoming(member.name, copy, skipped=member.skipped, error=failure)


def _objects(collection: CollectionStore, bundle: Bundle, spool: Spool) -> Iterator[Step]:
    request, settings = bundle.source, collection.store.settings
    assert request
    bucket, folder = source_bucket(collection.store, request), request.prefix.rpartition("/")[0]
    for blob in bucket.walk(request.prefix, after=bundle.position or None):
        name = blob.path.removeprefix(f"{folder}/") if folder else blob.path
        if blob.path.endswith("/") or blob.path == request.manifest:
            continue
        if reason := skip_reason(name):
            yield blob.path, Incoming(name, skipped=reason)
        else:
            try:
                # An archive may be larger than a picture, whose own limit the intake applies.
                bucket.download(blob.path, copy := spool.next_file(), settings.max_request_bytes)
                yield blob.path, Incoming(name, copy)
            except LookalikeError as error:
                if error.temporary:
                    raise
                yield blob.path, Incoming(name, error=error_of(error))


# For each kind of bundle: one turn at it, and the stage that its job shows.
_KINDS = {
    "archive": (_admit_some, "unpacking"),
    "import": (_admit_some, "unpacking"),
    "deletion": (carry_out_deletion, "erasing"),
    "emptying": (carry_out_emptying, "erasing"),
    "restore": (carry_out_bin_job, "restoring"),
    "undo": (carry_out_bin_job, "undoing"),
    "resolve": (carry_out_bin_job, "resolving"),
}
