"""Letting a label follow its picture, whatever becomes of the picture's name.

A file that arrives under an id first inherits the fields of that id's picture. That is only a
guess, and it gives way when the file is paired with the picture that it really is:

- A sender that sees the whole folder may name that picture, as a `Move`.
- A picture that is indexed looks for its bytes in the bin.
- A picture that goes to the bin looks for its bytes among the living.

Between them, the last two find the same pairs in whatever order the files of a job come. The new id
gets a copy of the old one's objects, and the old id goes only when the new one is searchable, so
a move that fails or is cancelled loses nothing.
"""

from pathlib import PurePosixPath

from lookalike.old_formats.reading import is_moved_picture
from lookalike.schemas import Metadata
from lookalike.storage.documents import Binned, Move, NamedUpload, Upload, overlaid
from lookalike.storage.files.catalog import Revision
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.edit_log import logged
from lookalike.storage.work.bundles import Bundles
from lookalike.storage.work.jobs import Landing


def folder_of(image_id: str) -> str:
    return PurePosixPath(image_id).parent.name


def carried_fields(old: NamedUpload, default_label: str | None) -> Metadata:
    """What a picture takes along. Where folders give labels, its old folder's stays behind."""
    named_after_folder = default_label and old.upload.label == folder_of(old.id)
    return old.upload.metadata if named_after_folder else old.upload.fields


def find_picture(draft: Draft, image_id: str, sha256: str) -> NamedUpload | None:
    """The picture with these bytes that an id has, or had last."""
    # Read outside the transaction, which an edit of that picture would otherwise make start again.
    (record,) = draft.catalog.peek([image_id])
    current = record.current
    if current and current.sha256 == sha256 and draft.catalog.living(draft.tx, [current.number]):
        return NamedUpload(image_id, current)
    binned = map(draft.in_bin, sorted(draft.record(image_id).bin, reverse=True))
    return next((each.picture for each in binned if each and each.upload.sha256 == sha256), None)


def pair_arrival(draft: Draft, image_id: str, previous: Upload | None) -> Landing:
    """Give a picture that has just been indexed the fields of the one that it continues.

    `previous` is the picture that it has put in the bin.
    """
    replaced = previous is not None
    upload = draft.record(image_id).current
    assert upload
    move = upload.move or _move_from_bin(draft, image_id, upload)
    if move is None:
        # Unless that has turned up under another name, it is this one's earlier version.
        if previous and upload.given is not None and draft.in_bin(previous.number):
            draft.change(image_id, _with_version(draft, upload, previous))
        return Landing(identity=upload.identity, replaced=replaced)
    old, has_moved = _take(draft, move, upload)
    after = _taking_over(upload, old, draft.job.id) if old else upload.but(given=None)
    if old and draft.in_bin(old.upload.number):
        after = _with_version(draft, after, old.upload)
    draft.change(image_id, after.but(move=None))
    landing = Landing(identity=after.identity, replaced=replaced)
    return (
        landing.but(moved_from=old.id, origin=old.upload.origin) if old and has_moved else landing
    )


def pair_departures(draft: Draft) -> None:
    """Let the pictures that the draft puts in the bin hand their fields to a living twin.

    One that came in the same job is the same picture under a new name. An earlier one is a copy,
    and takes the fields that it lacks, unless it has a label of its own.
    """
    for binned in list(draft.binned.values()):
        old, source = binned.picture, binned.upload.source
        if not (source and binned.reason in ("deleted", "replaced")):
            continue
        twins = draft.living_twins(source, old.upload.sha256)
        moved = [each for each in twins if _is_unpaired(each.upload, draft.job.id)]
        copies = [each for each in twins if _gains(each.upload, old)]
        if moved:
            _complete_move(draft, moved[0], binned)
        elif copies:
            _adopt(draft, copies[0], old)
        if moved or copies:
            _disinherit(draft, old)


