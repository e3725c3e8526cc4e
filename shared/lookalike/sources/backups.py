"""The backup file: a tar that ends with a list of its contents, and a summary.

The list is in the form that `sha256sum --check` reads.
"""

import hashlib
import io
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import zip_longest
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO

from pydantic import ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.old_formats.backups import is_list_expected
from lookalike.schemas.backups import BackupSummary
from lookalike.service.settings import MB

FIRST = "collection.json"
_LIST, _LAST = "SHA256SUMS", "end"
_IN_MEMORY = 2 * MB


class Member:
    """A file of a backup, held whole before it is used."""

    def __init__(self, name: str, chunks: Iterable[bytes]) -> None:
        self.name, digest = name, hashlib.sha256()
        self.file: IO[bytes] = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            for chunk in chunks:
                digest.update(chunk)
                self.file.write(chunk)
            on_failure.pop_all()
        self.size, self.sha256 = self.file.tell(), digest.hexdigest()
        self.file.seek(0)

    @property
    def line(self) -> bytes:
        return f"{self.sha256}  {self.name}\n".encode(errors="backslashreplace")

    def close(self) -> None:
        self.file.close()


def write_members(members: Iterable[Member], summary: BackupSummary) -> Iterator[bytes]:
    """`summary` is written last, so it may be filled in as the members are made."""
    with TemporaryFile() as listed:
        for member in members:
            with closing(member):
                listed.write(member.line)
                yield from _tarred(member.name, member.file)
        last = Member(_LAST, [summary.model_dump_json().encode()])
        listed.write(last.line)
        yield from _tarred(_LIST, listed)
        with closing(last):
            yield from _tarred(_LAST, last.file)
    yield bytes(2 * tarfile.BLOCKSIZE)


class BackupReader:
    """Gives the members, for its user to close. Only at the end is a backup known to be whole."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.summary: BackupSummary | None = None
        """Set at the end, if the backup has a list."""

    def __iter__(self) -> Iterator[Member]:
        with TemporaryFile() as seen, ExitStack() as held:
            listed = None
            for member in _members(self._stream):
                if member.name == _LIST:
                    listed = held.enter_context(closing(member)).file
                    continue
                seen.write(member.line)
                if member.name != _LAST:
                    yield member
                    continue
                with closing(member):
                    if is_list_expected(listed is not None, member.size):
                        seen.seek(0)
                        _compare(seen, listed or io.BytesIO())
                        self.summary = _summary(member)
                return
        raise invalid_backup("it stops short of its end")


def check_backup(stream: IO[bytes]) -> BackupSummary | None:
    reader = BackupReader(stream)
    for member in reader:
        member.close()
    return reader.summary


def invalid_backup(cause: str) -> LookalikeError:
    return LookalikeError("invalid_backup", f"This is not a whole Lookalike backup: {cause}.")


def _members(stream: IO[bytes]) -> Iterator[Member]:
    try:
        with tarfile.open(fileobj=stream, mode="r|*", bufsize=64 * 1024) as archive:
            while info := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # It remembers them all.
                file = archive.extractfile(info) if info.isreg() and not info.issparse() else None
                if file is None:
                    raise invalid_backup(f"it holds {info.name!a}")
                yield Member(info.name, _chunks(file))
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise invalid_backup(str(error)) from None


def _compare(seen: IO[bytes], listed: IO[bytes]) -> None:
    wanted_lines = iter(lambda: listed.readline(1024), b"")
    for found, wanted in zip_longest(seen, wanted_lines, fillvalue=b""):
        if found != wanted:
            name = (wanted or found).partition(b"  ")[2].strip().decode(errors="replace")
            raise invalid_backup(f"{name!a} is damaged, missing or not in its list of contents")


def _summary(member: Member) -> BackupSummary:
    try:
        return BackupSummary.model_validate_json(member.file.read(16 * MB))
    except ValidationError:
        raise invalid_backup("its summary cannot be read") from None


def _tarred(name: str, file: IO[bytes]) -> Iterator[bytes]:
    info = tarfile.TarInfo(name)
    info.size = file.seek(0, io.SEEK_END)
    file.seek(0)
    padding = bytes(-info.size % tarfile.BLOCKSIZE)
    if info.size <= MB:
        yield info.tobuf() + file.read() + padding
    else:
        yield info.tobuf()
        yield from _chunks(file)
        yield padding


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(MB), b"")
