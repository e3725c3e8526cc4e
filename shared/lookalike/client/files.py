"""Walks files, folders and archives, giving each file an id or a reason why it has none."""

import io
import os
import shutil
import stat
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id, skip_reason
from lookalike.client.export_folder import ExportNote
from lookalike.client.inputs import FilePath, GivenPicture, as_bytes
from lookalike.client.known_folders import KnownFolders, source_of
from lookalike.schemas import Sidecar
from lookalike.service.settings import MB, Settings
from lookalike.sources.archives import is_archive, read_archive
from lookalike.sources.folders import FolderWalk, as_id, check_size, unreadable
from lookalike.sources.sidecars import SidecarFinder, on_disk, read_beside

Addable = FilePath | tuple[str, GivenPicture]
"""A file, folder or archive; or an id, with a picture in any form."""

_MOST_IN_MEMORY = 8 * MB
_ADDED_TOO = "link to a file that is added too"
_BY_ITSELF = "folder that has been added by itself"


@dataclass(frozen=True)
class FoundFile:
    """One file. It is `skipped`, has an `error`, or can be opened until the walk moves on."""

    id: str
    where: str
    """Its full path, for messages."""
    source: str | None = None
    folder: str | None = None
    size: int = 0
    open: Callable[[], BinaryIO] | None = None
    skipped: str | None = None
    error: LookalikeError | None = None
    linked: bool = False
    """It is a symbolic link, or lies in a folder that was reached through one."""
    sidecars: Callable[[], tuple[Sidecar, ...] | None] = lambda: None
    """Reads all that a picture has, or what an archive's member says as one."""

    def content(self) -> bytes | IO[bytes]:
        """Its content, which can be sent more than once, and after the walk has moved on.

        A large one is a file, for the caller to close.
        """
        assert self.open
        file = self.open()
        if self.size > _MOST_IN_MEMORY and file.seekable():
            return file
        with file:
            if self.size <= _MOST_IN_MEMORY:
                return file.read()
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            shutil.copyfileobj(file, copy)
        copy.seek(0)
        return copy


