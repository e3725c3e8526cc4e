"""A stored file's original bytes, wherever they lie. Everything that needs them comes here."""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from lookalike.api.errors import LookalikeError
from lookalike.old_formats.reading import is_same_stamp
from lookalike.service.settings import MB
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Origin, Upload
from lookalike.storage.files.mounts import OpenFile, changed, missing, mount
from lookalike.storage.layout import Place

# Up to here one request fetches it all. Of a long video or PDF, often only a part is wanted.
_WHOLE_BYTES = 32 * MB
_CHUNK_BYTES = 8 * MB


@contextmanager
def open_original(collection: CollectionStore, image: str, upload: Upload) -> Iterator[IO[bytes]]:
    """A seekable file. `image` is the digest of the upload's id."""
    blobs, path = collection.store.blobs, _path(collection, image, upload)
    if upload.origin:
        with (
            _in_place(collection, upload, upload.origin) as lying,
            _by_ranges(lying.read, lying.size) as file,
        ):
            yield file
    elif upload.bytes <= _WHOLE_BYTES:
        yield io.BytesIO(blobs.get(path))
    else:
        with _by_ranges(partial(blobs.get_range, path), upload.bytes) as file:
            yield file


def stream_original(
    collection: CollectionStore, image: str, upload: Upload, start: int = 0, stop: int | None = None
) -> Iterator[bytes]:
    """Its `upload.bytes` bytes, or a range of them. If they cannot be had, this raises at once."""
    if not upload.origin:
        path = _path(collection, image, upload)
        return collection.store.blobs.stream(path, start, stop - start if stop else 0)[1]

    def chunks(origin: Origin) -> Iterator[bytes]:
        with _in_place(collection, upload, origin) as file:
            yield b""
            yield from _chunks(file, start, stop)

    # Once it has begun, dropping the iterator closes the file.
    next(started := chunks(upload.origin))
    return started


def sha256_of(file: OpenFile) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(file):
        digest.update(chunk)
    return digest.hexdigest()


def _path(collection: CollectionStore, image: str, upload: Upload) -> str:
    return Place(collection.uid, "images", image).path(upload.number, "original")


@contextmanager
def _in_place(collection: CollectionStore, upload: Upload, origin: Origin) -> Iterator[OpenFile]:
    """The file, if it is the one that was indexed. One with only a new time is read to tell."""
    folders = [each for each in collection.state().record.folders if each.name == origin.folder]
    if not folders:
        raise missing(origin.file_path, "its folder has left the collection")
    with mount(collection.store.settings, folders[0]).open(origin.file_path) as file:
        as_it_was = is_same_stamp(origin.stamp, file.stamp)
        if file.size != upload.bytes or not (as_it_was or sha256_of(file) == upload.sha256):
            raise changed(origin.file_path)
        yield file


def _chunks(file: OpenFile, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    stop = stop or file.size
    for position in range(start, stop, _CHUNK_BYTES):
        yield file.read(position, min(_CHUNK_BYTES, stop - position))


@contextmanager
def _by_ranges(read: Callable[[int, int], bytes], size: int) -> Iterator[IO[bytes]]:
    ranges = _Ranges(read, size)
    try:
        yield io.BufferedReader(ranges, 2 * MB)
    finally:
        # A decoder would pass a failed read off as a damaged file, or as the file's end.
        if ranges.fault:
            raise ranges.fault


class _Ranges(io.RawIOBase):
    """A file whose bytes `read(start, count)` fetches."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._position = read, size, 0
        self.fault: LookalikeError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._next(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._next(self._size)

    def _next(self, most: int) -> bytes:
        count = min(most, self._size - self._position)
        try:
            content = self._read(self._position, count) if count > 0 else b""
        except LookalikeError as error:
            self.fault = error
            raise
        self._position += len(content)
        return content
