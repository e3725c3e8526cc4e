"""What becomes of one file or manifest row that arrives for an id. These rules touch no store."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import IO, NamedTuple

from lookalike.api.errors import LookalikeError
from lookalike.schemas import MAX_LABEL_LENGTH, Error, IngestOptions, Metadata, Sidecar
from lookalike.storage.documents import ImageRecord, Move, NamedUpload, SyncedFile, Upload
from lookalike.storage.files.catalog import Revision
from lookalike.storage.files.edit_log import logged, undoable
from lookalike.storage.files.edits import Editor, normal_label
from lookalike.storage.files.pairing import carried_fields, folder_of
from lookalike.storage.work.jobs import FileOutcome

SUPERSEDED = Error(code="superseded", message="A later request replaced or deleted this id.")
NO_FILE = Error(code="no_file", message="The manifest has a row for this id, but no file has it.")
REMOVED = Error(code="removed", message="It was removed from the collection, and stays out.")
LONE_SIDECAR = "sidecar file with no picture in this job; add the two together"
_DUPLICATE = Error(code="duplicate_id", message="Another file in this job has the same id.")


@dataclass(frozen=True)
class Incoming:
    """A file (with or without its bytes), one that is refused, or else a manifest's row."""

    id: str
    file: IO[bytes] | None = None
    sha256: str | None = None
    fields: Metadata = field(default_factory=dict)
    skipped: str | None = None
    error: Error | None = None
    moved_from: str | None = None
    """The id under which the collection holds these bytes."""
    moved_sha256: str | None = None
    """The bytes that it holds there, if the file has been edited as well."""
    keep_old: bool = False
    gone: bool = False
    """The file with these bytes has left its folder."""
    in_place: SyncedFile | None = None
    """Where the bytes lie, if they are to stay there."""
    sidecars: tuple[Sidecar, ...] | None = None
    """All that a picture has, if that is known. For a skipped file, what it says as a sidecar."""

    @property
    def is_row(self) -> bool:
        return not (self.sha256 or self.skipped or self.error)


class Decision(NamedTuple):
    item: FileOutcome
    revision: Revision


