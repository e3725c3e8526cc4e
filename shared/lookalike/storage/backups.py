"""A collection as one tar file: its stored objects, without the segments, which are rebuilt."""

import re
import tarfile
from collections.abc import Iterator
from typing import IO

from pydantic import ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import MB
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import CollectionStore, collection_uids, new_uid
from lookalike.storage.documents import CollectionRecord, Document, Generation, ImageRecord
from lookalike.storage.erasure import doom
from lookalike.storage.index import IndexStore
from lookalike.storage.jobs import JobStore
from lookalike.storage.layout import Name, Place, collection_path
from lookalike.storage.recovery import reopen
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.storage.servers.store import Store

_FIRST, _LAST = "collection.json", "end"
_OBJECT = re.compile(r"(images/[0-9a-f]{32}|index)/0{3}[0-9]{9}\.[a-z0-9-]{1,64}")
_DOCUMENTS: dict[str, type[Document]] = {"record": ImageRecord, "generation": Generation}


def write_backup(collection: CollectionStore) -> Iterator[bytes]:
    """The collection stays in use meanwhile; each image is saved as it was at some moment."""
    state, index, catalog = collection.state(), IndexStore(collection), Catalog(collection)
    yield from _member(_FIRST, state.record.dump())
    if serving := state.serving:
        for number, kind in [
            *((n, "model") for n in serving.components),
            (serving.number, "generation"),
        ]:
            yield from _stored_member(collection, index.place.path(number, kind))
    cursor: str | None = "0"
    while cursor:
        cursor, records = catalog.scan(cursor)
        for image in records:
            yield from _image_members(collection, image)
    yield from _member(_LAST, b"")
    yield bytes(2 * tarfile.BLOCKSIZE)


def _image_members(collection: CollectionStore, image: str) -> Iterator[bytes]:
    """If the record changes while its objects are read, the new one follows, and wins."""
    place, saved = Place(collection.uid, "images", image), ImageRecord()
    while (record := Catalog(collection).by_digest([image])[0]) != saved:
        if not (record.uploads or saved.uploads):
            return
        numbers = {upload.number for upload in record.uploads}
        for blob in collection.store.blobs.walk(place.prefix):
            name = Name.of(blob.path)
            if name.number in numbers and name.kind != "record":
                yield from _stored_member(collection, blob.path)
        yield from _member(
            _relative(collection, place.path(record.number, "record")), record.dump()
        )
        saved = record


def _stored_member(collection: CollectionStore, path: str) -> Iterator[bytes]:
    try:
        size, chunks = collection.store.blobs.stream(path)
    except MissingBlobError:
        return  # Replaced just now. A restore does without an old model, as a rebuild does.
    yield _header(_relative(collection, path), size)
    yield from chunks
    yield bytes(-size % tarfile.BLOCKSIZE)


def _member(name: str, content: bytes) -> Iterator[bytes]:
    yield _header(name, len(content)) + content + bytes(-len(content) % tarfile.BLOCKSIZE)


def _header(name: str, size: int) -> bytes:
    info = tarfile.TarInfo(name)
    info.size = size
    return info.tobuf()


def _relative(collection: CollectionStore, path: str) -> str:
    return path.removeprefix(collection_path(collection.uid))


def restore_backup(store: Store, name: str, stream: IO[bytes]) -> JobStore:
    """Copy a backup's objects under a new uid, and rebuild the collection from them."""
    taken = LookalikeError("collection_exists", f"There is already a collection named {name}.")
    if name in collection_uids(store):
        raise taken
    collection = CollectionStore(store, new_uid())
    # Until it is whole it is doomed, so that a gateway that dies now leaves nothing for good.
    store.transact(
        lambda tx: doom(tx, collection, delay=7 * store.settings.orphan_seconds), grows=True
    )
    try:
        record = _copy(collection, stream).but(name=name)
        store.blobs.put(Place(collection.uid, "settings").path(1, "record"), record.dump())
        job = reopen(collection, record)
        if job is None:
            raise taken
    except LookalikeError as error:
        if not error.temporary:
            store.transact(lambda tx: doom(tx, collection))
        raise
    return job


def _copy(collection: CollectionStore, stream: IO[bytes]) -> CollectionRecord:
    record = None
    try:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            while info := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # It remembers them all.
                file = archive.extractfile(info) if info.isreg() else None
                if file and record is None and info.name == _FIRST:
                    record = CollectionRecord.model_validate_json(file.read(MB))
                elif record and info.name == _LAST:
                    return record
                elif file and record and _OBJECT.fullmatch(info.name):
                    _copy_object(collection, info, file)
                else:
                    raise _invalid(f"it holds {info.name!a}")
    except (tarfile.TarError, ValidationError) as error:
        raise _invalid(str(error).partition("\n")[0]) from None
    raise _invalid("it stops short of its end")


def _copy_object(collection: CollectionStore, info: tarfile.TarInfo, file: IO[bytes]) -> None:
    path = collection_path(collection.uid) + info.name
    if document := _DOCUMENTS.get(Name.of(path).kind):
        collection.store.blobs.put(path, document.model_validate_json(file.read(MB)).dump())
    else:
        collection.store.blobs.put(path, file, info.size)


def _invalid(cause: str) -> LookalikeError:
    return LookalikeError("invalid_backup", f"This is not a whole Lookalike backup: {cause}.")
