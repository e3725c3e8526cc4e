"""What users ask of a collection as a job: uploads, imports, deletions, retraining and retries."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import IO
from unicodedata import normalize

from lookalike.archives import is_archive
from lookalike.errors import LookalikeError
from lookalike.ids import skip_reason
from lookalike.schemas import (
    DeletionRequest,
    ImportRequest,
    IngestOptions,
    JobKind,
    Metadata,
    UploadOptions,
)
from lookalike.storage import ledger
from lookalike.storage.blobs import Blobs
from lookalike.storage.bundles import Bundles
from lookalike.storage.catalog import Catalog, Revision
from lookalike.storage.collections import Shelf
from lookalike.storage.documents import Bundle
from lookalike.storage.intake import CHUNK, Arrival, Intake
from lookalike.storage.jobs import JobFile, activate, start_job
from lookalike.storage.layout import digest
from lookalike.storage.ledger import Work
from lookalike.storage.store import Store
from lookalike.storage.transaction import Transaction


def accept_upload(
    shelf: Shelf, arrivals: Sequence[Arrival], rows: Mapping[str, Metadata], options: UploadOptions
) -> JobFile:
    """Admit a request's pictures now, and leave its archives and spare rows to the extract pool."""
    store = shelf.store
    if options.job:
        job = JobFile(store, options.job)
        if job.state().uid != shelf.uid or job.state().kind != "ingest":
            raise LookalikeError("job_not_found", "That job is not an upload to this collection.")
        if not (arrivals or rows or options.more):
            store.transact(job.close)
            return job
    check_backlog(store)

    def open_job(tx: Transaction) -> JobFile:
        job = JobFile(store, options.job) if options.job else start_job(tx, shelf, "ingest")
        job.hold_open(tx)
        activate(tx, shelf, job)
        return job

    job = store.transact(open_job, grows=True)
    ingest = IngestOptions(**options.model_dump(include=set(IngestOptions.model_fields)))
    files, archives = sort_arrivals(arrivals)
    spare = dict(rows)
    joined = [replace(file, fields=rows.get(normalize("NFC", file.id), {})) for file in files]
    for file in files:
        spare.pop(normalize("NFC", file.id), None)
    Intake(Catalog(shelf), job, ingest).admit(joined)
    if spare:
        queue_bundle(shelf, job, Bundle(kind="rows", options=ingest), _rows_file(spare))
    for archive in archives:
        queue_bundle(
            shelf, job, Bundle(kind="archive", name=archive.id, options=ingest), archive.file
        )
    store.transact(job.hold_open if options.more else job.close)
    return job


def sort_arrivals(arrivals: Iterable[Arrival]) -> tuple[list[Arrival], list[Arrival]]:
    """Into files, with what is not meant as a picture marked as skipped, and archives."""
    files, archives = [], []
    for arrival in arrivals:
        if arrival.file and (reason := skip_reason(arrival.id)):
            files.append(Arrival(arrival.id, skipped=reason))
        elif arrival.file and arrival.file.seek(0) == 0 and is_archive(arrival.file.read(512)):
            archives.append(arrival)
        else:
            files.append(arrival)
    return files, archives


def accept_import(shelf: Shelf, request: ImportRequest, rows: Mapping[str, Metadata]) -> JobFile:
    check_backlog(shelf.store)
    folder = request.prefix.rpartition("/")[0]
    options = IngestOptions(source=digest(f"{request.bucket}/{folder}"), replace=request.replace)
    bundle = Bundle(kind="import", name=request.bucket, options=options, source=request)
    extra = [(Bundle(kind="rows", options=options), _rows_file(rows))] if rows else []
    return _job_of_bundles(shelf, "import", [*extra, (bundle, None)])


def source_bucket(store: Store, request: ImportRequest) -> Blobs:
    if request.bucket == store.blobs.bucket:
        raise LookalikeError("forbidden", "The service's own bucket cannot be imported.")
    return Blobs(store.settings, request.bucket)


