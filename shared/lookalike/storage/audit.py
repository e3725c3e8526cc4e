"""What the bucket holds, read without Redis's help, and where Redis differs from it."""

import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

from pydantic import ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.storage.collections import CollectionGoneError, CollectionStore
from lookalike.storage.documents import Binned, CollectionRecord, ImageRecord, Upload
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.files.records import parse_record, read_record
from lookalike.storage.layout import (
    COLLECTIONS,
    COLLECTIONS_PATH,
    Folder,
    Name,
    collection_path,
)
from lookalike.storage.search.index import IndexStore, Snapshot
from lookalike.storage.search.postings import StoredPostings
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.storage.servers.store import Store

AUDIT_SECONDS = 5
"""How long a request may spend on comparing. The rest is left to a worker."""

_OBJECT_PATH = re.compile(r".*/[0-9]{12}\.[^/]+")
_BATCH = 200


def stored_paths(
    collection: CollectionStore, folder: Folder | None, image: str = ""
) -> Iterator[str]:
    """The paths of a folder's objects. Any that are not named as we name them are left out."""
    prefix = collection_path(collection.uid, folder) + (f"{image}/" if image else "")
    paths = (blob.path for blob in collection.store.blobs.walk(prefix))
    return filter(_OBJECT_PATH.fullmatch, paths)


def image_folders(collection: CollectionStore, count: int) -> Iterator[dict[str, list[str]]]:
    """The paths of every image's objects by its digest, `count` images at a time."""
    folders = groupby(stored_paths(collection, "images"), lambda path: Name.of(path).parent)
    while batch := {image: list(paths) for image, paths in islice(folders, count)}:
        yield batch


@dataclass(frozen=True)
class StoredCollection:
    collection: CollectionStore
    record: CollectionRecord | None
    """Its latest settings that can be read."""

    @classmethod
    def read(cls, collection: CollectionStore) -> "StoredCollection":
        for path in sorted(stored_paths(collection, "settings"), reverse=True):
            with suppress(ValidationError, MissingBlobError):
                content = collection.store.blobs.get(path)
                return cls(collection, CollectionRecord.model_validate_json(content))
        return cls(collection, None)

    @property
    def is_live(self) -> bool:
        return self.record is not None and not self.record.deleted

    @property
    def has_pictures(self) -> bool:
        folders: tuple[Folder, ...] = ("images", "bundles")
        paths = (path for folder in folders for path in stored_paths(self.collection, folder))
        return any(Name.of(path).kind in ("record", "original") for path in paths)


def stored_uids(store: Store) -> list[str]:
    folders = store.blobs.walk(COLLECTIONS_PATH, deep=False)
    return [folder.path.split("/")[1] for folder in folders if folder.path.endswith("/")]


def stored_collections(store: Store) -> Iterator[StoredCollection]:
    return (StoredCollection.read(CollectionStore(store, uid)) for uid in stored_uids(store))


class UnusableRecordError(LookalikeError):
    def __init__(self, code: str, image_id: str, cause: str) -> None:
        super().__init__(code, f"{image_id}: {cause}")
        self.image_id = image_id


def stored_record(store: Store, paths: Sequence[str]) -> ImageRecord | None:
    """The record with the highest number among one image's objects, if there is any."""
    names = {path: Name.of(path) for path in paths}
    latest = max((path for path, name in names.items() if name.kind == "record"), default=None)
    if latest is None:
        return None
    try:
        record = read_record(store.blobs.get(latest))
    except (ValueError, MissingBlobError):
        raise UnusableRecordError("unreadable_record", latest, "It cannot be read.") from None
    # An earlier picture's objects are erased once a later one has been indexed.
    wanted = list(filter(is_wanted, record.uploads))
    held = [
        upload
        for upload in wanted
        if _has_original(upload, names.values())
        and (upload is wanted[-1] or not upload.origin or _is_extracted(upload, names.values()))
    ]
    if wanted[-1:] != held[-1:]:
        raise UnusableRecordError("object_missing", record.id, "The bucket lacks its original.")
    record = record.revised(lambda upload: upload if upload in held else None)
    return record.but(id=record.id if held else "")


def stored_bin(store: Store, record: ImageRecord, paths: Sequence[str]) -> list[Binned]:
    """Those of a record's pictures in the bin that have not been erased since it was written."""
    names, found = {path: Name.of(path) for path in paths}, []
    for path, name in names.items():
        if name.kind == "binned" and path.endswith(f".{record.bin.get(name.number)}"):
            try:
                found.append(Binned.model_validate_json(store.blobs.get(path)))
            except MissingBlobError:
                continue
            except ValueError:
                raise UnusableRecordError("unreadable_record", path, "It cannot be read.") from None
    return [each for each in found if _has_original(each.upload, names.values())]


def is_wanted(upload: Upload) -> bool:
    """A failed upload is not, unless it failed in a rebuild: it may have been searchable before."""
    return upload.restored or not upload.failed


