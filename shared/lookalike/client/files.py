"""Walks files, folders and archives, giving each file an id or a reason why it has none."""

import hashlib
import io
import os
import socket
import stat
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id, skip_reason
from lookalike.client.export_folder import ExportNote
from lookalike.client.inputs import FilePath, GivenPicture, as_bytes
from lookalike.service.settings import Settings
from lookalike.sources.archives import is_archive, read_archive

Addable = FilePath | tuple[str, GivenPicture]
"""A file, folder or archive; or an id, with a picture in any form."""


@dataclass(frozen=True)
class FoundFile:
    """One file. It is `skipped`, has an `error`, or can be opened until the next entry comes."""

    id: str
    where: str
    """Its full path, for messages."""
    source: str | None = None
    folder: str | None = None
    size: int = 0
    open: Callable[[], BinaryIO] | None = None
    skipped: str | None = None
    error: LookalikeError | None = None


@dataclass(frozen=True)
class Scope:
    """The pictures of one source whose ids start with `prefix`."""

    source: str | None
    prefix: str


class Walk:
    """The entries under some paths, in order of name. Iterating fills the two lists."""

    def __init__(self, pictures: Iterable[Addable], *, unpack: bool = True) -> None:
        self._pictures = pictures
        self._unpack = unpack
        self._limits = Settings()
        self.covered: list[Scope] = []
        """The folders and archives that were given."""
        self.unseen: list[Scope] = []
        """Where files may be although none were found: an unmounted disk looks like that."""

    def __iter__(self) -> Iterator[FoundFile]:
        for picture in self._pictures:
            found = (
                self._named(*picture) if isinstance(picture, tuple) else self._top(Path(picture))
            )
            yield from map(_with_valid_id, found)

    def _named(self, name: str, picture: GivenPicture) -> Iterable[FoundFile]:
        if isinstance(picture, str | os.PathLike):
            return self._visit(Path(picture), FoundFile(name, _text(picture)), frozenset())
        data = as_bytes(picture)
        return [FoundFile(name, f"/{name}", size=len(data), open=partial(io.BytesIO, data))]

    def _top(self, given: Path) -> Iterator[FoundFile]:
        # `.` and `..` are named after the folders that they stand for; a link keeps its own name.
        path = given.resolve() if given.name in ("", "..") else given.parent.resolve() / given.name
        entry = FoundFile(
            _text(path.name), _text(path), _source(path.parent), _text(path.parent.name)
        )
        if note := ExportNote.of(path):
            found = self._visit(path, replace(entry, id="", source=_source(path)), frozenset())
            return (replace(file, id=note.renamed.get(file.id, file.id)) for file in found)
        return self._visit(path, entry, frozenset())

    def _visit(self, path: Path, entry: FoundFile, above: frozenset[Path]) -> Iterator[FoundFile]:
        try:
            status = path.stat()
            if stat.S_ISDIR(status.st_mode):
                yield from self._folder(path, entry, above)
            elif not stat.S_ISREG(status.st_mode):
                yield replace(entry, skipped="pipe, socket or device")
            elif reason := skip_reason(entry.id):
                yield replace(entry, skipped=reason)
            elif _holds_archive(path):
                packed = [replace(entry, skipped="archive")]
                yield from self._members(path, entry, given=not above) if self._unpack else packed
            elif status.st_size > (limit := self._limits.max_file_bytes):
                message = f"The file takes {status.st_size:,} bytes, and the limit is {limit:,}."
                yield replace(entry, error=LookalikeError("too_large", message))
            else:
                yield replace(entry, size=status.st_size, open=lambda: path.open("rb"))
        except OSError as error:
            self.unseen.append(Scope(entry.source, _prefix(entry.id)))
            if reason := skip_reason(entry.id):
                yield replace(entry, skipped=reason)
            else:
                yield replace(entry, error=unreadable(error, os.path.islink(path)))  # noqa: PTH114

    def _folder(self, path: Path, entry: FoundFile, above: frozenset[Path]) -> Iterator[FoundFile]:
        real = path.resolve()
        if any(folder.is_relative_to(real) for folder in above):
            yield replace(entry, skipped="link to a folder that holds it")
            return
        children = sorted(child.name for child in path.iterdir())
        prefix = _prefix(entry.id)
        if not above:
            self.covered.append(Scope(entry.source, prefix))
        if not children:
            self.unseen.append(Scope(entry.source, prefix))
        folder, above = _text(path.name), above | {real}
        for name in children:
            child = FoundFile(prefix + _text(name), _text(path / name), entry.source, folder)
            yield from self._visit(path / name, child, above)

    def _members(self, path: Path, archive: FoundFile, given: bool) -> Iterator[FoundFile]:
        """Unpacking here, and not in the service, lets a second `add` send only what changed."""
        # An archive that was found in a folder counts as one more folder.
        prefix = "" if given else _prefix(archive.id)
        if given:
            archive = replace(archive, source=_source(path))
            self.covered.append(Scope(archive.source, prefix))
        try:
            with path.open("rb") as file:
                for member in read_archive(
                    file,
                    max_entries=self._limits.max_archive_entries,
                    max_unpacked_bytes=self._limits.max_unpacked_bytes,
                    max_file_bytes=self._limits.max_file_bytes,
                ):
                    yield FoundFile(
                        id=prefix + member.name,
                        where=f"{archive.where}/{member.name}",
                        source=archive.source,
                        folder=PurePosixPath(member.name).parent.name or None,
                        size=member.size,
                        open=_giving(member.file) if member.file else None,
                        skipped=member.skipped,
                        error=member.error,
                    )
        except (LookalikeError, OSError) as error:
            self.unseen.append(Scope(archive.source, prefix))
            yield replace(archive, error=unreadable(error) if isinstance(error, OSError) else error)


def check_paths(paths: Iterable[Addable]) -> None:
    for path in paths:
        if not isinstance(path, tuple | str | os.PathLike):
            message = f"Give a {type(path).__name__} with its id, as a pair: (id, picture)."
            raise LookalikeError("invalid_request", message)
        if not isinstance(path, tuple) and not os.path.lexists(path):
            raise LookalikeError("file_not_found", f"{path}: no such file or folder.")


def unreadable(error: OSError, link: bool = False) -> LookalikeError:
    what = "What the link points to" if link else "It"
    return LookalikeError("unreadable_file", f"{what} cannot be read: {error.strerror}.")


def _giving(file: BinaryIO) -> Callable[[], BinaryIO]:
    return lambda: file


def _with_valid_id(entry: FoundFile) -> FoundFile:
    try:
        return replace(entry, id=normal_id(entry.id)) if entry.open else entry
    except LookalikeError as error:
        name = entry.id.encode(errors="backslashreplace").decode()
        return replace(entry, id=name, open=None, error=error)


def _holds_archive(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        return is_archive(file.read(512))


def _source(base: Path) -> str:
    """Names the place that ids are relative to, without telling the service where that is."""
    return hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{base}")).hexdigest()[:24]


def _text(name: FilePath) -> str:
    """A name as an id spells it. Bytes that are not UTF-8 are written out, as in `caf\\xe9`."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def _prefix(folder_id: str) -> str:
    return f"{folder_id}/" if folder_id else ""
