"""A stored file's original bytes, wherever they lie. Everything that needs them comes here."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import MB
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Upload
from lookalike.storage.layout import Place

# Up to here one request fetches it all. Of a long video or PDF, often only a part is wanted.
_WHOLE_BYTES = 32 * MB


@contextmanager
def open_original(collection: CollectionStore, image: str, upload: Upload) -> Iterator[IO[bytes]]:
    """A seekable file. `image` is the digest of the upload's id."""
    blobs, path = collection.store.blobs, _path(collection, image, upload)
    if upload.bytes <= _WHOLE_BYTES:
        yield io.BytesIO(blobs.get(path))
    else:
        with _by_ranges(partial(blobs.get_range, path), upload.bytes) as file:
            yield file


def stream_original(collection: CollectionStore, image: str, upload: Upload) -> Iterator[bytes]:
    """Its `upload.bytes` bytes, in order. If they cannot be had, this raises at once."""
    return collection.store.blobs.stream(_path(collection, image, upload))[1]


def _path(collection: CollectionStore, image: str, upload: Upload) -> str:
    return Place(collection.uid, "images", image).path(upload.number, "original")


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
