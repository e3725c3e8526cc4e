"""What users ask of the bin, of scans and of past jobs. Each is a bundle, and so keeps its place.

These bundles are in Redis alone. A rebuild forgets them, as it does the jobs that they refer to,
and a full disk does not keep anyone from emptying the bin.
"""

from unicodedata import normalize

from lookalike.api.errors import LookalikeError
from lookalike.schemas import (
    DEFAULT_CONFIDENCE,
    ApplyRequest,
    LabelRequest,
    RestoreRequest,
    ReviewSelection,
)
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog, image_not_found
from lookalike.storage.files.edits import check_shown, normal_label
from lookalike.storage.files.restoring import entries_to_restore
from lookalike.storage.scans.reviews import Findings
from lookalike.storage.scans.spares import check_scan
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike.storage.work.jobs import JobStore, start_job


def accept_restore(collection: CollectionStore, asked: RestoreRequest) -> JobStore:
    return _queue(collection, Bundle(kind="restore", entries=entries_to_restore(collection, asked)))


def accept_emptying(collection: CollectionStore, through: int | None = None) -> JobStore:
    """Erase the bin, or `through` a version: that picture and those that came before it.

    It waits for nothing, since other jobs may be waiting for the room.
    """
    before = 0 if through is None else Bin(collection).version(through).number + 1
    for bundle in Bundles(collection).queued().values():
        if bundle.kind in ("restore", "undo"):
            message = (
                f"Job {bundle.job} is taking pictures out of the bin. Let it end, or cancel it."
            )
            raise LookalikeError("collection_changing", message)
    return _queue(collection, Bundle(kind="emptying", before=before))


def accept_undo(collection: CollectionStore, job: JobStore) -> JobStore:
    state = job.state()
    if state.uid != collection.uid:
        raise LookalikeError("not_undoable", "That job's collection has been deleted.", 409)
    if not state.is_reversible:
        why = "What it erased is gone." if state.kind == "deletion" else "It changed no picture."
        raise LookalikeError("not_undoable", f"Job {job.id} cannot be undone. {why}", 409)
    if not state.ended:
        message = f"Job {job.id} is still running. Let it end, or cancel it."
        raise LookalikeError("collection_changing", message)
    return _queue(collection, Bundle(kind="undo", name=job.id))


def accept_resolving(collection: CollectionStore, scan: str) -> JobStore:
    check_scan(collection, scan)
    return _queue(collection, Bundle(kind="resolve", name=scan))


def accept_labelling(collection: CollectionStore, asked: LabelRequest) -> JobStore:
    entries = _entries(collection, asked.ids)
    check_shown(Catalog(collection), asked)
    label = normal_label(asked.label or "")
    return _queue(collection, Bundle(kind="label", label=label, entries=entries))


def accept_suggestions(collection: CollectionStore, asked: ApplyRequest) -> JobStore:
    if asked.kind == "outliers":
        raise LookalikeError("invalid_request", "A review of outliers suggests no labels.")
    findings, least = Findings.named(collection, asked.kind, asked.review), asked.min_confidence
    least = DEFAULT_CONFIDENCE if least is None and not asked.ids else least
    chosen = ReviewSelection(kind=asked.kind, suggested=asked.suggested, min_confidence=least)
    entries = _entries(collection, asked.ids or [])
    bundle = Bundle(kind="label", name=findings.review.job, suggestions=chosen, entries=entries)
    return _queue(collection, bundle)


def _entries(collection: CollectionStore, given: list[str]) -> list[int]:
    """Those of the pictures that have these ids now, and so of no later replacement."""
    ids, entries = [normalize("NFC", each) for each in given], []
    for image_id, record in zip(ids, Catalog(collection).peek(ids), strict=True):
        if not record.current:
            raise image_not_found(image_id)
        entries.append(record.current.number)
    return entries


def _queue(collection: CollectionStore, bundle: Bundle) -> JobStore:
    def change(tx: Transaction) -> JobStore:
        job = start_job(tx, collection, bundle.job_kind)
        Bundles(collection).queue(tx, bundle.but(number=collection.numbers()[0]), job)
        return job

    return collection.store.transact(change)
