"""Moving a group's spares to the bin: one transaction, which checks that nothing is lost by it."""

import hashlib
from collections.abc import Mapping
from functools import partial

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.schemas import Conflict, Error, Metadata, Resolution, ResolveRequest, ShownImage
from lookalike.schemas.files import Description
from lookalike.storage.collections import CollectionGoneError, CollectionStore
from lookalike.storage.documents import ImageRecord, Upload
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.edits import Editor
from lookalike.storage.files.originals import stream_original
from lookalike.storage.layout import digest
from lookalike.storage.scans.history import FoundGroup, ScanStore, Subject, history
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundles
from lookalike.storage.work.jobs import FileOutcome, JobStore, start_job

_IN_PLACE = Error(code="in_place", message="A file that is indexed in place is never deleted.")
_UNJUDGED = "Scan again: this scan did not check what the files hold besides their pixels."
_SAME_FILE = "It seems to be the very file to keep, under another path. Do not delete it."


def resolve(collection: CollectionStore, asked: ResolveRequest) -> Resolution:
    """A spare that is gone already is passed over, so the request may be sent again."""
    if normal_id(asked.keep.id) in (normal_id(spare.id) for spare in asked.remove):
        raise LookalikeError("invalid_request", f"{asked.keep.id} is both to keep and to remove.")
    _check_bytes(collection, asked)

    def change(tx: Transaction) -> Resolution:
        _check_no_queued_changes(collection)
        job = None if asked.dry_run else start_job(tx, collection, "resolve")
        return _resolve(collection, asked, job, tx)

    return collection.store.transact(change)


def check_scan(collection: CollectionStore, scan: str) -> None:
    complete = history(collection.store.reader, collection, Subject()).complete
    if not (complete and complete.job == scan):
        message = f"{scan} is not the latest complete scan. Look at the groups again."
        raise LookalikeError("picture_changed", message)


def doubts_about(group: FoundGroup, members: Mapping[int, tuple[str, Upload]]) -> dict[int, str]:
    """Why spares are left to the user, by entry. `members` must include the group's first."""
    kept, doubts = members[group.first][1], {}
    for entry in members.keys() - {group.first}:
        if _may_be_one_file(kept, members[entry][1]):
            doubts[entry] = _SAME_FILE
        elif group.doubts is None or entry in group.doubts:
            doubts[entry] = group.doubts[entry] if group.doubts else _UNJUDGED
        elif names := _only_in_sidecars(kept, members[entry][1]):
            doubts[entry] = f"Its sidecar says what the kept file does not: {', '.join(names)}."
    return dict(sorted(doubts.items()))


def _only_in_sidecars(kept: Upload, spare: Upload) -> list[str]:
    """A sidecar can come or change after the scan, which reads only the files themselves."""
    said = Description().overlaid(*spare.sidecars).model_dump(exclude_none=True)
    return [name for name in said if getattr(spare.file, name) != getattr(kept.file, name)]


def _may_be_one_file(kept: Upload, spare: Upload) -> bool:
    """A real copy would have a later change time. One file's inode can differ between mounts."""
    one, other = kept.origin, spare.origin
    if not (one and other and one.inode.isdigit() and kept.sha256 == spare.sha256):
        return False
    same_times = one.stamp.partition("/")[0] == other.stamp.partition("/")[0]
    return same_times and (one.inode == other.inode or one.folder != other.folder)


def resolve_next(collection: CollectionStore, job: JobStore, scan: str, after: int) -> int | None:
    """Take the certain spares of a scan's next group. Returns that group's place, if there is one.

    A group that is refused fails by itself.
    """
    catalog, store = Catalog(collection), collection.store
    group = next(ScanStore(collection, scan).groups(after), None)
    check_scan(collection, scan)
    if group is None:
        return None
    members = catalog.by_entry([group.first, *group.turns])
    shown = {entry: ShownImage(id=i, sha256=each.sha256) for entry, (i, each) in members.items()}
    if not (keep := shown.pop(group.first, None)):
        return group.first
    doubts = doubts_about(group, members)
    items = [
        FileOutcome(id=spare.id, status="skipped", error=Error(code="doubtful", message=doubts[e]))
        for e, spare in shown.items()
        if e in doubts
    ]
    if certain := [spare for entry, spare in shown.items() if entry not in doubts]:
        asked = ResolveRequest.model_construct(keep=keep, remove=certain)
        try:
            _check_bytes(collection, asked)
            store.transact(partial(_resolve, collection, asked, job))
        except LookalikeError as error:
            if error.temporary or isinstance(error, CollectionGoneError):
                raise
            items += [FileOutcome(id=s.id, status="failed", error=Error.of(error)) for s in certain]
    for item in items:
        store.transact(partial(job.record, item=item))
    return group.first


