"""What users ask of a collection as a job: uploads, imports, deletions, retraining and retries."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import IO
from unicodedata import normalize

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import skip_reason
from lookalike.schemas import (
    DeletionRequest,
    ImportRequest,
    IngestOptions,
    JobKind,
    UploadOptions,
)
from lookalike.sources.archives import is_archive
from lookalike.sources.sidecars import is_sidecar, read_sidecar
from lookalike.storage import ledger
from lookalike.storage.adding.admission import Incoming
from lookalike.storage.adding.intake import CHUNK, Intake
from lookalike.storage.adding.kept_rows import SortedRows
from lookalike.storage.adding.unsent import note_arrivals
from lookalike.storage.collections import CollectionStore
from lookalike.storage.deletion.preview import preview_deletion
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.edits import check_shown
from lookalike.storage.layout import digest
from lookalike.storage.ledger import Work
from lookalike.storage.servers.blobs import Blobs
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike.storage.work.jobs import JobStore, activate, start_job

LEFT_OUT = "not one of the files that were asked for"


def accept_upload(
    collection: CollectionStore,
    files: Sequence[Incoming],
    archives: Sequence[Incoming],
    rows: SortedRows,
    options: UploadOptions,
) -> JobStore:
    """Admit a request's pictures now, and leave its archives and spare rows to the extract pool."""
    store = collection.store
    if options.job:
        job = _upload_to(collection, options.job)
        if not (files or archives or rows or options.more):
            store.transact(partial(_close, collection, job))
            return job
    check_backlog(store)

    def open_job(tx: Transaction) -> JobStore:
        job = JobStore(store, options.job) if options.job else _start(tx, collection, options)
        job.hold_open(tx)
        activate(tx, collection, job)
        return job

    job = store.transact(open_job, grows=True)
    ingest = IngestOptions(**options.model_dump(include=set(IngestOptions.model_fields)))
    described = (replace(f, fields=rows.joined.get(normalize("NFC", f.id), {})) for f in files)
    Intake(Catalog(collection), job, ingest).admit(selected(described, ingest))
    if rows.spare:
        queue_bundle(collection, job, Bundle(kind="rows", options=ingest), rows.spare)
    for archive in archives:
        queue_bundle(
            collection, job, Bundle(kind="archive", name=archive.id, options=ingest), archive.file
        )
    note_arrivals(job, (each.id for each in (*files, *archives)))
    store.transact(job.hold_open if options.more else partial(_close, collection, job))
    return job


def _upload_to(collection: CollectionStore, job_id: str) -> JobStore:
    job = JobStore(collection.store, job_id)
    if job.state().uid != collection.uid or job.state().kind != "ingest":
        raise LookalikeError("job_not_found", "That job is not an upload to this collection.")
    return job


def _start(tx: Transaction, collection: CollectionStore, options: UploadOptions) -> JobStore:
    job = start_job(tx, collection, "ingest")
    tx.do("HSET", job.key, "labels_from_folders", int(options.labels_from_folders))
    if options.continues:
        earlier = _upload_to(collection, options.continues)
        if tx.get(earlier.key, "continued_by"):
            raise LookalikeError("job_closed", "A later upload has already gone on with that one.")
        tx.set(earlier.key, "continued_by", job.id)
    return job


def _close(collection: CollectionStore, job: JobStore, tx: Transaction) -> None:
    """Spare rows have been waiting for the job's last file."""
    job.close(tx)
    if (lane := collection.lane(Work.ROWS, job.id)).size(job.store):
        lane.enqueue(tx)


def sort_incoming(arrivals: Iterable[Incoming]) -> tuple[list[Incoming], list[Incoming]]:
    """Into files, with what is not meant as a picture marked as skipped, and archives."""
    files, archives = [], []
    for arrival in arrivals:
        if arrival.file and (reason := skip_reason(arrival.id)):
            arrival.file.seek(0)
            said = read_sidecar(arrival.id, arrival.file.read) if is_sidecar(arrival.id) else None
            files.append(Incoming(arrival.id, skipped=reason, sidecars=said))
        elif arrival.file and arrival.file.seek(0) == 0 and is_archive(arrival.file.read(512)):
            archives.append(arrival)
        else:
            files.append(arrival)
    return files, archives


def selected(files: Iterable[Incoming], options: IngestOptions) -> Iterator[Incoming]:
    """With `only`, the files that it lists get the ids that it gives, and the rest are skipped."""
    for file in files:
        if options.only is None:
            yield file
        elif image_id := options.only.get(normalize("NFC", file.id)):
            yield replace(file, id=image_id)
        else:
            yield file if file.skipped else Incoming(file.id, skipped=LEFT_OUT)


