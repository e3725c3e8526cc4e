"""From a queued upload to a searchable picture: decode, describe, encode, commit."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lookalike.api.errors import LookalikeError
from lookalike.schemas import BinReason, Error
from lookalike.storage.adding.admission import SUPERSEDED
from lookalike.storage.adding.intake import withdrawn
from lookalike.storage.adding.waiting import park
from lookalike.storage.collections import CollectionStore, State, generations_of
from lookalike.storage.documents import Contents, ImageRecord, Upload
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.pairing import pair_arrival, pair_departures
from lookalike.storage.generations import Generation
from lookalike.storage.layout import digest
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import CANCELLED, FileOutcome, JobStore
from lookalike_workers.extract.events import Indexed, publish
from lookalike_workers.files.encodings import EncodedFile, encode_files, save_rows
from lookalike_workers.files.stored import StoredUpload
from lookalike_workers.mirror.stored_arrays import load_model
from lookalike_workers.signals.running import Runner


@dataclass
class Prepared:
    """What has been made of one upload."""

    contents: Contents | None = None
    encodings: dict[int, EncodedFile] = field(default_factory=dict)
    """By encoder."""
    error: Error | None = None


def ingest(collection: CollectionStore, lease: Lease) -> None:
    job, state, started = (
        JobStore(collection.store, lease.lane.job),
        collection.state(),
        time.time(),
    )
    prepared = _prepare(collection, state, _wanted_uploads(collection, job, lease.items))

    def commit(tx: Transaction, ids: Sequence[str]) -> None:
        (serving, building), share = collection.models(tx), replace(lease, items=ids)
        if _encoders(generations_of(serving, building), serving) != _encoders(
            state.generations, state.serving
        ):
            return share.postpone(tx)
        job.report(tx, "indexing", started)
        return share.finish(tx, _land(tx, collection, share, prepared, state.generations))

    collection.store.transact_each(commit, lease.items)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    records = Catalog(collection).read(tx, lease.items)
    _land(
        tx,
        collection,
        lease,
        {upload.number: Prepared(error=error) for record in records for upload in record.queued},
    )


def _encoders(generations: Sequence[Generation], serving: Generation | None) -> set[int]:
    return {generation.encoder for generation in generations} if serving else set()


def _wanted_uploads(
    collection: CollectionStore, job: JobStore, ids: Sequence[str]
) -> list[StoredUpload]:
    reads, uploads = collection.store.reader, []
    if job.is_cancelled(reads):
        return []
    for item, record in zip(job.items(reads, ids), Catalog(collection).peek(ids), strict=True):
        if item and (upload := _upload_of(item, record)):
            uploads.append(StoredUpload(collection, digest(item.id), upload))
    return uploads


def _upload_of(item: FileOutcome, record: ImageRecord) -> Upload | None:
    return next((each for each in reversed(record.queued) if each.sha256 == item.sha256), None)


def _prepare(
    collection: CollectionStore, state: State, uploads: Sequence[StoredUpload]
) -> dict[int, Prepared]:
    """By upload number, for those that this turn finishes.

    Before the first model there is only extraction.
    """
    # A first model whose pictures were all deleted is tried again with these.
    if state.error and not state.serving and state.error.code != "empty_collection":
        return {upload.number: Prepared(error=state.error) for upload in uploads}
    prepared = {upload.number: Prepared() for upload in uploads}
    for target in state.generations if state.serving else [state.record]:
        model = load_model(collection, target) if isinstance(target, Generation) else None
        uploads = [upload for upload in uploads if upload.number in prepared]
        found = encode_files(uploads, Runner(collection.store, target.settings), model)
        prepared = {number: prepared[number] for number in found}
        for number, result in found.items():
            if isinstance(result, LookalikeError):
                prepared[number].error = Error.of(result)
                continue
            prepared[number].contents = result.contents
            if isinstance(target, Generation):
                prepared[number].encodings[target.encoder] = result
    return prepared


def _land(
    tx: Transaction,
    collection: CollectionStore,
    lease: Lease,
    prepared: dict[int, Prepared],
    generations: Sequence[Generation] = (),
) -> list[str]:
    """Give each file its outcome, as its record stands now. Returns the ids that have one."""
    lease.check(tx)
    catalog, job = Catalog(collection), JobStore(collection.store, lease.lane.job)
    cancelled, draft, done = job.is_cancelled(tx), Draft(tx, catalog, job), []
    reason: BinReason = "undone" if job.state().kind == "undo" else "replaced"
    indexed: list[tuple[FileOutcome, Upload | None]] = []
    rows: dict[int, dict[int, EncodedFile]] = {}
    for item, record in zip(job.items(tx, lease.items), catalog.read(tx, lease.items), strict=True):
        assert item
        upload = _upload_of(item, record)
        result = prepared.get(upload.number) if upload else None
        if cancelled:
            job.record(tx, item.but(status="skipped", error=CANCELLED))
            if (after := withdrawn(record, job.id)) != record:
                draft.put(Revision(item.id, after), None)
        elif upload is None:
            # Another job has indexed the same bytes, or else they are no longer wanted.
            is_there = record.current and record.current.sha256 == item.sha256
            job.record(tx, item.but(status="indexed") if is_there else _superseded(item))
        elif result is None:
            continue
        elif result.error and result.error.code == "not_a_picture":
            job.record(tx, item.but(status="skipped", error=result.error))
            # Of a file in place the record stays, or every sync would read it again.
            kept = [upload.failing(result.error)] if upload.origin else []
            queue = [each for each in record.queued if each is not upload]
            draft.put(Revision(item.id, record.with_queue(queue + kept)), None)
        elif result.error:
            named = Error(code=result.error.code, message=f"{item.id}: {result.error.message}")
            job.record(tx, item.but(status="failed", error=named))
            queue = [u.failing(result.error) if u is upload else u for u in record.queued]
            draft.put(Revision(item.id, record.with_queue(queue)), None)
        elif result.contents and result.encodings:
            after = _promoted(record, upload, result.contents)
            # The stored record can stay: a rebuild indexes its pending upload in the same way.
            draft.put(Revision(item.id, after), reason, stored=bool(after.pending))
            notes = [*result.contents.notes, *(each.note for each in upload.sidecars if each.note)]
            note = " ".join(notes) or None
            if not result.contents.has_description:
                collection.lane(Work.REREAD).enqueue(tx, [upload.number])
            indexed.append((item.but(status="indexed", note=note), record.current))
            for encoder, encoded in result.encodings.items():
                rows.setdefault(encoder, {})[upload.number] = encoded
        else:
            park(tx, collection, job, item.id)
        if cancelled or upload is None:
            # Its features may have been stored after the rest of it was erased.
            collection.lane(Work.ERASE).enqueue(tx, [digest(item.id)])
        done.append(item.id)
    # Only now, so that files which have swapped their names find each other's pictures in the bin.
    for item, previous in indexed:
        job.record(tx, item.but(landing=pair_arrival(draft, item.id, previous)))
    pair_departures(draft)
    draft.write()
    for each in generations:
        save_rows(tx, collection, each.encoder, each.settings, rows.get(each.encoder, {}))
    publish(tx, Indexed(collection, job.id, sorted(set().union(*rows.values()))))
    return done


def _superseded(item: FileOutcome) -> FileOutcome:
    return item.but(status="skipped", error=SUPERSEDED)


def _promoted(record: ImageRecord, upload: Upload, contents: Contents) -> ImageRecord:
    current = upload.holding(contents).but(failed=False)
    return record.but(current=current).with_queue(record.queued[record.queued.index(upload) + 1 :])
