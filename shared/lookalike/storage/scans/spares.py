"""Deleting a group's spares: one transaction, which checks that nothing is lost by it."""

from collections.abc import Mapping

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.schemas import Conflict, Metadata, Resolution, ResolveRequest, ShownImage
from lookalike.storage.adding.bundles import Bundles
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import ImageRecord, Upload
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.edits import Editor, fields_of
from lookalike.storage.files.originals import open_original
from lookalike.storage.layout import digest
from lookalike.storage.scans.history import ScanStore, Subject, history
from lookalike.storage.servers.transaction import Transaction


def resolve(collection: CollectionStore, asked: ResolveRequest) -> Resolution:
    """A spare that is gone already is passed over, so the request may be sent again."""
    catalog, kept_id = Catalog(collection), normal_id(asked.keep.id)
    shown = {normal_id(spare.id): spare for spare in asked.remove}
    if kept_id in shown:
        raise LookalikeError("invalid_request", f"{kept_id} is both to keep and to remove.")

    def change(tx: Transaction) -> Resolution:
        _check_settled(collection)
        before, *records = catalog.read(tx, [kept_id, *shown])
        kept = _as_shown(before, asked.keep)
        spares = {r.id: _as_shown(r, shown[r.id]) for r in records if r.uploads}
        _check_confirmed(tx, collection, kept, spares)
        left = [image_id for image_id, spare in spares.items() if spare.origin]
        # Those that lie in place pass on their fields too, for when their owner deletes them.
        gains, conflicts = inheritance(kept, spares)
        if asked.conflicts is not None and _loses_more(conflicts, asked.conflicts):
            raise _changed("Labels or fields have been changed")
        after = Editor.of(collection).record(before, gains)
        removed = [image_id for image_id in spares if image_id not in left]
        if removed and kept.origin:
            # Stored copies go only if the file is still where it lay.
            with open_original(collection, digest(kept_id), kept):
                pass
        if not asked.dry_run:
            # One after the other, so that a rebuild never finds a spare gone and its fields lost.
            catalog.write(tx, [Revision(kept_id, after)])
            catalog.write(tx, [Revision(image_id, ImageRecord()) for image_id in removed])
        return Resolution(
            kept=catalog.describe(kept_id, after.current or kept),
            removed=removed,
            left=left,
            gains=gains,
            conflicts=conflicts,
        )

    return collection.store.transact(change)


def inheritance(kept: Upload, spares: Mapping[str, Upload]) -> tuple[Metadata, list[Conflict]]:
    """The label and fields that only spares have, and the values that would be lost with them."""
    own = fields_of(kept)
    fields, lost = dict(own), dict[str, Metadata]()
    for image_id, spare in spares.items():
        for field, value in fields_of(spare).items():
            if fields.setdefault(field, value) != value:
                lost.setdefault(field, {})[image_id] = value
    gains = {field: value for field, value in fields.items() if field not in own}
    return gains, [Conflict(field=field, kept=fields[field], lost=lost[field]) for field in lost]


def _check_settled(collection: CollectionStore) -> None:
    """A request that was acknowledged before this one may still take away the picture to keep."""
    for bundle in Bundles(collection).queued().values():
        if bundle.changes_pictures:
            raise LookalikeError(
                "collection_changing",
                f"Job {bundle.job} may yet replace or delete the picture to keep. Nothing was "
                "deleted; try again when that job has ended.",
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
    message = f"{what} since the group was shown. Nothing was deleted; look at the group again."
    return LookalikeError("picture_changed", message)


def _unconfirmed(why: str) -> LookalikeError:
    return LookalikeError("not_duplicates", f"{why} Nothing was deleted.")
