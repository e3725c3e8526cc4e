"""Bringing pictures back: from the bin, or to the id that they have moved from.

A picture comes back as a new upload with a copy of its objects, so it is encoded but not extracted.
It stays where it is until that upload is searchable.
"""

from collections.abc import Sequence
from unicodedata import normalize

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error, RestoreRequest
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Binned, Move, NamedUpload
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.drafts import Draft
from lookalike.storage.ledger import Work
from lookalike.storage.work.jobs import FileOutcome

CHANGED_SINCE = Error(code="changed_since", message="It has been changed since, and stays so.")


def entries_to_restore(collection: CollectionStore, asked: RestoreRequest) -> tuple[int, ...]:
    """Raises unless the bin has them all, and at most one for each id."""
    ids = [normalize("NFC", image_id) for image_id in asked.ids]
    entries = set(asked.versions)
    for image_id, record in zip(ids, Catalog(collection).peek(ids), strict=True):
        if not record.bin:
            raise LookalikeError("image_not_found", f"The bin has no picture {image_id}.")
        entries.add(max(record.bin, key=lambda entry: (record.bin[entry], entry)))
    found = Bin(collection).read(collection.store.reader, entries)
    if missing := entries - {each.upload.number for each in found}:
        raise LookalikeError("image_not_found", f"The bin has no version {min(missing)}.")
    if len({each.id for each in found}) < len(found):
        raise LookalikeError("invalid_request", "Only one version of an id can be restored.")
    return tuple(sorted(entries))


def restore(draft: Draft, pictures: Sequence[Binned], sent: int) -> None:
    for binned in pictures:
        bring_back(draft, binned.picture, binned.picture, sent)


def bring_back(draft: Draft, old: NamedUpload, target: NamedUpload, sent: int) -> None:
    """Queue the picture `old` as `target`, for the request with the number `sent`."""
    job, collection, record = draft.job, draft.catalog.collection, draft.record(target.id)
    item = FileOutcome(id=target.id, status="queued", sha256=old.upload.sha256)
    (earlier,) = job.items(draft.tx, [target.id])
    if earlier and earlier.sha256:
        return None  # This step is being repeated.
    if record.cleared > sent or (record.latest and record.outlives(sent)):
        return job.record(draft.tx, item.but(status="skipped", error=CHANGED_SINCE))
    origin = target.upload.origin
    if origin and not collection.state().record.locate(origin):
        message = f"Add the folder {origin.folder} again, and its files get their labels back."
        error = Error(code="folder_not_found", message=message)
        return job.record(draft.tx, item.but(status="failed", error=error))
    upload = target.upload.but(
        number=0,
        sent=sent,
        job=job.id,
        other_jobs=(),
        barriers={},
        signal_fields={},
        given=(),
        default_label=None,
        restored=False,
        move=Move(id=old.id, entry=old.upload.number),
        # Without its details, it has yet to be read in full.
        format=old.upload.format if old.upload.details else "",
    )
    record = record.but(removed=None) if origin else record
    revision = Revision(target.id, record.with_queue([*record.queued, upload]), copy_of=old)
    draft.put(revision, "replaced")
    collection.lane(Work.EXTRACT, job.id).enqueue(draft.tx, [target.id])
    return job.record(draft.tx, item)