def accept_deletion(shelf: Shelf, selection: DeletionRequest) -> JobFile:
    return _job_of_bundles(
        shelf, "deletion", [(Bundle(kind="deletion", selection=selection), None)]
    )


def accept_retrain(shelf: Shelf) -> JobFile:
    def change(tx: Transaction) -> JobFile:
        job = start_job(tx, shelf, "retrain")
        job.owe(tx)
        tx.do("SADD", shelf.key("retrains"), job.id)
        return job

    return shelf.store.transact(change)


def take_retrains(tx: Transaction, shelf: Shelf) -> list[str]:
    """The jobs that are waiting for a new generation."""
    jobs = sorted(shelf.store.redis("SMEMBERS", shelf.key("retrains")))
    for job in jobs:
        tx.do("SREM", shelf.key("retrains"), job)
    return jobs


def cancel_job(job: JobFile) -> None:
    state = job.state()
    shelf = Shelf(job.store, state.uid)
    if state.ended:
        return
    if state.kind == "rebuild" or shelf.lane(Work.DROP, job.id).size(job.store):
        raise LookalikeError("job_closed", "This job cannot be stopped halfway.")

    def change(tx: Transaction) -> None:
        job.cancel(tx)
        shelf.changed(tx)

    job.store.transact(change)


def retry_job(job: JobFile) -> None:
    """Queue the failed files again, where the service still holds their bytes."""
    state = job.state()
    shelf = Shelf(job.store, state.uid)
    if state.cancelled:
        raise LookalikeError(
            "job_closed", "A cancelled job cannot be retried. Send the files again."
        )

    def change(tx: Transaction, ids: list[str]) -> None:
        revisions = []
        found = zip(Catalog(shelf).read(tx, ids), job.items(tx, ids), strict=True)
        for record, item in found:
            pending = record.pending
            if item and item.status == "failed" and pending and pending.sha256 == item.sha256:
                upload = pending.but(failed=False, job=job.id)
                revisions.append(Revision(item.id, record.but(pending=upload)))
                job.record(tx, item.but(status="queued", error=None))
                shelf.lane(Work.EXTRACT, job.id).enqueue(tx, [item.id])
        Catalog(shelf).write(tx, revisions)
        activate(tx, shelf, job)

    for ids in failed_ids(job):
        job.store.transact(partial(change, ids=ids), grows=True)


def failed_ids(job: JobFile) -> Iterator[list[str]]:
    """A chunk at a time."""
    cursor: str | None = ""
    while cursor is not None:
        page = job.page("failed", cursor, CHUNK)
        if page.items:
            yield list({item.id for item in page.items})
        cursor = page.next_cursor


def check_backlog(store: Store) -> None:
    if ledger.backlog(store, "extract") >= store.settings.max_queued_files:
        limit = store.settings.max_queued_files
        raise LookalikeError("overloaded", f"{limit:,} files are queued already. Try again later.")


def _rows_file(rows: Mapping[str, Metadata]) -> IO[bytes]:
    return io.BytesIO("".join(json.dumps(row) + "\n" for row in rows.items()).encode())


def queue_bundle(shelf: Shelf, job: JobFile, bundle: Bundle, content: IO[bytes] | None) -> None:
    stored = Bundles(shelf).store(bundle.but(job=job.id), content)
    shelf.store.transact(lambda tx: Bundles(shelf).queue(tx, stored, job))


def _job_of_bundles(
    shelf: Shelf, kind: JobKind, bundles: Sequence[tuple[Bundle, IO[bytes] | None]]
) -> JobFile:
    def open_job(tx: Transaction) -> JobFile:
        job = start_job(tx, shelf, kind)
        job.hold_open(tx)
        return job

    job = shelf.store.transact(open_job, grows=kind != "deletion")
    for bundle, content in bundles:
        queue_bundle(shelf, job, bundle, content)
    shelf.store.transact(job.close)
    return job
