"""A collection as one tar file: its stored objects, without the segments, which are rebuilt."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import IO, NamedTuple, TypeVar

from pydantic import ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error, Key
from lookalike.schemas.backups import BackupSummary
from lookalike.service.settings import MB
from lookalike.sources.backups import FIRST, BackupReader, Member, invalid_backup, write_members
from lookalike.storage.audit import (
    UnusableRecordError,
    is_wanted,
    stored_paths,
    stored_record,
)
from lookalike.storage.collections import CollectionStore, collection_uids, new_uid
from lookalike.storage.deletion.erasure import doom
from lookalike.storage.documents import CollectionRecord, Document, ImageRecord, Upload
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import Name, Place, collection_path
from lookalike.storage.recovery.rebuilding import reopen
from lookalike.storage.search.index import IndexStore
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.storage.servers.store import Store
from lookalike.storage.watches.alerts import all_alerts
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike.storage.work.jobs import JobStore

T = TypeVar("T")
D = TypeVar("D", bound=Document)

_OBJECT = re.compile(
    r"(images/[0-9a-f]{32}|index|bundles|alerts)/0{3}[0-9]{9}\.[a-z0-9][a-z0-9.-]{0,80}"
)
# An import reads with the service's own credentials, so no backup may ask for one.
_BUNDLES = ("archive", "rows", "deletion")
_BATCH_FILES, _BATCH_BYTES = 32, 64 * MB
_MAX_FAULTS = 100
_MAX_DOCUMENT_BYTES = 32 * MB


def write_backup(collection: CollectionStore, key: Key) -> Iterator[bytes]:
    """The collection stays in use meanwhile; each image is saved as it was at some moment."""
    backup = _Backup(collection, key)
    return write_members(backup.members(), backup.summary)


class _Saved(NamedTuple):
    """One image, as it was at some moment."""

    record: ImageRecord
    members: list[Member]
    """Its originals and its record."""
    derived: list[str]
    """The paths of its other objects, and of those that it has in the bin."""
    faults: list[LookalikeError]


@dataclass
class _Backup:
    collection: CollectionStore
    key: Key
    summary: BackupSummary = field(default_factory=BackupSummary)
    start: int = 0
    """The collection's counter when the first image was read."""
    late: set[int] = field(default_factory=set)
    """The uploads since then that have been saved."""

    def members(self) -> Iterator[Member]:
        collection = self.collection
        state, place = collection.state(), IndexStore(collection).place
        record = _as_allowed(state.record, self.key)
        yield Member(FIRST, [record.dump()])
        if serving := state.serving:
            # If a component is replaced meanwhile, it is missing, and a restore learns a new model.
            paths = [place.path(number, "model") for number in serving.components]
            yield from self._stored([*paths, place.path(serving.number, "generation")])
        # Bundles go first: if one ends before it is saved, the images will show its effect.
        yield from self._bundles()
        self.start = self._counter()
        yield from self._images(lambda record: True)
        # The first pass misses a file that moved from an id not yet read to one already read.
        if self._counter() > self.start:
            yield from self._images(self._is_missed)
        for alert in all_alerts(collection):
            if any(alert.watch == watch.id for watch in record.watches):
                yield Member(self._name(alert.path(collection)), [alert.dump()])
        if collection.state().epoch != state.epoch:
            raise LookalikeError("unavailable", "The collection was rebuilt during its backup.")

    def _is_missed(self, record: ImageRecord) -> bool:
        numbers = {upload.number for upload in record.uploads}
        return min(numbers, default=0) > self.start and not numbers & self.late

    def _counter(self) -> int:
        return int(self.collection.store.reader.get(self.collection.key(), "numbers") or 0)

    def _bundles(self) -> Iterator[Member]:
        store, bundles = self.collection.store, Bundles(self.collection)
        for number, bundle in sorted(bundles.queued().items()):
            if bundle.kind in _BUNDLES and not JobStore(store, bundle.job).is_cancelled(
                store.reader
            ):
                kinds = ["record"] if bundle.kind == "deletion" else ["content", "record"]
                members = list(self._stored([bundles.place.path(number, kind) for kind in kinds]))
                if len(members) == len(kinds):
                    yield from members

    def _images(self, wanted: Callable[[ImageRecord], bool]) -> Iterator[Member]:
        for records in Catalog(self.collection).pages():
            sizes = (
                (image, sum(upload.bytes for upload in record.uploads))
                for image, record in records.items()
                if wanted(record)
            )
            for images in _batches(sizes):
                batch = in_parallel(self._image, images)
                for saved in batch:
                    self._count(saved)
                    yield from saved.members
                yield from self._stored([path for saved in batch for path in saved.derived])

    def _count(self, saved: _Saved) -> None:
        summary, latest = self.summary, saved.record.latest
        self.late |= {each.number for each in saved.record.uploads if each.number > self.start}
        summary.images += bool(latest)
        summary.in_place += bool(latest and latest.origin)
        summary.passed_over += bool(saved.faults)
        summary.faults += map(Error.of, saved.faults[: _MAX_FAULTS - len(summary.faults)])

    def _image(self, image: str) -> _Saved:
        """An original that is gone is a fault only if its record has not changed meanwhile."""
        catalog = Catalog(self.collection)
        while True:
            (record,) = catalog.by_digest([image])
            saved = self._save(image, record)
            if not saved.faults or catalog.by_digest([image]) == [record]:
                return saved

    def _save(self, image: str, record: ImageRecord) -> _Saved:
        place = Place(self.collection.uid, "images", image)
        is_tombstone = record.number and not record.entries
        paths = [] if is_tombstone else list(stored_paths(self.collection, "images", image))
        try:
            record = (
                record if record.number else stored_record(self.collection.store, paths) or record
            )
        except UnusableRecordError as error:
            return _Saved(record, [], [], [error])
        members, faults, kept = [], list[LookalikeError](), dict[int, Upload]()
        for upload in filter(is_wanted, record.uploads):
            original = None if upload.origin else self._fetch(place.path(upload.number, "original"))
            if upload.origin or (original and original.sha256 == upload.sha256):
                kept[upload.number] = upload
                members += [original] if original else []
            else:
                cause = "Its original is damaged." if original else "The bucket lacks its original."
                faults.append(UnusableRecordError("object_missing", record.id, cause))
        record = record.revised(lambda upload: kept.get(upload.number))
        record = record.but(id=record.id if kept else "")
        if record.number and (kept or record.bin or not faults):
            members.append(Member(self._name(place.path(record.number, "record")), [record.dump()]))
        names = {path: Name.of(path) for path in paths}
        derived = [
            p for p, n in names.items() if n.number in kept and n.kind not in ("record", "original")
        ]
        binned = [p for p, n in names.items() if n.number in record.bin and n.kind != "record"]
        return _Saved(record, members, derived + binned, faults)

    def _stored(self, paths: list[str]) -> Iterator[Member]:
        """Those of these objects that are still there."""
        for batch in _batches((path, 0) for path in paths):
            yield from filter(None, in_parallel(self._fetch, batch))

    def _fetch(self, path: str) -> Member | None:
        try:
            return Member(self._name(path), self.collection.store.blobs.stream(path)[1])
        except MissingBlobError:
            return None

    def _name(self, path: str) -> str:
        return path.removeprefix(collection_path(self.collection.uid))


