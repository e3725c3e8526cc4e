"""The stored records of collections and pictures. Each carries the format version."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, model_validator

from lookalike.api.errors import LookalikeError
from lookalike.api.regions import distance, regions_of
from lookalike.api.stored_format import FORMAT, check_format
from lookalike.fields.places import stated
from lookalike.old_formats.reading import BARRIERS, CLEARED
from lookalike.schemas import (
    BinReason,
    CollectionSettings,
    Error,
    FileDetails,
    FileInfo,
    Metadata,
    Part,
    Region,
    Sidecar,
)

_MAX_OVERTAKEN = 3
MODEL_LABEL: Metadata = {"label_source": "model"}
"""Among a picture's fields, it says that a model gave the label. Any other value is metadata."""


def now() -> datetime:
    return datetime.now(UTC)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Document(Frozen):
    format: int = FORMAT

    @model_validator(mode="before")
    @classmethod
    def _readable(cls, data: Any) -> Any:
        if isinstance(data, dict):
            check_format(data.get("format", FORMAT))
        return data

    def dump(self) -> bytes:
        return self.but(format=FORMAT).model_dump_json().encode()


class FolderRecord(Frozen):
    """A folder whose files are indexed in place."""

    name: str
    location: str
    """A full path with no link in it, or an s3:// address. Only this changes on remounting."""
    prefix: str
    """What its files' ids start with."""
    labels_from_folders: bool = False


class Origin(Frozen):
    """Where a file lies that was left in place, and how it looked when it was read."""

    folder: str
    path: str
    """Within that folder. It is percent-encoded, since a name may be any bytes."""
    stamp: str
    inode: str = ""
    sidecars: str = ""
    """The `listing` of those beside it."""

    @classmethod
    def of(cls, folder: str, path: str, full_stamp: str, inode: str) -> Self:
        quoted = quote(path, "/ ", errors="surrogateescape")
        stamp, _, sidecars = full_stamp.partition("|")
        return cls(folder=folder, path=quoted, stamp=stamp, inode=inode, sidecars=sidecars)

    @staticmethod
    def listing(sidecars: Iterable[tuple[str, str]]) -> str:
        """Names and stamps, as one line."""
        return urlencode(list(sidecars), safe=":", errors="surrogateescape")

    @property
    def listed_sidecars(self) -> list[tuple[str, str]]:
        return parse_qsl(self.sidecars, errors="surrogateescape")

    @property
    def full_stamp(self) -> str:
        """It also differs when a sidecar may have changed."""
        return f"{self.stamp}|{self.sidecars}" if self.sidecars else self.stamp

    @property
    def file_path(self) -> str:
        return unquote(self.path, errors="surrogateescape")


class SyncedFile(Frozen):
    """What a sync knows of a file."""

    id: str
    sha256: str
    bytes: int
    origin: Origin


class WatchRecord(Frozen):
    id: str = Field(pattern=r"^[0-9a-f]{8}$")
    name: str
    against: str | None
    """The list's name. None for the collection itself, which may be restored under another."""
    created_at: datetime = Field(default_factory=now)


class CollectionRecord(Document):
    name: str
    settings: CollectionSettings
    created_at: datetime = Field(default_factory=now)
    deleted: bool = False
    folders: tuple[FolderRecord, ...] = ()
    sync_seconds: int | None = None
    watches: tuple[WatchRecord, ...] = ()

    def folder(self, name: str) -> FolderRecord:
        for folder in self.folders:
            if folder.name == name:
                return folder
        raise LookalikeError("folder_not_found", f"{self.name} has no folder named {name}.", 404)

    def with_folder(self, folder: FolderRecord) -> Self:
        return self.but(
            folders=tuple({each.name: each for each in (*self.folders, folder)}.values())
        )

    def locate(self, origin: Origin | None) -> str | None:
        """A file's full path or s3:// address."""
        for folder in self.folders:
            if origin and folder.name == origin.folder:
                path = unquote(origin.path, errors="backslashreplace")
                return f"{folder.location.rstrip('/')}/{path}"
        return None


