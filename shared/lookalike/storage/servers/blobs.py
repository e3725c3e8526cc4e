"""The object store, through plain S3 calls only."""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, BinaryIO, TypeVar, cast

import urllib3
from minio.commonconfig import CopySource
from minio.deleteobjects import DeleteObject
from minio.error import MinioException, S3Error
from minio.helpers import check_bucket_name

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import MB, Settings
from lookalike.storage.servers.s3 import connect

T = TypeVar("T")
R = TypeVar("R")

_FULL = {"XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded"}
# Refusals that say nothing of the object that was asked for.
_TEMPORARY = {
    *("ExpiredToken", "InvalidAccessKeyId", "InvalidToken", "RequestTimeTooSkewed"),
    *("RequestTimeout", "SignatureDoesNotMatch", "SlowDown", "TooManyRequests"),
}
# Enough requests in flight to hide the store's wait for its disk.
_THREADS = 8


class MissingBlobError(LookalikeError):
    def __init__(self, path: str) -> None:
        super().__init__("object_missing", f"The object store has no {path}.", 404)


@dataclass(frozen=True)
class Blob:
    path: str
    size: int
    modified: float
    etag: str = ""


class Blobs:
    """One bucket: the service's own, unless another is named."""

    def __init__(self, settings: Settings, bucket: str | None = None) -> None:
        self.bucket = bucket or settings.s3_bucket
        try:
            check_bucket_name(self.bucket)
        except ValueError:
            raise LookalikeError(
                "invalid_request", f"No bucket can be named {self.bucket}."
            ) from None
        self._translate_errors = partial(_translate_errors, own=bucket is None)
        self._client = connect(settings, 4 * _THREADS)

    def exists(self) -> bool:
        with self._translate_errors(self.bucket):
            return self._client.bucket_exists(bucket_name=self.bucket)

    def create(self) -> None:
        if not self.exists():
            with self._translate_errors(self.bucket):
                self._client.make_bucket(bucket_name=self.bucket)

    def put(self, path: str, content: bytes | IO[bytes]) -> None:
        """Store bytes, or the whole of a seekable file."""
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        with self._translate_errors(path):
            self._client.put_object(
                bucket_name=self.bucket,
                object_name=path,
                data=cast(BinaryIO, file),
                length=size,
                part_size=16 * MB,
                num_parallel_uploads=1,
            )

    def copy(self, path: str, target: str) -> None:
        """Within the store: no bytes pass through this process."""
        with self._translate_errors(path):
            self._client.copy_object(
                bucket_name=self.bucket, object_name=target, source=CopySource(self.bucket, path)
            )

    def stat(self, path: str) -> Blob:
        with self._translate_errors(path):
            found = self._client.stat_object(bucket_name=self.bucket, object_name=path)
        modified = found.last_modified.timestamp() if found.last_modified else 0
        return Blob(path, found.size or 0, modified, found.etag or "")

    def get(self, path: str) -> bytes:
        return b"".join(self.stream(path)[1])

    def get_range(self, path: str, start: int, count: int) -> bytes:
        return b"".join(self.stream(path, start, count)[1])

    def download(self, path: str, file: IO[bytes], limit: float = math.inf) -> None:
        size, chunks = self.stream(path)
        if size > limit:
            raise LookalikeError("too_large", f"{path} has {size:,} bytes; the limit is {limit:,}.")
        file.writelines(chunks)
        file.seek(0)

    def stream(self, path: str, start: int = 0, count: int = 0) -> tuple[int, Iterator[bytes]]:
        """An object's size and its bytes. A missing object raises at once, not when read."""
        with self._translate_errors(path):
            response = self._client.get_object(
                bucket_name=self.bucket, object_name=path, offset=start, length=count
            )

        def chunks() -> Iterator[bytes]:
            try:
                with self._translate_errors(path):
                    yield from response.stream(MB, decode_content=False)
            finally:
                response.close()
                response.release_conn()

        return int(response.headers["Content-Length"]), chunks()

    def walk(self, prefix: str, *, after: str | None = None, deep: bool = True) -> Iterator[Blob]:
        """Objects, a page at a time. Unless `deep`, folders stand for their contents.

        Stores differ in where they put a subfolder among its neighbours, but each keeps its order.
        """
        if not deep or not prefix or prefix.endswith("/"):
            yield from self._list(prefix, after, deep)
            return
        # Under the prefix `scan`, SeaweedFS ends a page that begins in `scan/` with that folder,
        # and drops `scan2/`. So here the files come first, and then each folder by itself.
        after, folders = after or "", []
        among_folders = "/" in after.removeprefix(prefix)
        for blob in self._list(prefix, None, deep=False):
            if blob.path.endswith("/"):
                folders.append(blob.path)
            elif not among_folders and blob.path > after:
                yield blob
        for folder in sorted(folders):
            if after.startswith(folder):
                yield from self._list(folder, after, deep)
            elif not among_folders or folder > after:
                yield from self._list(folder, None, deep)

    def _list(self, prefix: str, after: str | None, deep: bool) -> Iterator[Blob]:
        with self._translate_errors(prefix):
            for found in self._client.list_objects(
                bucket_name=self.bucket, prefix=prefix, recursive=deep, start_after=after
            ):
                modified = found.last_modified.timestamp() if found.last_modified else 0
                yield Blob(found.object_name or "", found.size or 0, modified, found.etag or "")

    def remove(self, paths: Iterable[str]) -> None:
        with self._translate_errors(self.bucket):
            for failure in self._client.remove_objects(
                bucket_name=self.bucket, delete_object_list=map(DeleteObject, paths)
            ):
                raise LookalikeError(
                    "unavailable", f"The object store kept {failure.name}: {failure.message}"
                )


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """For a batch of calls to the object store."""
    if len(items := list(items)) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(function, items))


@contextmanager
def _translate_errors(path: str, *, own: bool) -> Iterator[None]:
    try:
        yield
    except S3Error as error:
        if error.code == "NoSuchKey":
            raise MissingBlobError(path) from None
        if error.code in _FULL:
            raise LookalikeError("storage_full", "The object store's disk is full.") from None
        # A refusal in our own bucket is an outage, which the operator must mend. In another bucket
        # it fails the file, since waiting does not help, say for an object archived in Glacier.
        if not (own or error.code in _TEMPORARY or error.response.status >= 500):
            message = f"The object store refuses {path}: {error.message}"
            raise LookalikeError("object_refused", message) from None
        raise LookalikeError("unavailable", f"The object store says: {error.message}") from None
    except (MinioException, urllib3.exceptions.HTTPError) as error:
        if isinstance(cause := getattr(error, "reason", None), urllib3.exceptions.SSLError):
            message = f"TLS to the object store fails: {cause}. For plain HTTP, write http://."
            raise LookalikeError("unavailable", message) from None
        raise LookalikeError("unavailable", "The object store (MinIO) is unreachable.") from error