def restore_backup(store: Store, name: str, stream: IO[bytes], key: Key) -> JobStore:
    """Copy a backup's objects under a new uid, and rebuild the collection from them."""
    taken = LookalikeError("collection_exists", f"There is already a collection named {name}.")
    if name in collection_uids(store):
        raise taken
    collection = CollectionStore(store, new_uid())
    # It is marked for erasing until it is whole, in case this gateway dies meanwhile.
    store.transact(
        lambda tx: doom(tx, collection, delay=7 * store.settings.orphan_seconds), grows=True
    )
    try:
        record = _as_allowed(_copy(collection, stream, key), key).but(name=name)
        settings = Place(collection.uid, "settings").path(1, "record")
        store.blobs.put(settings, record.dump())
        job = reopen(collection, record)
        if job is None:
            store.blobs.remove([settings])
            raise taken
    except LookalikeError as error:
        if not error.temporary:
            store.transact(lambda tx: doom(tx, collection))
        raise
    return job


def _as_allowed(record: CollectionRecord, key: Key) -> CollectionRecord:
    """Without the watches whose list the key does not cover."""
    allowed = (each for each in record.watches if not each.against or key.covers(each.against))
    return record.but(watches=tuple(allowed))


def _copy(collection: CollectionStore, stream: IO[bytes], key: Key) -> CollectionRecord:
    def put(member: Member) -> None:
        with closing(member):
            if not _OBJECT.fullmatch(member.name):
                raise invalid_backup(f"it holds {member.name!a}")
            is_bundle = member.name.startswith("bundles/") and Name.of(member.name).kind == "record"
            if is_bundle and _document(Bundle, member).kind not in _BUNDLES:
                raise invalid_backup(f"it holds {member.name!a}")
            collection.store.blobs.put(collection_path(collection.uid) + member.name, member.file)

    members = iter(BackupReader(stream))
    first = next(members, None)
    if first is None or first.name != FIRST:
        raise invalid_backup(f"it does not begin with {FIRST}")
    with closing(first):
        record = _document(CollectionRecord, first)
    if record.folders and not key.covers(None):
        message = "This backup names folders in place, so its key must cover all collections."
        raise LookalikeError("forbidden", message)
    for batch in _batches((member, member.size) for member in members):
        in_parallel(put, batch)
    return record


def _document(kind: type[D], member: Member) -> D:
    try:
        return kind.model_validate_json(member.file.read(_MAX_DOCUMENT_BYTES))
    except ValidationError:
        raise invalid_backup(f"{member.name} cannot be read") from None


def _batches(sized: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Batches that are large enough to keep the object store busy, and small enough to hold."""
    batch: list[T] = []
    total = 0
    for item, size in sized:
        if batch and (len(batch) == _BATCH_FILES or total + size > _BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