class PartRecord(NamedTuple):
    """A part's upright size, and its place in its file. A tuple, as a record may hold thousands."""

    width: int
    height: int
    page: int | None = None
    seconds: float | None = None
    region: Region | None = None
    """Within the picture or page, whose size `width` and `height` still are."""

    @property
    def position(self) -> Part | None:
        if self.page is None and self.seconds is None and self.region is None:
            return None
        return Part(page=self.page, seconds=self.seconds, region=self.region)

    @property
    def offset(self) -> float:
        """Its page or its second, whichever its file goes by."""
        return self.page or self.seconds or 0

    @property
    def box(self) -> Region:
        """What it shows. The index counts its pixels from the top left corner of this."""
        return self.region or (0, 0, self.width, self.height)


class Contents(Document):
    """What has been found in an upload's file. It is stored beside the features."""

    file_format: str
    details: FileDetails
    has_description: bool = False
    """Whether the details include XMP and IPTC, which formats 1 and 2 did not read."""
    parts: tuple[PartRecord, ...] = ()
    resume: float | None = None
    """While there is more to read: the page or the second that has been reached."""
    notes: tuple[str, ...] = ()
    """What could not be read, for the job's item to say."""
    seen: Base64Bytes = b""
    """While there is more of a video to read: what is remembered of its latest parts."""
    has_timeline: bool = False

    def reopened(self) -> Self:
        """To be read on, for the parts that an earlier release did not make."""
        first, last = self.parts[0], self.parts[-1]
        return self.but(resume=last.offset if first.seconds is None else first.seconds)


class Move(Frozen):
    """The picture that an upload continues, which hands over its fields once that is indexed."""

    id: str
    entry: int = 0
    keep_old: bool = False
    """It stays under its own id too."""
    record: int = 0
    """Set only by an earlier format. See `old_formats/reading.py`."""


class Edit(Frozen):
    """A change of a picture's label and fields, kept for as long as its job can be undone."""

    job: str = ""
    """Empty for an edit by hand."""
    at: datetime = Field(default_factory=now)
    before: Metadata = {}
    """The values that it replaced. Null stands for none."""
    undoes: bool = False
    """It took back another job's edit, so it stands in the way of no earlier one."""


def overlaid(fields: Metadata, changes: Metadata) -> Metadata:
    """A picture's fields with some changed. A new label is no longer a model's."""
    if changes.get("label", fields.get("label")) != fields.get("label"):
        fields = dict(each for each in fields.items() if each not in MODEL_LABEL.items())
    return fields | changes


