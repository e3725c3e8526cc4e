"""Listing and reading a registered folder, on a disk or in a bucket. Nothing here writes."""

import io
import os
import stat
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import Settings
from lookalike.sources.folders import ListedFile, as_id, stamp_of
from lookalike.sources.in_place import is_within, spelled, walk_in_place
from lookalike.sources.sidecars import SidecarFinder, on_disk
from lookalike.storage.documents import FolderRecord
from lookalike.storage.files.birth import existed_at
from lookalike.storage.servers.blobs import Blob, Blobs

T = TypeVar("T")

BUCKET = "s3://"
_ANSWER_SECONDS = 15
_hanging: dict[str, threading.Thread] = {}
"""By location, a call that has not returned."""


class OpenFile(NamedTuple):
    size: int
    stamp: str
    inode: str
    read: Callable[[int, int], bytes]
    """Takes a start and a count."""
    existed_at: Callable[[str], bool] = lambda stamp: False


@dataclass(frozen=True)
class DiskMount:
    settings: Settings
    folder: FolderRecord

    def check(self, seconds: float = _ANSWER_SECONDS) -> None:
        _promptly(self.folder.location, self._check, seconds)

    def _check(self) -> None:
        """Made at every use, as settings and links change, and a backup can name any folder."""
        location, roots = self.folder.location, self.settings.source_roots.split(os.pathsep)
        if not any(is_within(location, os.path.realpath(root)) for root in roots if root):
            message = f"{location} is not under LOOKALIKE_SOURCE_ROOTS."
            raise LookalikeError("forbidden", message)
        if is_within(location, self._home):
            raise LookalikeError("forbidden", f"{location} holds the service's own data.")
        if os.path.realpath(location) != location:
            message = f"{location} now leads elsewhere, through a link. Add that place instead."
            raise LookalikeError("forbidden", message)
        try:
            os.scandir(location).close()
        except OSError as error:
            message = f"The service cannot open {location} as a folder: {error.strerror}."
            raise LookalikeError("folder_not_found", message, 404) from None

    def files(self, others: Sequence[str]) -> tuple[Iterator[ListedFile], set[str]]:
        """Its files, but for those of the `others` within it, and the gaps found on the way."""
        walk = walk_in_place({self._home, *others})
        files, skip = walk.files(self.folder.location, self.folder.prefix), len(self._base)
        return (
            f if f.path.isascii() else f._replace(stamp=spelled(f.stamp, f.path[skip:]))
            for f in files
        ), walk.gaps

    def sidecars(self) -> SidecarFinder:
        return SidecarFinder(on_disk, partial(head_of, self))

    @contextmanager
    def open(self, path: str) -> Iterator[OpenFile]:
        def find() -> tuple[io.FileIO, os.stat_result]:
            self._check()
            file = _open_beneath(self.folder.location, path)
            return file, os.fstat(file.fileno())

        def read(start: int, count: int) -> bytes:
            with _as_missing(path):
                content = os.pread(file.fileno(), count, start)
                if len(content) == count and stamp_of(os.fstat(file.fileno())) == stamp_of(status):
                    return content
            raise changed(path)

        with _as_missing(path):
            file, status = _promptly(self.folder.location, find, _ANSWER_SECONDS)
        with file:
            if not stat.S_ISREG(status.st_mode):
                raise changed(path)
            stamp, inode = spelled(stamp_of(status), path), str(status.st_ino)
            yield OpenFile(status.st_size, stamp, inode, read, partial(existed_at, file.fileno()))

    @property
    def _base(self) -> str:
        return self.folder.location.rstrip("/") + "/"

    @property
    def _home(self) -> str:
        return os.path.realpath(self.settings.home)


