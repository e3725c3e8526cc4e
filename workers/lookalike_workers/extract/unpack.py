"""Carrying out bundles: archives, imports, manifests' spare rows and deletions.

A large one is done in turns, with its position saved in between, so that other jobs get theirs.
"""

import json
import shutil
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, BinaryIO

from lookalike.archives import read_archive
from lookalike.errors import LookalikeError
from lookalike.ids import skip_reason
from lookalike.schemas import Error
from lookalike.settings import MB
from lookalike.spool import Spool
from lookalike.storage.bundles import Bundles
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import Shelf
from lookalike.storage.documents import Bundle, Item
from lookalike.storage.intake import CHUNK, Arrival, Intake, error_of
from lookalike.storage.jobs import JobFile
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.requests import queue_bundle, sort_arrivals, source_bucket
from lookalike.storage.transaction import Transaction
from lookalike_workers.extract.deletion import carry_out_deletion

Step = tuple[str, Arrival]
"""An arrival, and the position just after it."""

_DONE = "/"
"""A position that no count and no object's key can be."""
_TURN_SECONDS = 3
_CHUNK_BYTES = 256 * MB


def unpack(shelf: Shelf, lease: Lease) -> None:
    bundles, job = Bundles(shelf), JobFile(shelf.store, lease.lane.job)
    bundle, started = bundles.get(int(lease.items[0])), time.time()
    if bundle.position == _DONE or job.state().cancelled:

        def finish(tx: Transaction) -> None:
            _close(tx, shelf, lease, bundle)
            lease.finish(tx)

        return shelf.store.transact(finish)
    if bundle.kind == "deletion":
        position, delay = carry_out_deletion(shelf, job, bundle)
    else:
        position, delay = _admit_some(shelf, job, bundle), 0

    def save(tx: Transaction) -> None:
        job.report(tx, "erasing" if bundle.kind == "deletion" else "unpacking", started)
        bundles.save(tx, bundle.but(position=_DONE if position is None else position))
        lease.postpone(tx, delay)

    return shelf.store.transact(save)


def give_up(tx: Transaction, shelf: Shelf, lease: Lease, error: Error) -> None:
    bundles, job = Bundles(shelf), JobFile(shelf.store, lease.lane.job)
    bundle = bundles.get(int(lease.items[0]))
    if bundle.kind == "archive" and not job.is_cancelled(tx):
        # It fails as a file of its job, and what came out of it before the fault stays.
        named = Error(code=error.code, message=f"{bundle.name}: {error.message}")
        job.record(tx, Item(id=bundle.name, status="failed", error=named), f"{bundle.name}\0")
    elif not job.is_cancelled(tx):
        job.settle(tx, 0, error)
    _close(tx, shelf, lease, bundle)


def _close(tx: Transaction, shelf: Shelf, lease: Lease, bundle: Bundle) -> None:
    lease.check(tx)
    Bundles(shelf).erase(bundle)
    Bundles(shelf).forget(tx, bundle)
    JobFile(shelf.store, lease.lane.job).settle(tx)
    shelf.lane(Work.PLAN).enqueue(tx)


def _admit_some(shelf: Shelf, job: JobFile, bundle: Bundle) -> str | None:
    """One turn. Returns the position reached, or None at the end."""
    intake = Intake(Catalog(shelf), job, bundle.options, sent=bundle.sent)
    started, deadline = time.monotonic(), None
    with closing(Spool()) as spool, closing(_steps(shelf, bundle, spool)) as steps:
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
                _admit(shelf, intake, bundle, [arrival for _, arrival in chunk])
            if not chunk:
                return None
            if time.monotonic() > (deadline or 0):
                return chunk[-1][0]
            spool.clear()


def _admit(shelf: Shelf, intake: Intake, bundle: Bundle, arrivals: list[Arrival]) -> None:
    files, archives = sort_arrivals(arrivals)
    for archive in archives:
        if bundle.kind == "import":
            inner = Bundle(kind="archive", name=archive.id, options=bundle.options)
            queue_bundle(shelf, intake.job, inner.but(origin=bundle.number), archive.file)
        else:
            files.append(Arrival(archive.id, skipped="an archive inside an archive"))
    intake.admit(files)


def _steps(shelf: Shelf, bundle: Bundle, spool: Spool) -> Generator[Step, None, None]:
    if bundle.kind == "import":
        yield from _objects(shelf, bundle, spool)
        return
    done = int(bundle.position or 0)
    with TemporaryFile() as file:
        Bundles(shelf).download(bundle, file)
        found = _rows(file, done) if bundle.kind == "rows" else _members(shelf, file, done, spool)
        yield from ((str(count), arrival) for count, arrival in enumerate(found, done + 1))


def _rows(file: IO[bytes], done: int) -> Iterator[Arrival]:
    for image_id, fields in map(json.loads, islice(file, done, None)):
        yield Arrival(image_id, fields=fields)


def _members(shelf: Shelf, file: BinaryIO, done: int, spool: Spool) -> Iterator[Arrival]:
    settings = shelf.store.settings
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
        yield Arrival(member.name, copy, skipped=member.skipped, error=failure)


def _objects(shelf: Shelf, bundle: Bundle, spool: Spool) -> Iterator[Step]:
    request, settings = bundle.source, shelf.store.settings
    assert request
    bucket, folder = source_bucket(shelf.store, request), request.prefix.rpartition("/")[0]
    for blob in bucket.walk(request.prefix, after=bundle.position or None):
        name = blob.path.removeprefix(f"{folder}/") if folder else blob.path
        if blob.path.endswith("/") or blob.path == request.manifest:
            continue
        if reason := skip_reason(name):
            yield blob.path, Arrival(name, skipped=reason)
        else:
            try:
                # An archive may be larger than a picture, whose own limit the intake applies.
                bucket.download(blob.path, copy := spool.next_file(), settings.max_request_bytes)
                yield blob.path, Arrival(name, copy)
            except LookalikeError as error:
                if error.temporary:
                    raise
                yield blob.path, Arrival(name, error=error_of(error))
