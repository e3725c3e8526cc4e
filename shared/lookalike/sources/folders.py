"""The walk through a folder, for files that are uploaded and for those that stay in place."""

import errno
import os
import unicodedata
from collections.abc import Callable, Generator, Iterator
from itertools import chain
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import NamedTuple

from lookalike.api.errors import LookalikeError, too_large
from lookalike.api.ids import skip_reason

# Files are yielded in lists this long, since each yield passes through every folder's generator.
_RUN = 1000
_MAX_DEPTH = 200


class ListedFile(NamedTuple):
    """A file as its folder lists it, or else something that is `skipped` or has an `error`."""

    id: str
    path: str
    size: int = 0
    stamp: str = ""
    """Differs when the file may have changed."""
    inode: int | str = ""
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
        """Returns whether it may hold a picture. An empty mount point may still have a README."""
        try:
            if prefix.count("/") > _MAX_DEPTH:
                raise OSError(errno.ELOOP, f"it lies more than {_MAX_DEPTH} folders deep")
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            yield [self._unlisted(prefix, path, error)]
            return False
        try:
            filled = yield from self._children(folder, path.rstrip("/") + "/", prefix)
        except OSError as error:
            filled = False
            yield [self._unlisted(prefix, path, error)]
        finally:
            os.close(folder)
        if not filled:
            self.gaps.add(prefix)
        return filled

    def _children(
        self, folder: int, base: str, prefix: str
    ) -> Generator[list[ListedFile], None, bool]:
        """This loop is most of a sync. Asking by the open folder spares a look-up of the path."""
        with os.scandir(folder) as entries:
            names = [e.name + "/" if e.is_dir(follow_symlinks=False) else e.name for e in entries]
        plain = "".join(names).isascii()
        names.sort(key=None if plain else as_id)
        filled = False
        for start in range(0, len(names), _RUN):
            run: list[ListedFile] = []
            for name in names[start : start + _RUN]:
                name = name.rstrip("/")
                file_id, path = prefix + (name if plain else as_id(name)), base + name
                try:
                    status = os.lstat(name, dir_fd=folder)
                    if not S_ISREG(status.st_mode):
                        if reason := self._refusal(file_id, path, S_ISLNK(status.st_mode)):
                            run.append(ListedFile(file_id, path, skipped=reason))
                            continue
                        status = os.stat(name, dir_fd=folder)
                except OSError as error:
                    run.append(self._unreadable(file_id, path, error))
                    continue
                if S_ISREG(status.st_mode):
                    size = status.st_size
                    run.append(ListedFile(file_id, path, size, stamp_of(status), status.st_ino))
                    filled = filled or (size > 0 and not skip_reason(file_id))
                elif S_ISDIR(status.st_mode):
                    yield run
                    run = []
                    filled |= yield from self._folder(path, f"{file_id}/")
                else:
                    run.append(ListedFile(file_id, path, skipped="pipe, socket or device"))
            yield run
        return filled

    def _unlisted(self, prefix: str, path: str, error: OSError) -> ListedFile:
        self.gaps.add(prefix)
        return self._unreadable(prefix.removesuffix("/") or as_id(path), path, error)

    def _unreadable(self, file_id: str, path: str, error: OSError) -> ListedFile:
        self.gaps.add(f"{file_id}/")
        if reason := skip_reason(file_id):
            return ListedFile(file_id, path, skipped=reason)
        return ListedFile(file_id, path, error=unreadable(error, os.path.islink(path)))  # noqa: PTH114


def stamp_of(status: os.stat_result) -> str:
    """Includes ctime, since a program that edits a file can restore its mtime but not that."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def as_id(name: str) -> str:
    """A name as an id spells it. Bytes that are not UTF-8 are written out, as in `caf\\xe9`."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise too_large(f"The file takes {size:,} bytes", f"{limit:,}")


def unreadable(error: OSError, link: bool = False) -> LookalikeError:
    what = "What the link points to" if link else "It"
    return LookalikeError("unreadable_file", f"{what} cannot be read: {error.strerror}.")