@dataclass(frozen=True)
class BucketMount:
    settings: Settings
    folder: FolderRecord

    def check(self, seconds: float = 0) -> None:
        if not self._blobs.exists():
            message = f"There is no bucket named {self._blobs.bucket}."
            raise LookalikeError("bucket_not_found", message, 404)

    def files(self, others: Sequence[str]) -> tuple[Iterator[ListedFile], set[str]]:
        gaps, base = {self.folder.prefix}, f"{self.folder.location}/"
        within = tuple(f"{other}/" for other in others if other.startswith(base))

        def listing() -> Iterator[ListedFile]:
            keys = self._keys
            for blob in self._blobs.walk(keys):
                path = blob.path.removeprefix(keys)
                if not (blob.path.endswith("/") or (base + path).startswith(within)):
                    gaps.clear()
                    file_id = self.folder.prefix + as_id(path)
                    yield ListedFile(file_id, base + path, blob.size, _stamp(blob, path), blob.etag)

        return listing(), gaps

    def sidecars(self) -> SidecarFinder:
        address = f"{BUCKET}{self._blobs.bucket}/"
        return SidecarFinder(
            lambda path: bucket_listing(self._blobs, path.removeprefix(address)),
            partial(head_of, self),
        )

    @contextmanager
    def open(self, path: str) -> Iterator[OpenFile]:
        def read(key: str, start: int, count: int) -> bytes:
            with _as_missing(path):
                return self._blobs.get_range(key, start, count)

        with _as_missing(path):
            blob = self._blobs.stat(self._keys + path)
        yield OpenFile(blob.size, _stamp(blob, path), blob.etag, partial(read, blob.path))

    @property
    def _blobs(self) -> Blobs:
        bucket = self.folder.location.removeprefix(BUCKET).partition("/")[0]
        return _other_bucket(self.settings, bucket, os.getpid())

    @property
    def _keys(self) -> str:
        """What its objects' keys start with."""
        return f"{self.folder.location}/".removeprefix(BUCKET).partition("/")[2]


def mount(settings: Settings, folder: FolderRecord) -> DiskMount | BucketMount:
    return (BucketMount if folder.location.startswith(BUCKET) else DiskMount)(settings, folder)


def head_of(source: DiskMount | BucketMount, path: str, count: int) -> bytes:
    with source.open(path.removeprefix(source.folder.location.rstrip("/") + "/")) as file:
        return file.read(0, min(count, file.size)) if file.size else b""


def bucket_listing(blobs: Blobs, folder: str) -> Iterator[tuple[str, str]]:
    """For a `SidecarFinder`."""
    for blob in blobs.walk(folder, deep=False):
        yield blob.path.removeprefix(folder), _stamp(blob, "")


def changed(path: str) -> LookalikeError:
    message = f"{as_id(path)} has changed since it was last synced."
    return LookalikeError("original_changed", message, 409)


def missing(path: str, cause: object) -> LookalikeError:
    message = f"{as_id(path)} cannot be read where it lies. {str(cause).rstrip('.')}."
    return LookalikeError("original_missing", message, 404)


def _promptly(location: str, work: Callable[[], T], seconds: float) -> T:
    """A call to a network disk whose server is gone may never return. Only one is left to hang."""
    result = Future[T]()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    if not ((earlier := _hanging.get(location)) and earlier.is_alive()):
        (thread := threading.Thread(target=run, daemon=True)).start()
        thread.join(seconds)
        if result.done():
            return result.result()
        _hanging[location] = thread
    raise LookalikeError("folder_not_found", f"The disk of {location} does not answer.", 404)


def _open_beneath(folder: str, path: str) -> io.FileIO:
    """A step at a time and through no link, so that nothing can lead outside the folder."""
    # Without O_NONBLOCK, a pipe in a file's place would hang this.
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    if path.startswith("/") or ".." in Path(path).parts or "\0" in path:
        raise missing(path, "The path leads outside its folder")
    *folders, last = Path(folder), *Path(path).parts
    above = None
    with ExitStack() as opened:
        for name in folders:
            above = os.open(name, flags, dir_fd=above)
            opened.callback(os.close, above)
        return io.FileIO(last, opener=lambda name, _: os.open(name, flags, dir_fd=above))


@contextmanager
def _as_missing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise missing(path, error.strerror) from None
    except LookalikeError as error:
        if error.temporary or error.code == "original_missing":
            raise
        raise missing(path, error) from None


def _stamp(blob: Blob, path: str) -> str:
    return spelled(f"{blob.size}:{blob.etag}", path)


@lru_cache(maxsize=64)
def _other_bucket(settings: Settings, bucket: str, process: int) -> Blobs:
    """Kept for its connections, which must not cross a fork."""
    if bucket == settings.s3_bucket:
        raise LookalikeError("forbidden", "The service's own bucket cannot be indexed.")
    return Blobs(settings, bucket)