class Upload(Frozen):
    """One file that was sent for an id. Its `number` names its objects, and its index entry."""

    number: int
    sent: int
    """Where it stands among the collection's writes: for an archive's member, the archive's."""
    job: str
    other_jobs: tuple[str, ...] = ()
    """Those that sent the same bytes while they were queued."""
    sha256: str
    bytes: int
    source: str | None = None
    origin: Origin | None = None
    """For a file that was left in place. The object store then has no original."""
    linked: bool = False
    """Its sender reached it through a symbolic link."""
    stray: bool = False
    """It turned up in a folder that was away, so it is no sign that the folder is back."""
    first_entry: int = 0
    """If the picture has been moved or restored, the number that it had at first."""
    versions: tuple[int, ...] = ()
    """The entries of its earlier versions in the bin, under any id. They are erased with it."""
    created_at: datetime = Field(default_factory=now)
    label: str | None = None
    label_source: Literal["model"] | None = None
    metadata: Metadata = {}
    barriers: dict[str, int] = Field({}, validation_alias=BARRIERS)
    """For a field that was set while earlier requests were still queued, the number of the last of
    them. None of those may overwrite it. See `storage/files/edits.py`."""
    default_label: str | None = None
    """The label to fall back on, should it lose the one that it inherited."""
    given: tuple[str, ...] | None = None
    """The fields that were set on this very upload. The others are only those of its id's earlier
    picture, and give way if its own are found. None once that is settled."""
    edits: tuple[Edit, ...] = ()
    move: Move | None = None
    width: int = 0
    height: int = 0
    format: str = ""
    details: FileDetails | None = None
    """None until they have been read."""
    has_description: bool = False
    sidecars: tuple[Sidecar, ...] = ()
    """A later one overrules an earlier one, and all overrule the `details`."""
    signal_fields: dict[str, Metadata] = {}
    """By a signal's version, the fields that it gives, each as `SIGNAL.FIELD`."""
    parts: tuple[PartRecord, ...] = ()
    """Empty for a file that is one picture with no regions. They are in the order of their rows."""
    has_timeline: bool = False
    failed: bool = False
    restored: bool = False
    """A rebuild queued it again. If it fails now, it is kept until a user deletes it."""

    @property
    def file(self) -> FileInfo:
        size = {"width": self.width, "height": self.height, "bytes": self.bytes}
        details = stated(self.details or FileDetails(), self.sidecars)
        return FileInfo(format=self.format, **size, **vars(details))

    @property
    def fields(self) -> Metadata:
        """Its label and metadata, as a manifest's row would give them."""
        source = MODEL_LABEL if self.label_source else {}
        return self.metadata | ({"label": self.label} if self.label else {}) | source

    def with_fields(self, fields: Metadata) -> Self:
        """These in place of all that it has. They must have been checked before."""
        metadata = {k: v for k, v in fields.items() if k != "label" and v is not None}
        source = metadata.pop("label_source") if metadata.get("label_source") == "model" else None
        label = fields.get("label")
        return self.but(label=label, label_source=source if label else None, metadata=metadata)

    @property
    def identity(self) -> int:
        """The same for one picture under each id and entry that it gets."""
        return self.first_entry or self.number

    @property
    def part_count(self) -> int:
        return len(self.parts) or 1

    def failing(self, error: Error) -> Self:
        """The next sync tries a file again that could not be read, but not one that is damaged."""
        if self.origin and error.code in ("original_missing", "original_changed"):
            return self.but(failed=True, origin=self.origin.but(stamp=""))
        return self.but(failed=True)

    def part(self, number: int) -> PartRecord:
        return self.parts[number] if self.parts else PartRecord(self.width, self.height)

    @property
    def lacks_parts(self) -> bool:
        """Whether an earlier release indexed it without its regions, or its shots' moments."""
        parts = self.parts or (self.part(0),)
        if self.details is None or any(part.region for part in parts):
            return False
        if parts[0].seconds is not None:
            return not self.has_timeline
        return any(regions_of(part.width, part.height, self.details) for part in parts)

    def find_part(self, position: Part | None) -> int:
        """The number of a page's part, of the one that holds a second, or of the nearest region."""
        if position is None:
            return 0
        parts = dict(enumerate(self.parts or (self.part(0),)))
        # A video may understate its length.
        if (position.seconds or math.inf) > max(map(_start, parts.values())):
            (self.details or FileDetails()).check_has(position)
        if position.seconds is not None:
            begun = (n for n in parts if _start(parts[n]) <= position.seconds)
            return max(begun, key=lambda n: _start(parts[n]), default=0)
        page = position.page or 1
        box = position.region or parts[page - 1].box
        if box[0] >= (whole := parts[page - 1]).width or box[1] >= whole.height:
            size = f"{whole.width} x {whole.height}"
            raise LookalikeError(
                "invalid_box", f"The region lies outside the picture, which is {size}."
            )
        on_page = (n for n in parts if (parts[n].page or 1) == page)
        return min(on_page, key=lambda n: distance(parts[n].box, box))

    def holding(self, contents: Contents) -> Self:
        """This upload, with what was found in its file."""
        first = contents.parts[0]
        return self.but(
            width=first.width,
            height=first.height,
            format=contents.file_format,
            details=contents.details,
            has_description=contents.has_description,
            parts=contents.parts if contents.parts[-1].position else (),
            has_timeline=contents.has_timeline,
        )