def _has_original(upload: Upload, names: Iterable[Name]) -> bool:
    return bool(upload.origin) or (upload.number, "original") in (name[1:] for name in names)


def _is_extracted(upload: Upload, names: Iterable[Name]) -> bool:
    """An earlier version of a file in place has no original, so it needs these objects."""
    kinds = {name.kind.partition("-")[0] for name in names if name.number == upload.number}
    return {"features", "thumbnail"} <= kinds


class Mismatch(NamedTuple):
    in_redis: bool
    """Whether it is Redis that lacks something, and not the bucket."""
    text: str


def differences(collection: CollectionStore, seconds: float = math.inf) -> Iterator[Mismatch]:
    """Compare a collection's records, while it stays in use. Raises TimeoutError past `seconds`."""
    deadline = time.monotonic() + seconds
    unseen = collection.store.redis("HLEN", collection.key("records"))
    for folders in image_folders(collection, _BATCH):
        if time.monotonic() > deadline:
            raise TimeoutError
        for (image, paths), known in zip(
            folders.items(), known_of(collection, folders), strict=True
        ):
            unseen -= bool(known.record.number)
            # The listing is older than what Redis said, so a writer may have come between.
            if _differs(collection, paths, known):
                found = _differs(collection, list(stored_paths(collection, "images", image)), known)
                if found and known_of(collection, [image]) == [known]:
                    yield found
    if unseen > 0:
        yield Mismatch(False, f"The bucket lacks {unseen:,} of Redis's records.")


def index_is_whole(collection: CollectionStore) -> bool:
    """Whether all that searches and listings are served from is there."""
    index, store = IndexStore(collection), collection.store
    before = index.snapshot()
    stored = {Name.of(path).number for path in stored_paths(collection, "index")}
    lost = _in_use(before) - stored
    for number, info in before.segments.items():
        if not StoredPostings(store, collection.uid, number, info.in_cluster).is_there():
            lost.add(number)
    listed = None
    with suppress(LookalikeError):
        listed = FieldStore(collection).select(None, None, 1).total
    # A segment or component that was replaced during this check does not count as lost.
    after = index.snapshot()
    images, unchanged = after.state.images, after.state.version == before.state.version
    unlisted = unchanged and listed != images
    return not (lost & _in_use(after) or unlisted or (images and not after.segments))


def _in_use(snapshot: Snapshot) -> set[int]:
    serving = snapshot.state.serving
    return {*snapshot.segments, *(serving.components if serving else ())}


class Known(NamedTuple):
    """What Redis knows of an image."""

    record: ImageRecord
    unsettled: int
    """The number of its latest write, if that has not committed."""


def known_of(collection: CollectionStore, images: Iterable[str]) -> list[Known]:
    uid, records, marks = collection.store.redis.snapshot(
        ["HGET", collection.key(), "uid"],
        ["HMGET", collection.key("records"), *images],
        ["HMGET", collection.key("unsettled"), *images],
    )
    if uid is None:
        raise CollectionGoneError
    return [Known(parse_record(r), int(m or 0)) for r, m in zip(records, marks, strict=True)]


def _differs(collection: CollectionStore, paths: Sequence[str], known: Known) -> Mismatch | None:
    record, names = known.record, [Name.of(path) for path in paths]
    records = {name.number for name in names if name.kind == "record"}
    if max(records, default=0) > max(record.number, known.unsettled):
        try:
            stored = stored_record(collection.store, paths)
        except UnusableRecordError:
            return None
        name = stored.id if stored and stored.id else "a deleted id"
        return Mismatch(True, f"Redis lacks the latest record of {name}.")
    if record.number and record.number not in records:
        return Mismatch(False, f"The bucket lacks the record of {record.id or 'a deleted id'}.")
    if not all(_has_original(upload, names) for upload in record.uploads):
        return Mismatch(False, f"The bucket lacks the original of {record.id}.")
    return None


def check_whole(collection: CollectionStore, name: str, *, writing: bool) -> None:
    """Raise if Redis has lost any of the keys that a collection's pictures are listed in."""
    key = collection.key
    listed, state, records, entries, ids, live, in_bin = collection.store.redis.snapshot(
        ["HGET", COLLECTIONS, name],
        ["HMGET", key(), "uid", "images", "binned", "behind"],
        ["HLEN", key("records")],
        ["HLEN", key("entries")],
        ["ZCARD", key("ids")],
        ["EXISTS", key("live")],
        ["HLEN", key("bin")],
    )
    if listed != collection.uid:
        raise CollectionGoneError
    uid, images, binned, behind = state
    whole = uid and int(images or 0) == entries == ids <= records and (live or not entries)
    whole = whole and int(binned or 0) == in_bin
    if not whole or (behind and writing):
        cause = behind if whole else "Redis has lost some of its keys."
        message = f"{name} is incomplete. {cause} Run `lookalike rebuild` to restore it."
        raise LookalikeError("rebuild_needed", message)