def _move_from_bin(draft: Draft, image_id: str, upload: Upload) -> Move | None:
    # A rebuild indexes again many a picture that had long been paired.
    if upload.restored or not (twin := draft.binned_twin(image_id, upload.source, upload.sha256)):
        return None
    deletion = Bundles(draft.catalog.collection).deleting([twin.id]).get(twin.id, 0)
    return Move(id=twin.id, entry=twin.upload.number) if twin.upload.sent > deletion else None


def _take(draft: Draft, move: Move, upload: Upload) -> tuple[NamedUpload | None, bool]:
    """Take a picture from its old id, or from the bin. Says too whether this job has moved it."""
    record = draft.record(move.id)
    if record.current and is_moved_picture(record.current.number, move.entry, move.record):
        old = NamedUpload(move.id, record.current)
        if move.keep_old:
            return old, False
        has_moved = old.upload.sha256 == upload.sha256
        # Of a file that was edited as well, the earlier version is kept.
        draft.put(Revision(old.id, record.but(current=None)), None if has_moved else "replaced")
    elif binned := draft.in_bin(move.entry):
        old, has_moved = binned.picture, False
        if old.upload.sha256 == upload.sha256:
            draft.recall(binned)
            has_moved = binned.job == draft.job.id
    else:
        return None, False
    _disinherit(draft, old)
    return old, has_moved


def _complete_move(draft: Draft, new: NamedUpload, binned: Binned) -> None:
    """The same as `pair_arrival` would have done, had the old id gone first."""
    after = _taking_over(new.upload, binned.picture, draft.job.id)
    draft.change(new.id, after)
    draft.recall(binned)
    (item,) = draft.job.items(draft.tx, [new.id])
    if item and item.landing:
        moved = item.landing.but(
            identity=after.identity, moved_from=binned.id, origin=binned.upload.origin
        )
        draft.job.record(draft.tx, item.but(landing=moved))


def _taking_over(upload: Upload, old: NamedUpload, job: str) -> Upload:
    after = _with_own_fields(upload, carried_fields(old, upload.default_label)).but(
        given=None,
        edits=old.upload.edits,
        barriers=old.upload.barriers | upload.barriers,
        first_entry=old.upload.identity,
        versions=old.upload.versions,
    )
    return logged(old.upload, after, job)


def _with_version(draft: Draft, upload: Upload, old: Upload) -> Upload:
    entries = {*upload.versions, *old.versions, old.number}
    return upload.but(versions=tuple(sorted(filter(draft.in_bin, entries))))


def _adopt(draft: Draft, copy: NamedUpload, old: NamedUpload) -> None:
    job, upload = draft.job, copy.upload
    after = upload.with_fields(overlaid(upload.fields, _gains(upload, old)))
    draft.change(copy.id, _with_version(draft, logged(upload, after, job.id), old.upload))
    if job.items(draft.tx, [copy.id]) == [None]:
        draft.report_update(copy.id)


def _disinherit(draft: Draft, old: NamedUpload) -> None:
    """A file that this job gave the picture's name is another picture, and loses its fields."""
    for upload in draft.record(old.id).uploads:
        if _is_unpaired(upload, draft.job.id) and not upload.move:
            draft.change(old.id, _with_own_fields(upload, {}).but(versions=()))


def _with_own_fields(upload: Upload, fields: Metadata) -> Upload:
    """These fields in place of the inherited ones."""
    given = {name: upload.fields.get(name) for name in upload.given or ()}
    fields = overlaid(fields, given)
    return upload.with_fields(fields | {"label": fields.get("label") or upload.default_label})


def _is_unpaired(upload: Upload, job: str) -> bool:
    return upload.job == job and upload.given is not None


def _gains(copy: Upload, old: NamedUpload) -> Metadata:
    if copy.label not in (None, copy.default_label):
        return {}
    own_label = old.upload.label not in (None, old.upload.default_label)
    fields = carried_fields(old, copy.default_label)
    return {
        k: v
        for k, v in fields.items()
        if (own_label if k in ("label", "label_source") else k not in copy.metadata)
    }
