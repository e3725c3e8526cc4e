"""A deletion's change of the records. One that moves its pictures to the bin ends with that."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

from lookalike.fields.conditions import compile_filter, field_conditions
from lookalike.schemas import DeletionRequest, Error, Filter
from lookalike.signals import all_signals
from lookalike.storage.adding.intake import CHUNK
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Binned, ImageRecord, Upload
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.edits import Editor
from lookalike.storage.files.fields import meeting
from lookalike.storage.layout import digest
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Reader, Transaction
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike.storage.work.jobs import FileOutcome, JobStore
from lookalike.storage.work.turns import Stage, Turn
from lookalike_workers.deletion.purging import purge_stage

_PAUSE_SECONDS = 0.25
_NOT_FOUND = Error(code="image_not_found", message="The collection has no such image.")


@dataclass(frozen=True)
class _Selector:
    """Which uploads a deletion is meant for."""

    conditions: Filter | None
    editor: Editor
    to_bin: bool

    @cached_property
    def _names(self) -> set[str]:
        return {each.field for each in field_conditions(compile_filter(self.conditions))}

    def selected(self, records: Iterable[ImageRecord]) -> set[int]:
        """By number."""
        uploads = ((r.id, u) for r in records for u in r.uploads if not self._is_unread(r, u))
        return self._meeting(uploads)

    def binned(self, bin: Bin, tx: Reader, records: Iterable[ImageRecord]) -> list[Binned]:
        """Those of the records' pictures in the bin that are to be erased."""
        found = bin.read(tx, () if self.to_bin else (e for record in records for e in record.bin))
        entries = self._meeting(b.picture for b in found if b.upload.sent < self.editor.sent)
        return [each for each in found if each.upload.number in entries]

    def _meeting(self, uploads: Iterable[tuple[str, Upload]]) -> set[int]:
        """A value that a later request has set is not one that it was meant for."""
        judged = [
            (image_id, upload)
            for image_id, upload in uploads
            if all(self.editor.may_set(upload, name) for name in self._names)
        ]
        return {u.number for _, u in compress(judged, meeting(self.conditions, judged))}

    def waits_for(self, record: ImageRecord) -> bool:
        earlier = (each for each in record.queued if each.sent < self.editor.sent)
        return any(not upload.failed and self._is_unread(record, upload) for upload in earlier)

    def _is_unread(self, record: ImageRecord, upload: Upload) -> bool:
        """Whether the filter asks what only decoding the file can tell."""
        prefixes = ("file.", *(f"{each.name}." for each in all_signals()))
        return upload is not record.current and any(n.startswith(prefixes) for n in self._names)


def stages(bundle: Bundle) -> list[Stage]:
    run = partial(_delete_all, bundle)
    if bundle.to_bin:
        return [Stage("moving to the bin", run)]
    return [Stage("erasing", run), purge_stage(bundle)]


def _delete_all(bundle: Bundle, turn: Turn) -> None:
    collection, bundles = turn.collection, Bundles(turn.collection)
    selection = bundles.stored(bundle.number).selection
    assert selection
    if any(map(bundle.but(selection=selection).waits_for, bundles.queued().values())):
        turn.wait(_PAUSE_SECONDS)
    selector = _Selector(selection.filter, Editor.of(collection, bundle.number), bundle.to_bin)
    delete = partial(_delete, collection, turn.job, selector)

    def step(position: str) -> str | None:
        following, ids = _candidates(Catalog(collection), selection, position or "0", selector)
        chunks = (ids[start : start + CHUNK] for start in range(0, len(ids), CHUNK))
        if sum(collection.store.transact(partial(delete, chunk)) for chunk in chunks):
            turn.wait(_PAUSE_SECONDS)
        return following

    turn.repeat(step)


def _candidates(
    catalog: Catalog, selection: DeletionRequest, cursor: str, selector: _Selector
) -> tuple[str | None, list[str]]:
    if selection.ids is None:
        after, records = catalog.scan(cursor)
        selected = selector.selected(records.values())
        collection = catalog.collection
        binned = selector.binned(Bin(collection), collection.store.reader, records.values())
        living = {
            record.id
            for record in records.values()
            if selector.waits_for(record) or any(u.number in selected for u in record.uploads)
        }
        return after, sorted(living | {each.id for each in binned})
    start, end = int(cursor), int(cursor) + CHUNK
    ids = {unicodedata.normalize("NFC", image_id) for image_id in selection.ids[start:end]}
    return str(end) if end < len(selection.ids) else None, sorted(ids)


def _delete(
    collection: CollectionStore,
    job: JobStore,
    selector: _Selector,
    ids: Sequence[str],
    tx: Transaction,
) -> int:
    """Returns how many of the ids cannot be decided yet."""
    if job.is_cancelled(tx):
        return 0
    catalog, undecided = Catalog(collection), 0
    unsettled, records = catalog.unsettled(ids), catalog.read(tx, ids)
    editor, selected = selector.editor, selector.selected(records)
    binned = {each.upload.number for each in selector.binned(Bin(collection), tx, records)}
    draft, versions = Draft(tx, catalog, job), list[Binned]()
    for image_id, record, item in zip(ids, records, job.items(tx, ids), strict=True):
        earlier = [upload for upload in record.uploads if upload.sent < editor.sent]
        # Where a replacement is queued, only its fate says which of the two counts.
        verdicts = {upload.number in selected for upload in earlier if not upload.failed}
        if len(verdicts) > 1 or selector.waits_for(record):
            undecided += 1
            continue
        after = _remains(record, earlier, selector, selected).without_binned(binned)
        if not after.uploads:
            after = after.but(removed=record.synced)
        if not selector.to_bin:
            versions += Bin(collection).versions(tx, record, after)
        # A tombstone also buries what a failed request left behind for a rebuild to find.
        if after != record or image_id in unsettled:
            draft.put(Revision(image_id, after), "requested" if selector.to_bin else None)
            collection.lane(Work.ERASE, job.id).enqueue(tx, [digest(image_id)])
        if after.entries < record.entries:
            job.record(tx, FileOutcome(id=image_id, status="deleted"))
        elif item is None:
            job.record(tx, FileOutcome(id=image_id, status="skipped", error=_NOT_FOUND))
    draft.write(job.id)
    catalog.erase_binned(tx, versions, job.id)
    return undecided


def _remains(
    record: ImageRecord, earlier: list[Upload], selector: _Selector, selected: set[int]
) -> ImageRecord:
    """What a deletion leaves of a record, whose `earlier` uploads were sent before it."""
    editor = selector.editor
    if record.uploads and (earlier or record.uploads)[0].number not in selected:
        pending = record.pending
        failure_goes = pending and pending in earlier and pending.number in selected
        return record.with_queue(record.overtaken) if failure_goes else record

    def remainder(upload: Upload) -> Upload | None:
        """A picture that was sent later stays. An erasure takes the fields that it inherited."""
        if upload in earlier:
            return None
        if selector.to_bin:
            return upload
        upload = editor.upload(upload, dict.fromkeys(upload.fields))
        return upload.but(label=upload.label or upload.default_label, edits=())

    after = record.revised(remainder)
    if after != record or editor.barrier:
        return after.but(cleared=max(record.cleared, editor.sent))
    return record
