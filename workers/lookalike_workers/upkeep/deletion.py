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
from lookalike.storage.documents import Bundle, FileOutcome, ImageRecord, Upload
from lookalike.storage.edits import Editor, fields_of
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
    selection = bundles.stored(bundle.number).selection
    assert selection
    # It covers the files that were acknowledged before it, and a filter must see their rows.
    passed = ("deletion",) if selection.filter else ("deletion", "rows")
    if any(b.sent < bundle.number and b.kind not in passed for b in bundles.queued().values()):
        return position, _PAUSE_SECONDS
    passes, deadline = compile_filter(selection.filter), time.monotonic() + _TURN_SECONDS
    editor = Editor.of(collection, bundle.number)

    def selects(upload: Upload) -> bool:
        """A value that a later request has set is not one that the filter was meant for."""
        older = all(editor.may_set(upload, name) for name in selection.filter or ())
        return older and passes(upload.label, upload.metadata)

    cursor: str | None = position or "0"
    while cursor and time.monotonic() < deadline:
        following, ids = _candidates(Catalog(collection), selection, cursor, selects)
        chunks = (ids[start : start + CHUNK] for start in range(0, len(ids), CHUNK))
        delete = partial(_delete, collection, job, editor, selects)
        if sum(collection.store.transact(partial(delete, chunk)) for chunk in chunks):
            return cursor, _PAUSE_SECONDS
        cursor = following
    return cursor or f"{_PURGE}{collection.store.transact(IndexStore(collection).want_purge)}", 0


def is_purging(bundle: Bundle) -> bool:
    """Whether this is a deletion that has changed its last record."""
    return bundle.kind == "deletion" and bundle.position.startswith(_PURGE)


def _candidates(
    catalog: Catalog, selection: DeletionRequest, cursor: str, selects: Callable[[Upload], bool]
) -> tuple[str | None, list[str]]:
    if selection.ids is None:
        after, records = catalog.scan(cursor)
        return after, [r.id for r in records.values() if any(map(selects, r.uploads))]
    start, end = int(cursor), int(cursor) + CHUNK
    ids = {unicodedata.normalize("NFC", image_id) for image_id in selection.ids[start:end]}
    return str(end) if end < len(selection.ids) else None, sorted(ids)


def _delete(
    collection: CollectionStore,
    job: JobStore,
    editor: Editor,
    selects: Callable[[Upload], bool],
    ids: Sequence[str],
    tx: Transaction,
) -> int:
    """Returns how many of the ids cannot be decided yet."""
    if job.is_cancelled(tx):
        return 0
    catalog, revisions, undecided = Catalog(collection), [], 0
    unsettled = catalog.unsettled(ids)
    for image_id, record, item in zip(ids, catalog.read(tx, ids), job.items(tx, ids), strict=True):
        earlier = [upload for upload in record.uploads if upload.sent < editor.sent]
        if len({selects(upload) for upload in earlier if not upload.failed}) > 1:
            # Its replacement is queued, and only that one's fate says which of them counts.
            undecided += 1
            continue
        after = _remains(record, earlier, editor, selects)
        # A tombstone also buries what a failed request left behind for a rebuild to find.
        if after != record or image_id in unsettled:
            revisions.append(Revision(image_id, after))
            collection.lane(Work.ERASE, job.id).enqueue(tx, [digest(image_id)])
        if len(after.uploads) < len(record.uploads):
            job.record(tx, FileOutcome(id=image_id, status="deleted"))
        elif item is None:
            job.record(tx, FileOutcome(id=image_id, status="skipped", error=_NOT_FOUND))
    catalog.write(tx, revisions, job.id)
    return undecided


def _remains(
    record: ImageRecord, earlier: list[Upload], editor: Editor, selects: Callable[[Upload], bool]
) -> ImageRecord:
    """What a deletion leaves of a record, whose `earlier` uploads were sent before it."""
    if record.uploads and not selects((earlier or record.uploads)[0]):
        pending = record.pending
        failure_goes = pending and pending in earlier and selects(pending)
        return record.but(pending=None) if failure_goes else record

    def remainder(upload: Upload | None) -> Upload | None:
        """A picture that was sent later stays, without the fields that it inherited."""
        if upload is None or upload in earlier:
            return None
        upload = editor.upload(upload, dict.fromkeys(fields_of(upload)))
        return upload.but(label=upload.label or upload.default_label)

    after = record.but(current=remainder(record.current), pending=remainder(record.pending))
    if after != record or editor.barrier:
        return after.but(cleared=max(record.cleared, editor.sent))
    return record
