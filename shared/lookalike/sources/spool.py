"""Many incoming files in one temporary file, so that a batch costs no memory and one descriptor."""

import io
import os
import tempfile
from typing import IO, Any, cast


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def next_file(self) -> IO[bytes]:
        """An empty file. It is written whole before the next one, then read from any thread."""
        return cast(IO[bytes], _Part(self._file.fileno(), self.size))

    @property
    def size(self) -> int:
        return self._file.seek(0, io.SEEK_END)

    def clear(self) -> None:
        self._file.truncate(0)

    def close(self) -> None:
        self._file.close()


class _Part(io.RawIOBase):
    def __init__(self, descriptor: int, start: int) -> None:
        self._descriptor, self._start = descriptor, start
        self._size = self._position = 0

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        while rest:
            written = os.pwrite(self._descriptor, rest, self._start + self._size)
            self._size, rest = self._size + written, rest[written:]
        return len(data)

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer)[: max(0, self._size - self._position)]
        count = os.preadv(self._descriptor, [room], self._start + self._position)
        self._position += count
        return count

    def read(self, size: int = -1) -> bytes:
        left = max(0, self._size - self._position)
        return super().read(left if size < 0 else min(size, left)) or b""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position