class Walk:
    """The entries under some paths, in order of name. Iterating fills `covered` and `gaps`.

    What is `known` to have been added before keeps its ids, whichever folder it now comes with.
    """

    def __init__(
        self, pictures: Iterable[Addable], *, unpack: bool = True, known: KnownFolders | None = None
    ) -> None:
        self._pictures, self._unpack, self._limits = pictures, unpack, Settings()
        self._reached: set[Path] = set()
        self._is_linked = lru_cache(1)(lambda folder: _real(folder) != folder.absolute())
        self._finder = SidecarFinder(partial(on_disk, follow_links=True), _head)
        self.known = known or KnownFolders()
        self.covered: dict[str, set[str | None]] = defaultdict(set)
        """The id prefixes of the folders and archives that were given, with their sources."""
        self.gaps: set[str] = set()
        """Id prefixes where files may be although none were found, as on an unmounted disk."""

    def __iter__(self) -> Iterator[FoundFile]:
        given = self._pictures if isinstance(self._pictures, Sequence) else ()
        paths = (Path(each) for each in given if not isinstance(each, tuple))
        self._reached = {path.resolve() for path in paths if not path.is_symlink()}
        for picture in self._pictures:
            found = (
                self._named(*picture) if isinstance(picture, tuple) else self._top(Path(picture))
            )
            yield from map(_with_valid_id, found)

    def _named(self, name: str, picture: GivenPicture) -> Iterable[FoundFile]:
        if isinstance(picture, str | os.PathLike):
            return self._given(Path(picture), FoundFile(name, as_id(os.fspath(picture))))
        data = as_bytes(picture)
        return [FoundFile(name, f"/{name}", size=len(data), open=partial(io.BytesIO, data))]

    def _top(self, given: Path) -> Iterable[FoundFile]:
        # `.` and `..` are named after the folders that they stand for; a link keeps its own name.
        path = given.resolve() if given.name in ("", "..") else given.parent.resolve() / given.name
        name, source = self.known.place(path)
        entry = FoundFile(name, as_id(str(path)), source, as_id(path.parent.name))
        if path.is_symlink() and self._is_reached(_real(path)):
            return [replace(entry, skipped=_ADDED_TOO)]
        self._reached.add(_real(path))
        if note := ExportNote.of(path):
            found = self._given(path, replace(entry, id="", source=source_of(path)))
            return (replace(file, id=note.renamed.get(file.id, file.id)) for file in found)
        return self._given(path, entry)

    def _given(self, path: Path, entry: FoundFile) -> Iterator[FoundFile]:
        try:
            status = path.stat()
        except OSError as error:
            yield from self._unreadable(entry, error, path.is_symlink())
            return
        if stat.S_ISDIR(status.st_mode):
            yield from self._folder(path, entry)
        elif stat.S_ISREG(status.st_mode):
            yield from self._file(path, replace(entry, size=status.st_size), "/" not in entry.id)
        else:
            yield replace(entry, skipped="pipe, socket or device")

    def _folder(self, path: Path, top: FoundFile) -> Iterator[FoundFile]:
        walk, prefix = FolderWalk(self._why_skip), _prefix(top.id)
        self.covered[prefix] |= {top.source, *self.known.former_sources(path)}
        for file in walk.files(str(path), prefix):
            found = Path(file.path)
            entry = FoundFile(
                file.id, as_id(file.path), top.source, as_id(found.parent.name), file.size
            )
            if file.skipped == _BY_ITSELF:
                yield from self._top(found)
            elif file.skipped or file.error:
                yield replace(entry, skipped=file.skipped, error=file.error)
            else:
                yield from self._file(found, entry, given=False)
        self.gaps |= walk.gaps

    def _why_skip(self, file_id: str, name: str, is_link: bool) -> str | None:
        """Skips a file's second path, and a link to what the walk finds without the link."""
        path, real = Path(name), _real(Path(name))
        if not is_link:
            if real != path and real in self._reached:
                return _ADDED_TOO
            return _BY_ITSELF if self.known.source(path) and path.is_dir() else None
        if not os.path.exists(name):  # noqa: PTH110
            return None
        if any(_real(above).is_relative_to(real) for above in path.parents):
            return "link to a folder that holds it"
        if self._is_reached(real):
            return _ADDED_TOO
        self._reached.add(real)
        return None

    def _is_reached(self, real: Path) -> bool:
        """Whether the walk comes to this path anyway. It does not within a folder like `.git`."""
        tops = self._reached.intersection([real, *real.parents])
        return any(skip_reason(str(real.relative_to(top))) != "system file" for top in tops)

    def _file(self, path: Path, entry: FoundFile, given: bool) -> Iterator[FoundFile]:
        try:
            if reason := skip_reason(entry.id):
                yield replace(entry, skipped=reason)
            elif is_archive(_head(path, 512)):
                packed = [replace(entry, skipped="archive")]
                yield from self._members(path, entry, given) if self._unpack else packed
            else:
                check_size(entry.size, self._limits.max_file_bytes)
                linked = path.is_symlink() or self._is_linked(path.parent)
                sidecars = partial(self._sidecars, path.as_posix())
                yield replace(entry, open=lambda: path.open("rb"), linked=linked, sidecars=sidecars)
        except LookalikeError as error:
            yield replace(entry, error=error)
        except OSError as error:
            yield from self._unreadable(entry, error, path.is_symlink())

    def _sidecars(self, path: str) -> tuple[Sidecar, ...]:
        return read_beside(path, self._finder.beside(path), _head)

    def _unreadable(self, entry: FoundFile, error: OSError, link: bool) -> Iterator[FoundFile]:
        self.gaps.add(_prefix(entry.id))
        reason = skip_reason(entry.id)
        yield replace(entry, skipped=reason, error=None if reason else unreadable(error, link))

    def _members(self, path: Path, archive: FoundFile, given: bool) -> Iterator[FoundFile]:
        """Unpacking here, and not in the service, lets a second `add` send only what changed."""
        # An archive that was found in a folder counts as one more folder.
        prefix = "" if given else _prefix(archive.id)
        if given:
            archive = replace(archive, source=source_of(path))
            self.covered[prefix].add(archive.source)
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
                        open=_opener(member.file) if member.file else None,
                        skipped=member.skipped,
                        error=member.error,
                        sidecars=member.as_sidecar,
                    )
        except (LookalikeError, OSError) as error:
            self.gaps.add(prefix)
            yield replace(archive, error=unreadable(error) if isinstance(error, OSError) else error)


def check_paths(paths: Iterable[Addable]) -> None:
    for path in paths:
        if not isinstance(path, tuple | str | os.PathLike):
            message = f"Give a {type(path).__name__} with its id, as a pair: (id, picture)."
            raise LookalikeError("invalid_request", message)
        if not isinstance(path, tuple) and not os.path.lexists(path):
            raise LookalikeError("file_not_found", f"{path}: no such file or folder.")


def _opener(file: BinaryIO) -> Callable[[], BinaryIO]:
    return lambda: file


def _with_valid_id(entry: FoundFile) -> FoundFile:
    try:
        image_id = normal_id(entry.id) if entry.open else entry.id
        return entry if image_id == entry.id else replace(entry, id=image_id)
    except LookalikeError as error:
        name = entry.id.encode(errors="backslashreplace").decode()
        return replace(entry, id=name, open=None, error=error)


def _head(path: str | Path, count: int) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(count)


def _real(path: Path) -> Path:
    """Unlike `resolve`, this does not raise for a link that leads to itself."""
    return Path(os.path.realpath(path))


def _prefix(folder_id: str) -> str:
    return f"{folder_id}/" if folder_id else ""
