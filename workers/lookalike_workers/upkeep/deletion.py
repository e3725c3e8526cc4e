"""A deletion job: write the tombstones, then see that the pictures are out of every store."""

import time
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial

from lookalike.api.filters import compile_filter
from lookalike.schemas import DeletionRequest, Error
from lookalike.storage.bundles import Bundles
from lookalike.storage.catalog import Catalog, Revision
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Bundle, FileOutcome, Upload
from lookalike.storage.index import IndexStore
from lookalike.storage.intake import CHUNK
from lookalike.storage.jobs import JobStore
from lookalike.storage.layout import digest
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Transaction

_PURGE = "purge "
_TURN_SECONDS, _PAUSE_SECONDS = 3, 0.25
_NOT_FOUND = Error(code="image_not_found", message="The collection has no such image.")


def carry_out_deletion(
    collection: CollectionStore, job: JobStore, bundle: Bundle
) -> tuple[str | None, float]:
    """One turn. Returns the position reached, or None at the end, and how long to wait."""
    bundles, position = Bundles(collection), bundle.position
    if position.startswith(_PURGE):
        purged = collection.state().purged >= int(position.removeprefix(_PURGE))
        erased = not collection.lane(Work.ERASE, job.id).size(collection.store)
        return (None, 0) if purged and erased else (position, _PAUSE_SECONDS)
    # It covers the archives and imports that were acknowledged before it, so it waits for them.
    if any(b.sent < bundle.number and b.kind != "deletion" for b in bundles.queued().values()):
        return position, _PAUSE_SECONDS
    selection = bundles.stored(bundle.number).selection
    assert selection
    passes, deadline = compile_filter(selection.filter), time.monotonic() + _TURN_SECONDS

    def is_doomed(upload: Upload) -> bool:
        return upload.sent < bundle.number and passes(upload.label, upload.metadata)

    cursor: str | None = position or "0"
    while cursor and time.monotonic() < deadline:
        cursor, ids = _candidates(Catalog(collection), selection, cursor, is_doomed)
        for start in range(0, len(ids), CHUNK):
            chunk = ids[start : start + CHUNK]
            collection.store.transact(partial(_delete, collection, job, bundle, chunk, is_doomed))
    return cursor or f"{_PURGE}{collection.store.transact(IndexStore(collection).want_purge)}", 0


def _candidates(
    catalog: Catalog, selection: DeletionRequest, cursor: str, is_doomed: Callable[[Upload], bool]
) -> tuple[str | None, list[str]]:
    if selection.ids is None:
        after, records = catalog.scan(cursor)
        return after, [r.id for r in records.values() if any(map(is_doomed, r.uploads))]
    start, end = int(cursor), int(cursor) + CHUNK
    ids = {unicodedata.normalize("NFC", image_id) for image_id in selection.ids[start:end]}
    return str(end) if end < len(selection.ids) else None, sorted(ids)


def _delete(
    collection: CollectionStore,
    job: JobStore,
    bundle: Bundle,
    ids: Sequence[str],
    is_doomed: Callable[[Upload], bool],
    tx: Transaction,
) -> None:
    if job.is_cancelled(tx):
        return
    catalog, revisions = Catalog(collection), []
    unsettled, barrier = catalog.unsettled(ids), Bundles(collection).barrier(bundle.number)
    for image_id, record, item in zip(ids, catalog.read(tx, ids), job.items(tx, ids), strict=True):
        current, pending = (
            None if upload is None or is_doomed(upload) else upload
            for upload in (record.current, record.pending)
        )
        # A failed replacement is kept only for its picture's sake, and holds its metadata.
        if record.current and not current and pending and pending.failed:
            pending = None
        found = (current, pending) != (record.current, record.pending)
        # A tombstone also buries what a failed request left behind for a rebuild to find.
        if found or image_id in unsettled or record.sent < barrier:
            sent = max(record.sent, bundle.number)
            revisions.append(
                Revision(image_id, record.but(current=current, pending=pending, sent=sent))
            )
            collection.lane(Work.ERASE, job.id).enqueue(tx, [digest(image_id)])
        if found:
            job.record(tx, FileOutcome(id=image_id, status="deleted"))
        elif item is None:
            job.record(tx, FileOutcome(id=image_id, status="skipped", error=_NOT_FOUND))
    catalog.write(tx, revisions, job.id)
