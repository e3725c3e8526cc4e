"""The walk through a folder, for files that are uploaded and for those that stay in place."""

import os
import stat
import unicodedata
from collections.abc import Callable, Generator, Iterator
from itertools import chain
from typing import NamedTuple

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import skip_reason

# Files go up through the folders above them in runs, which spares each one a step for each level.
_RUN = 1000


class ListedFile(NamedTuple):
    """A file as its folder lists it, or else something that is `skipped` or has an `error`."""

    id: str
    path: str
    size: int = 0
    stamp: str = ""
    """Differs when the file may have changed."""
    inode: str = ""
    """Stays the same when the file is renamed."""
    skipped: str | None = None
    error: LookalikeError | None = None


class FolderWalk:
    """Lists files in order of id, opening none, with one folder's names in memory at a time.

    `refusal(id, path, is_link)` is asked about every folder and link. It gives the reason to skip
    one, or None to follow it.
    """

    def __init__(self, refusal: Callable[[str, str, bool], str | None]) -> None:
        self._refusal = refusal
        self.gaps: set[str] = set()
        """Id prefixes where files may be although none were found, as on an unmounted disk."""

    def files(self, path: str, prefix: str) -> Iterator[ListedFile]:
        """Their ids are `prefix` and their paths within the folder."""
        return chain.from_iterable(self._folder(path, prefix))

    def _folder(self, path: str, prefix: str) -> Generator[list[ListedFile], None, bool]:
        """Returns whether it holds what may be a picture. A mount point may have a note in it."""
        try:
            with os.scandir(path) as entries:
                names = [e.name + "/" * e.is_dir(follow_symlinks=False) for e in entries]
        except OSError as error:
            yield [self._unreadable(prefix.removesuffix("/") or as_id(path), path, error)]
            self.gaps.add(prefix)
            return False
        names.sort(key=as_id)
        run: list[ListedFile] = []
        base, filled = path.rstrip("/") + "/", False
        for name in names:
            name = name.rstrip("/")
            file = self._file(prefix + as_id(name), base + name)
            if file:
                run.append(file)
                filled = filled or (file.size > 0 and not skip_reason(file.id))
            if not file or len(run) == _RUN:
                yield run
                run = []
            if not file:
                filled |= yield from self._folder(base + name, f"{prefix}{as_id(name)}/")
        yield run
        if not filled:
            self.gaps.add(prefix)
        return filled

    def _file(self, file_id: str, path: str) -> ListedFile | None:
        """None for a folder to go into."""
        try:
            status = os.lstat(path)
            if not stat.S_ISREG(status.st_mode):
                link = stat.S_ISLNK(status.st_mode)
                if reason := self._refusal(file_id, path, link):
                    return ListedFile(file_id, path, skipped=reason)
                status = os.stat(path)  # noqa: PTH116
                if stat.S_ISDIR(status.st_mode):
                    return None
                if not stat.S_ISREG(status.st_mode):
                    return ListedFile(file_id, path, skipped="pipe, socket or device")
        except OSError as error:
            return self._unreadable(file_id, path, error)
        return ListedFile(file_id, path, status.st_size, stamp_of(status), str(status.st_ino))

    def _unreadable(self, file_id: str, path: str, error: OSError) -> ListedFile:
        self.gaps.add(f"{file_id}/")
        if reason := skip_reason(file_id):
            return ListedFile(file_id, path, skipped=reason)
        return ListedFile(file_id, path, error=unreadable(error, os.path.islink(path)))  # noqa: PTH114


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


def as_id(name: str) -> str:
    """A name as an id spells it. Bytes that are not UTF-8 are written out, as in `caf\\xe9`."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def check_size(size: int, limit: int) -> None:
    if size > limit:
        message = f"The file takes {size:,} bytes, and the limit is {limit:,}."
        raise LookalikeError("too_large", message)


def unreadable(error: OSError, link: bool = False) -> LookalikeError:
    what = "What the link points to" if link else "It"
    return LookalikeError("unreadable_file", f"{what} cannot be read: {error.strerror}.")