@dataclass(frozen=True)
class Admission:
    job: str
    options: IngestOptions
    editor: Editor
    records: Mapping[str, ImageRecord]
    continued: Mapping[str, NamedUpload]
    """By a file's id, the picture that it continues: one that has moved, or one in the bin."""
    deletions: Mapping[str, int]
    """The ids whose pictures await a deletion, with its number."""
    closed: bool
    """Whether the job's sender has said that no more files will come."""

    def decide(self, arrival: Incoming, earlier: FileOutcome | None) -> Decision:
        """`earlier` is the job's item for that id so far."""
        item = FileOutcome(id=arrival.id, status="queued", sha256=arrival.sha256)
        record = self.records[arrival.id]
        if arrival.error:
            item = item.but(status="failed", error=arrival.error)
        elif arrival.skipped:
            is_sidecar = any(not each.is_unread for each in arrival.sidecars or ())
            why = LONE_SIDECAR if is_sidecar else arrival.skipped
            reason = Error(code="not_a_picture", message=why)
            item = item.but(status="skipped", error=reason)
        elif earlier and earlier.sha256 and arrival.sha256 not in (None, earlier.sha256):
            item = item.but(status="failed", error=_DUPLICATE)
        elif earlier and earlier.sha256:
            item, record = self._row_of_file(arrival, earlier, record)
        else:
            fields = (earlier.fields or {} if earlier else {}) | arrival.fields
            if arrival.sha256:
                return self._file(replace(arrival, fields=fields), item, record)
            item, record = self._lone_row(fields, earlier or item, record)
        return Decision(item, Revision(arrival.id, record))

    def _row_of_file(
        self, arrival: Incoming, item: FileOutcome, record: ImageRecord
    ) -> tuple[FileOutcome, ImageRecord]:
        """The row goes where its file went, and on to a later picture that took the file's id."""
        uploads = record.uploads
        own = next((each for each in reversed(uploads) if each.sha256 == item.sha256), None)
        is_from_job = own and self.job in (own.job, *own.other_jobs)
        if self.editor.is_overruled(record.cleared) and not is_from_job:
            return item, record
        if own is None and item.error and item.error != SUPERSEDED:
            return item, record
        reached = uploads[uploads.index(own) :] if own else uploads

        def edited(upload: Upload) -> Upload:
            if upload is own:
                return self._described(upload, arrival)
            return self.editor.edit(upload, arrival.fields) if upload in reached else upload

        after = record.revised(edited)
        changed = item.status == "unchanged" and _differ(record.current, after.current)
        return item.but(status="updated") if changed else item, after

    def _lone_row(
        self, fields: Metadata, item: FileOutcome, record: ImageRecord
    ) -> tuple[FileOutcome, ImageRecord]:
        """A row for which its job has taken no file edits the picture that was there before it."""
        if item.status in ("failed", "deleted") or (
            item.error and item.error.code == "not_a_picture"
        ):
            return item, record
        latest, overruled = record.latest, self.editor.is_overruled
        if overruled(record.cleared):
            return item.but(status="skipped", error=SUPERSEDED, fields=None), record
        if latest is None or (self.closed and overruled(record.born)):
            return item.but(status="unmatched", error=NO_FILE, fields=fields), record
        if not self.closed:
            # The job broke off, so the row may belong to a file that would have been refused.
            self._check_source(latest)
        after = self.editor.record(record, fields)
        changed = item.status == "updated" or _differ(latest, after.latest)
        return FileOutcome(id=item.id, status="updated" if changed else "unchanged"), after

    def _file(self, arrival: Incoming, item: FileOutcome, record: ImageRecord) -> Decision:
        editor, latest = self.editor, record.latest
        superseded = item.but(status="skipped", error=SUPERSEDED)
        # A picture that awaits its deletion counts as gone.
        deletion = self.deletions.get(arrival.id, 0)
        lives = record.outlives(deletion)
        if editor.is_overruled(max(record.cleared, deletion if lives else 0)):
            return Decision(superseded, Revision(item.id, record))
        folder = arrival.in_place.origin.folder if arrival.in_place else None
        if folder and record.removed and not record.uploads:
            return Decision(item.but(status="skipped", error=REMOVED), Revision(item.id, record))
        if not self.options.replace and (fault := held_elsewhere(record, folder, arrival.sha256)):
            raise fault
        if folder:
            record = record.but(removed=None)
        record = record.but(born=min(record.born, editor.barrier) if lives else editor.barrier)
        if latest and latest.sha256 != arrival.sha256:
            self._check_source(latest)
            if 0 < editor.sent < latest.sent:
                return Decision(superseded, Revision(item.id, record))
        for upload in record.uploads:
            if upload.sha256 == arrival.sha256 and bool(upload.origin) == bool(folder):
                item, record = self._known(arrival, item, record, upload)
                return Decision(item, Revision(item.id, record))
        return Decision(item, self._new(arrival, record))

    def _known(
        self, arrival: Incoming, item: FileOutcome, record: ImageRecord, before: Upload
    ) -> tuple[FileOutcome, ImageRecord]:
        """The id holds these bytes already."""
        upload = before if before.failed else _inherited(before, record.latest)
        upload = self._described(upload, arrival).but(**self._circumstances(arrival))
        if arrival.in_place:
            upload = upload.but(origin=arrival.in_place.origin)
        # A copy in another folder does not make a picture that folder's to replace or to prune.
        if self.options.source and self.options.replace:
            upload = upload.but(source=self.options.source)
        # The jobs that sent these bytes before a deletion have no more say in them.
        if before.sent < self.deletions.get(arrival.id, 0):
            upload = upload.but(job=self.job, other_jobs=())
        # The bytes count as sent now, if an unfinished bundle lies between.
        if upload.sent < self.editor.barrier:
            upload = upload.but(sent=self.editor.sent)
        if before is not record.current:
            # Already queued, or failed before: this job ends when it does.
            others = () if upload.failed else {upload.job, *upload.other_jobs} - {self.job}
            upload = upload.but(job=self.job, other_jobs=tuple(sorted(others)), failed=False)
            queue = [each for each in record.queued if each is not before]
            return item, record.with_queue([*queue, upload])
        status = "updated" if _differ(before, upload) else "unchanged"
        return item.but(status=status), record.but(current=upload).with_queue([])

    def _new(self, arrival: Incoming, record: ImageRecord) -> Revision:
        old = self.continued.get(arrival.id)
        twin = old if old and old.upload.sha256 == arrival.sha256 else None
        if arrival.in_place:
            size = arrival.in_place.bytes
        elif arrival.file:
            size = arrival.file.seek(0, io.SEEK_END)
        elif twin and not twin.upload.origin:
            size = twin.upload.bytes
        else:
            raise LookalikeError("bytes_needed", "The service does not have this file; send it.")
        upload = Upload(
            number=0,
            sent=self.editor.sent,
            job=self.job,
            sha256=arrival.sha256 or "",
            bytes=size,
            source=self.options.source,
            origin=arrival.in_place.origin if arrival.in_place else None,
            default_label=self._default_label(arrival),
        )
        upload = _inherited(upload, record.latest).but(**self._circumstances(arrival))
        upload = upload.but(sidecars=twin.upload.sidecars if twin else ())
        # What a later request has set on the id is meant for this file too.
        upload = upload.but(
            given=tuple(name for name in upload.barriers if not self.editor.may_set(upload, name))
        )
        if old:
            fields = dict.fromkeys(upload.fields) | carried_fields(old, upload.default_label)
            move = Move(id=old.id, entry=old.upload.number, keep_old=arrival.keep_old)
            # They get no barriers but their own, since the file's row may still be on its way.
            barriers = upload.barriers | old.upload.barriers
            upload = replace(self.editor, barrier=0).upload(upload, fields)
            upload = upload.but(move=move, barriers=barriers)
        record = record.with_queue([*record.queued, self._described(upload, arrival)])
        return Revision(arrival.id, record, arrival.file, copy_of=twin)

    def _circumstances(self, arrival: Incoming) -> dict[str, bool]:
        """What its sender says of a file anew each time."""
        stray = arrival.id.startswith(tuple(self.options.away))
        return {"linked": self.options.linked, "stray": stray}

    def _described(self, upload: Upload, arrival: Incoming) -> Upload:
        """With the file's sidecars, its row and, if it then has no label, its folder's name."""
        # A bare copy in another folder does not show that the picture's sidecars are gone.
        is_told = arrival.sidecars or upload.source == self.options.source
        if is_told and arrival.sidecars not in (None, upload.sidecars):
            stored = (self.records[arrival.id].latest or upload).sidecars
            told = upload.but(sidecars=Sidecar.replacing(stored, arrival.sidecars or ()))
            upload = told if upload.job == self.job else logged(upload, told, self.job)
        upload, label = self.editor.edit(upload, arrival.fields), self._default_label(arrival)
        if self.editor.barrier:
            upload = upload.but(default_label=label)
        if not (label and upload.label is None and self.editor.may_set(upload, "label")):
            return upload
        # It gets no barrier, since any row that is still on its way is to win over it.
        labelled = upload.but(label=label, default_label=label)
        return labelled if upload.job == self.job else logged(upload, labelled, self.job)

    def _default_label(self, arrival: Incoming) -> str | None:
        options = self.options
        label = (options.labels_from_folders and folder_of(arrival.id)) or options.default_label
        return normal_label(label[:MAX_LABEL_LENGTH]) if label else None

    def _check_source(self, rival: Upload) -> None:
        source = self.options.source
        is_kept = self.options.keep_stored or (source and rival.source != source)
        if is_kept and not self.options.replace:
            raise LookalikeError(
                "id_taken",
                "A different picture has this id. Rename one of them, or use --replace.",
            )


def held_elsewhere(
    record: ImageRecord, folder: str | None, sha256: str | None = None
) -> LookalikeError | None:
    """Why a file of this folder in place, or with none an upload, cannot have the record's id."""
    latest = record.latest
    holder = latest and latest.origin and latest.origin.folder
    if latest is None or holder == folder:
        return None
    if holder is None:
        why = "An uploaded picture has this id. With --replace, its stored copy goes to the bin."
    elif folder is None:
        which = "This very file" if latest.sha256 == sha256 else "Another file with this id"
        why = f"{which} is indexed in place. With --replace, the upload is stored instead."
    else:
        why = f"A file of the folder {holder} has this id. --replace lets this one take it."
    return LookalikeError("id_taken", why)


def _inherited(upload: Upload, before: Upload | None) -> Upload:
    """Labels and metadata stay with an id when its picture is replaced. See `pairing.py`."""
    if before is None:
        return upload
    return upload.with_fields(before.fields).but(barriers=before.barriers)


def _differ(before: Upload | None, after: Upload | None) -> bool:
    return (before and undoable(before)) != (after and undoable(after))