def _start(part: PartRecord) -> float:
    return part.seconds or 0


class NamedUpload(NamedTuple):
    id: str
    upload: Upload


class Binned(Document):
    """A picture in the bin, as it was when it left."""

    id: str
    upload: Upload
    reason: BinReason
    job: str
    left_at: datetime = Field(default_factory=now)
    number: int = 0
    """That of the record which put it there."""

    @property
    def picture(self) -> NamedUpload:
        return NamedUpload(self.id, self.upload)

    @property
    def expires(self) -> bool:
        """A file in place takes little room, and may come back for its fields at any time."""
        return not (self.upload.origin and (self.upload.label or self.upload.metadata))


class ImageRecord(Document):
    """All that is known of an id. With no upload it is a tombstone, which does not hold the id."""

    number: int = 0
    cleared: int = Field(0, validation_alias=CLEARED)
    """The place of the id's latest deletion, which supersedes all that was sent before it."""
    born: int = 0
    """The number of the last request that was still queued when the id got a picture. A manifest
    up to that number was sent before the picture, so its row does not apply."""
    id: str = ""
    current: Upload | None = None
    """The picture that searches find."""
    pending: Upload | None = None
    """A picture that will become `current` if it can be indexed."""
    overtaken: tuple[Upload, ...] = ()
    """Those queued before `pending`. They are still wanted, since that may fail or be cancelled."""
    removed: SyncedFile | None = None
    """A file in place that a user has removed from the collection, and that syncs leave out."""
    bin: dict[int, int] = {}
    """The entries of its pictures in the bin, each with the `number` of its `Binned`."""

    @property
    def synced(self) -> SyncedFile | None:
        """The file in place that this id stands for, be it indexed, queued, failed or removed."""
        for upload in reversed(self.uploads):
            if origin := upload.origin:
                return SyncedFile(
                    id=self.id, sha256=upload.sha256, bytes=upload.bytes, origin=origin
                )
        return self.removed

    @property
    def uploads(self) -> list[Upload]:
        """Oldest first."""
        return [self.current, *self.queued] if self.current else self.queued

    @property
    def queued(self) -> list[Upload]:
        return [*self.overtaken, self.pending] if self.pending else []

    @property
    def latest(self) -> Upload | None:
        """The picture that the id has, or is about to have."""
        return next((upload for upload in reversed(self.uploads) if not upload.failed), None)

    @property
    def entries(self) -> set[int]:
        """The numbers of all uploads whose objects are wanted."""
        return {upload.number for upload in self.uploads} | self.bin.keys()

    def without_binned(self, entries: Container[int]) -> Self:
        return self.but(bin={entry: n for entry, n in self.bin.items() if entry not in entries})

    def outlives(self, deletion: int) -> bool:
        """Whether the id has a picture that was sent after the deletion with this number."""
        return self.latest is not None and self.latest.sent >= deletion

    def with_queue(self, uploads: Sequence[Upload]) -> Self:
        """Only as the last is one kept that has failed, or that lies in place and has changed."""
        overtaken = [upload for upload in uploads[:-1] if not (upload.failed or upload.origin)]
        pending = uploads[-1] if uploads else None
        return self.but(overtaken=tuple(overtaken[-_MAX_OVERTAKEN:]), pending=pending)

    def revised(self, change: Callable[[Upload], Upload | None]) -> Self:
        """With each upload changed, or left out."""
        queue = [after for upload in self.queued if (after := change(upload))]
        return self.but(current=self.current and change(self.current)).with_queue(queue)
