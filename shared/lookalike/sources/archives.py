"""Zip and tar archives, read one entry at a time. Nothing is ever written to disk."""

import bz2
import gzip
import io
import lzma
import re
import stat
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, BinaryIO, cast

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import MAX_ID_BYTES, normal_id, skip_reason
from lookalike.schemas import Sidecar
from lookalike.sources.folders import check_size
from lookalike.sources.sidecars import is_sidecar, read_sidecar

_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSIONS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_CHUNK = 1 << 20
# Room in a zip's list of entries: 46 bytes each, a name and some timestamps.
_LIST_BYTES_PER_ENTRY = 512

# From PKWARE's APPNOTE.
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_WINDOWS_SYSTEMS = (0, 10, 11, 14)
_UNICODE_PATH = 0x7075


@dataclass(frozen=True)
class ArchivedFile:
    """An entry that is not a folder. Exactly one of `file`, `error` and `skipped` is set.

    `file` reads forwards only, until the next member is asked for, and raises only LookalikeError.
    Where there is a `file`, `name` is a valid id that no earlier member has taken.
    """

    name: str
    size: int
    file: BinaryIO | None = None
    error: LookalikeError | None = None
    skipped: str | None = None
    as_sidecar: Callable[[], tuple[Sidecar, ...] | None] = lambda: None
    """Reads what a skipped one says of a picture, until the next member is asked for."""


@dataclass(frozen=True)
class _Entry:
    """What zip and tar have in common."""

    path: str
    size: int
    regular: bool
    open: Callable[[], IO[bytes] | None]


def is_archive(head: bytes) -> bool:
    """Whether a file that starts with these 512 bytes is a zip, or a plain or compressed tar."""
    return head.startswith((*_ZIP_STARTS, *_COMPRESSIONS)) or _is_tar_header(head)


def read_archive(
    file: BinaryIO, *, max_entries: int, max_unpacked_bytes: int, max_file_bytes: int
) -> Iterator[ArchivedFile]:
    """The members of a seekable archive, in the order in which they are stored.

    Raises `too_large` past `max_entries` (folders count) or `max_unpacked_bytes`, and
    `damaged_archive`. A zip raises before its first member. A tar has no list of entries, so it
    raises on reaching the fault, and the members before that are good.
    """
    file.seek(0)
    head = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    budget = _Budget(max_entries, max_unpacked_bytes)
    is_zip = head.startswith(_ZIP_STARTS) and not _is_tar_header(head)
    taken: set[str] = set()
    for entry in _zip_entries(file, budget) if is_zip else _tar_entries(file, head, budget):
        member = _checked(entry, taken, max_file_bytes)
        yield member
        if member.file:
            member.file.close()


def _checked(entry: _Entry, taken: set[str], max_file_bytes: int) -> ArchivedFile:
    name = re.sub(r"^(\./+)+", "", entry.path)
    shown = name[:MAX_ID_BYTES]
    if reason := skip_reason(name) if entry.regular else "link or device":
        member = ArchivedFile(shown, entry.size, skipped=reason)
        if entry.regular and is_sidecar(name):
            return replace(member, as_sidecar=partial(read_sidecar, name, partial(_head, entry)))
        return member
    try:
        if re.match(r"/|[A-Za-z]:/", name) or ".." in name.split("/"):
            raise LookalikeError("invalid_id", f"The path {shown!r} leads outside the archive.")
        name = normal_id(name)
        if name in taken:
            raise LookalikeError("duplicate_id", "An earlier entry of the archive has this name.")
        taken.add(name)
        check_size(entry.size, max_file_bytes)
        with _reporting_damage():
            content = _Content(cast(IO[bytes], entry.open()))
    except LookalikeError as error:
        return ArchivedFile(shown, entry.size, error=error)
    return ArchivedFile(name, entry.size, file=cast(BinaryIO, content))


def _head(entry: _Entry, count: int) -> bytes:
    with _reporting_damage(), cast(IO[bytes], entry.open()) as file:
        return file.read(count)


@dataclass
class _Budget:
    max_entries: int
    max_bytes: int
    entries: int = 0
    unpacked: int = 0

    def spend(self, size: int) -> None:
        self.entries += 1
        self.unpacked += size
        if self.entries > self.max_entries:
            raise self.too_many()
        if self.unpacked > self.max_bytes:
            raise LookalikeError(
                "too_large",
                f"The archive unpacks to more than the limit of {self.max_bytes:,} bytes.",
            )

    def too_many(self) -> LookalikeError:
        return LookalikeError(
            "too_large", f"The archive holds more than the limit of {self.max_entries:,} entries."
        )