def _resolve(
    collection: CollectionStore, asked: ResolveRequest, job: JobStore | None, tx: Transaction
) -> Resolution:
    """With no job it is a dry run."""
    catalog, kept_id = Catalog(collection), normal_id(asked.keep.id)
    shown = {normal_id(spare.id): spare for spare in asked.remove}
    before, *records = catalog.read(tx, [kept_id, *shown])
    kept = _as_shown(before, asked.keep)
    spares = {r.id: _as_shown(r, shown[r.id]) for r in records if r.uploads}
    _check_confirmed(tx, collection, kept, spares)
    # Spares in place are not deleted, but pass on their fields, as their owner may delete them.
    gains, conflicts = inheritance(kept, spares)
    if asked.conflicts is not None and _loses_more(conflicts, asked.conflicts):
        raise _changed("Labels or fields have been changed")
    source: Metadata = {"label_source": None} if kept.label_source and "label" in gains else {}
    after = Editor.of(collection, job=job.id if job else "").record(before, source | gains)
    left = [image_id for image_id, spare in spares.items() if spare.origin]
    removed = [image_id for image_id in spares if image_id not in left]
    if job and not job.is_cancelled(tx):
        draft = Draft(tx, catalog, job)
        if gains:
            draft.put(Revision(kept_id, after), None)
            draft.report_update(kept_id)
        for image_id in removed:
            draft.put(Revision(image_id, draft.record(image_id).but(current=None)), "spare")
            job.record(tx, FileOutcome(id=image_id, status="deleted"))
        for image_id in left:
            job.record(tx, FileOutcome(id=image_id, status="skipped", error=_IN_PLACE))
        draft.write()
    return Resolution(
        kept=catalog.describe(kept_id, after.current or kept),
        job=job.id if job else None,
        removed=removed,
        left=left,
        gains=gains,
        conflicts=conflicts,
    )


def _check_bytes(collection: CollectionStore, asked: ResolveRequest) -> None:
    """Read the file to keep, since a spare may be the last good copy of it."""
    kept_id, found = normal_id(asked.keep.id), hashlib.sha256()
    kept = _as_shown(Catalog(collection).peek([kept_id])[0], asked.keep)
    for chunk in stream_original(collection, digest(kept_id), kept):
        found.update(chunk)
    if found.hexdigest() != kept.sha256:
        message = f"{kept_id}, the picture to keep, no longer has its bytes. Its spares stay."
        raise LookalikeError("original_changed", message, 409)


def inheritance(kept: Upload, spares: Mapping[str, Upload]) -> tuple[Metadata, list[Conflict]]:
    """The label and fields that only spares have, and the values that would be lost with them.

    A person's label goes before a model's, whichever picture has it.
    """
    labelled = (each for each in (kept, *spares.values()) if each.label)
    best = min(labelled, key=lambda each: bool(each.label_source), default=kept)
    own = (kept if best is kept else kept.but(label=None, label_source=None)).fields
    fields = kept.but(label=best.label, label_source=best.label_source).fields
    lost = dict[str, Metadata]()
    for image_id, spare in spares.items():
        for field, value in spare.but(label_source=None).fields.items():
            if fields.setdefault(field, value) != value:
                lost.setdefault(field, {})[image_id] = value
    gains = {field: value for field, value in fields.items() if field not in own}
    return gains, [Conflict(field=field, kept=fields[field], lost=lost[field]) for field in lost]


def _check_no_queued_changes(collection: CollectionStore) -> None:
    """A request that was acknowledged before this one may still take away the picture to keep."""
    for bundle in Bundles(collection).queued().values():
        if bundle.changes_pictures:
            raise LookalikeError(
                "collection_changing",
                f"Job {bundle.job} may yet replace or delete the picture to keep. Nothing was "
                "changed; try again when that job has ended.",
            )


def _as_shown(record: ImageRecord, shown: ShownImage) -> Upload:
    if not record.uploads:
        raise _changed(f"{shown.id}, the picture to keep, has been deleted")
    replacing = record.latest is not record.current
    if record.current is None or record.current.sha256 != shown.sha256 or replacing:
        raise _changed(f"{shown.id} has been replaced")
    return record.current


def _check_confirmed(
    tx: Transaction, collection: CollectionStore, kept: Upload, spares: Mapping[str, Upload]
) -> None:
    """Each spare must have the kept file's bytes, or bytes that a scan compared with those."""
    safe, numbers = {kept.sha256}, {spare.number: spare for spare in spares.values()}
    if complete := history(tx, collection, Subject()).complete:
        for group in ScanStore(collection, complete.job).groups_of([kept.number, *numbers]):
            if group.first == kept.number:
                safe |= {numbers[entry].sha256 for entry in group.turns.keys() & numbers.keys()}
            elif kept.number in group.turns:
                first = numbers[group.first]
                twins = group.turns.keys() & numbers.keys() if first.sha256 == kept.sha256 else ()
                safe |= {first.sha256, *(numbers[entry].sha256 for entry in twins)}
    for image_id, spare in spares.items():
        if spare.format == "RAW":
            raise _unconfirmed(f"{image_id} is a raw file, which is never a spare.")
        if spare.sha256 not in safe:
            raise _unconfirmed(f"No scan has confirmed {image_id} against the picture to keep.")


def _loses_more(conflicts: list[Conflict], shown: list[Conflict]) -> bool:
    known = {conflict.field: conflict.lost.items() for conflict in shown}
    return any(loss not in known.get(c.field, ()) for c in conflicts for loss in c.lost.items())


def _changed(what: str) -> LookalikeError:
    message = f"{what} since the group was shown. Nothing was changed; look at the group again."
    return LookalikeError("picture_changed", message)


def _unconfirmed(why: str) -> LookalikeError:
    return LookalikeError("not_duplicates", f"{why} Nothing was changed.")