def accept_import(
    collection: CollectionStore, request: ImportRequest, rows: SortedRows
) -> JobStore:
    check_backlog(collection.store)
    folder = request.prefix.rpartition("/")[0]
    options = IngestOptions(source=digest(f"{request.bucket}/{folder}"), replace=request.replace)
    bundle = Bundle(kind="import", name=request.bucket, options=options, source=request)
    extra = [(Bundle(kind="rows", options=options), rows.spare)] if rows else []
    return _job_of_bundles(collection, "import", [*extra, (bundle, None)])


def source_bucket(store: Store, request: ImportRequest) -> Blobs:
    if request.bucket == store.blobs.bucket:
        raise LookalikeError("forbidden", "The service's own bucket cannot be imported.")
    return Blobs(store.settings, request.bucket)


def accept_deletion(
    collection: CollectionStore, selection: DeletionRequest, *, to_bin: bool = False
) -> JobStore:
    check_shown(Catalog(collection), selection)
    selected = preview_deletion(collection, selection).images
    bundle = Bundle(kind="deletion", selection=selection, to_bin=to_bin)
    job = _job_of_bundles(collection, bundle.job_kind, [(bundle, None)])
    collection.store.transact(lambda tx: tx.set(job.key, "selected", str(selected)))
    return job


def accept_retrain(collection: CollectionStore) -> JobStore:
    def change(tx: Transaction) -> JobStore:
        job = start_job(tx, collection, "retrain")
        job.add_pending(tx)
        tx.do("SADD", collection.key("retrains"), job.id)
        return job

    return collection.store.transact(change)


def take_retrains(tx: Transaction, collection: CollectionStore) -> list[str]:
    """The jobs that are waiting for a new generation."""
    jobs = sorted(collection.store.redis("SMEMBERS", collection.key("retrains")))
    for job in jobs:
        tx.do("SREM", collection.key("retrains"), job)
    return jobs


def cancel_job(job: JobStore) -> None:
    state = job.state()
    collection = CollectionStore(job.store, state.uid)
    if state.ended:
        return
    if state.kind == "rebuild" or collection.lane(Work.DROP, job.id).size(job.store):
        raise LookalikeError("job_closed", "This job cannot be stopped halfway.")

    def change(tx: Transaction) -> None:
        job.cancel(tx)
        collection.changed(tx)

    job.store.transact(change)


def retry_job(job: JobStore) -> None:
    """Queue the failed files again, where the service still holds their bytes."""
    state = job.state()
    collection = CollectionStore(job.store, state.uid)
    if state.cancelled:
        raise LookalikeError(
            "job_closed", "A cancelled job cannot be retried. Send the files again."
        )

    def change(tx: Transaction, ids: list[str]) -> None:
        revisions = []
        found = zip(Catalog(collection).read(tx, ids), job.items(tx, ids), strict=True)
        for record, item in found:
            pending = record.pending
            if item and item.status == "failed" and pending and pending.sha256 == item.sha256:
                upload = pending.but(failed=False, job=job.id, other_jobs=())
                revisions.append(Revision(item.id, record.but(pending=upload)))
                job.record(tx, item.but(status="queued", error=None))
                collection.lane(Work.EXTRACT, job.id).enqueue(tx, [item.id])
        Catalog(collection).write(tx, revisions)
        activate(tx, collection, job)

    for ids in failed_ids(job):
        job.store.transact(partial(change, ids=ids), grows=True)


def failed_ids(job: JobStore) -> Iterator[list[str]]:
    """A chunk at a time."""
    cursor: str | None = ""
    while cursor is not None:
        page = job.page("failed", cursor, CHUNK)
        if page.items:
            yield list({item.id for item in page.items})
        cursor = page.next_cursor


def check_backlog(store: Store) -> None:
    if ledger.queued_files(store) >= store.settings.max_queued_files:
        limit = store.settings.max_queued_files
        raise LookalikeError("overloaded", f"{limit:,} files are queued already. Try again later.")


def queue_bundle(
    collection: CollectionStore, job: JobStore, bundle: Bundle, content: IO[bytes] | None
) -> None:
    stored = Bundles(collection).store(bundle.but(job=job.id), content)
    collection.store.transact(lambda tx: Bundles(collection).queue(tx, stored, job))


def _job_of_bundles(
    collection: CollectionStore, kind: JobKind, bundles: Sequence[tuple[Bundle, IO[bytes] | None]]
) -> JobStore:
    def open_job(tx: Transaction) -> JobStore:
        job = start_job(tx, collection, kind)
        job.hold_open(tx)
        return job

    job = collection.store.transact(open_job, grows=kind != "deletion")
    for bundle, content in bundles:
        queue_bundle(collection, job, bundle, content)
    collection.store.transact(partial(_close, collection, job))
    return job