def _zip_entries(file: BinaryIO, budget: _Budget) -> Iterator[_Entry]:
    capped = _LimitedReader(
        file, _CHUNK + budget.max_entries * _LIST_BYTES_PER_ENTRY, budget.too_many()
    )
    with _reporting_damage(), zipfile.ZipFile(cast(BinaryIO, capped)) as archive:
        for info in archive.infolist():
            budget.spend(info.file_size)
        for info in archive.infolist():
            path = _zip_path(info)
            kind = stat.S_IFMT(info.external_attr >> 16)
            if not path.endswith("/") and kind != stat.S_IFDIR:
                # `zip` records what it read from a pipe as a pipe, content and all.
                regular = kind in (0, stat.S_IFREG, stat.S_IFIFO)
                yield _Entry(path, info.file_size, regular, partial(_open_zipped, archive, info))


def _zip_path(info: zipfile.ZipInfo) -> str:
    path = info.filename
    if not info.flag_bits & _UTF8_NAME:
        # macOS and Linux write UTF-8 without saying so. Windows writes a DOS code page, and some
        # of its archivers add the real name in an extra field.
        with suppress(UnicodeError):
            path = (_unicode_path(info.extra) or path.encode("cp437")).decode()
    return path.replace("\\", "/") if info.create_system in _WINDOWS_SYSTEMS else path


def _unicode_path(extra: bytes) -> bytes | None:
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH:
            return extra[9 : 4 + size]  # After a version and a checksum.
        extra = extra[4 + size :]
    return None


def _open_zipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.flag_bits & _ENCRYPTED:
        raise LookalikeError("encrypted_file", "The entry is protected by a password.")
    # zipfile also knows bzip2 and LZMA, but puts no bound on what one read of them unpacks.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise LookalikeError(
            "unsupported_compression",
            f"The entry is packed with zip method {info.compress_type}. "
            "Pack it with the usual method, Deflate, or in a tar.",
        )
    return archive.open(info)


def _tar_entries(file: BinaryIO, head: bytes, budget: _Budget) -> Iterator[_Entry]:
    with _reporting_damage():
        if not _is_tar_header(head):
            for start, decompress in _COMPRESSIONS.items():
                if head.startswith(start):
                    file = decompress(file)
        capped = _LimitedReader(file, _CHUNK, _damaged("an entry's header is absurdly long"))
        with tarfile.TarFile(
            fileobj=cast(BinaryIO, capped), encoding="utf-8", errors="backslashreplace"
        ) as archive:
            while info := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # It remembers them all.
                budget.spend(max(info.size, 0))
                if not info.isdir():
                    opener = partial(archive.extractfile, info)
                    yield _Entry(info.name, info.size, info.isreg(), opener)
        # tarfile takes a broken header for the end of the archive, and says nothing.
        if any(capped.last_read):
            raise _damaged("an entry's header is broken or cut short")
        capped.read(_CHUNK)  # A compressed stream's checksum comes after the tar's padding.


def _is_tar_header(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


class _LimitedReader:
    """A file that refuses long reads: zipfile and tarfile read whatever length a header claims."""

    def __init__(self, file: BinaryIO, limit: int, refusal: LookalikeError) -> None:
        self._file, self._limit, self._refusal = file, limit, refusal
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.last_read = b""

    def read(self, size: int = -1) -> bytes:
        if size > self._limit:
            raise self._refusal
        self.last_read = self._file.read(size if size >= 0 else self._limit)
        return self.last_read


class _Content(io.BufferedIOBase):
    """A member's bytes, unpacked a chunk at a time."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        left = float("inf") if size is None or size < 0 else size
        chunks = []
        with _reporting_damage():
            # Half a chunk leaves room for the read-ahead of the buffers in between.
            while left and (chunk := self._source.read(int(min(left, _CHUNK // 2)))):
                chunks.append(chunk)
                left -= len(chunk)
        return b"".join(chunks)

    def close(self) -> None:
        self._source.close()
        super().close()


def _damaged(cause: str) -> LookalikeError:
    return LookalikeError("damaged_archive", f"The archive is damaged or incomplete: {cause}.")


@contextmanager
def _reporting_damage() -> Iterator[None]:
    """Five libraries report bad bytes, with a dozen exception types between them."""
    try:
        yield
    except LookalikeError:
        raise
    except Exception as error:
        raise _damaged(str(error) or type(error).__name__) from error
