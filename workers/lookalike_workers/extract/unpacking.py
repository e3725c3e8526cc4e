"""Admitting the files of an archive, or of a bucket that is imported."""

import shutil
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import BinaryIO

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import skip_reason
from lookalike.schemas import Error
from lookalike.service.settings import MB
from lookalike.sources.archives import read_archive
from lookalike.sources.sidecars import SidecarFinder, read_beside
from lookalike.sources.spool import Spool
from lookalike.storage.adding.admission import Incoming
from lookalike.storage.adding.intake import CHUNK, Intake
from lookalike.storage.adding.requests import queue_bundle, selected, sort_incoming, source_bucket
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.mounts import bucket_listing
from lookalike.storage.servers.blobs import Blobs
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike.storage.work.turns import Stage, Turn

Step = tuple[str, Incoming]
"""An arrival, and the position just after it."""

_CHUNK_BYTES = 256 * MB


def stages(bundle: Bundle) -> list[Stage]:
    return [Stage("unpacking", partial(_admit_all, bundle))]


def _admit_all(bundle: Bundle, turn: Turn) -> None:
    intake = Intake(Catalog(turn.collection), turn.job, bundle.options, sent=bundle.sent)
    with closing(Spool()) as spool, closing(_steps(turn, bundle, spool)) as steps:
        while True:
            chunk: list[Step] = []
            try:
                for step in islice(steps, CHUNK):
                    chunk.append(step)
                    if spool.size > _CHUNK_BYTES:
                        break
            finally:
                _admit(turn.collection, intake, bundle, [arrival for _, arrival in chunk])
            if not chunk:
                return
            turn.advance(chunk[-1][0])
            spool.clear()


def _admit(
    collection: CollectionStore, intake: Intake, bundle: Bundle, arrivals: list[Incoming]
) -> None:
    files, archives = sort_incoming(arrivals)
    for archive in archives:
        if bundle.kind == "import":
            inner = Bundle(kind="archive", name=archive.id, options=bundle.options)
            queue_bundle(collection, intake.job, inner.but(origin=bundle.number), archive.file)
        else:
            files.append(Incoming(archive.id, skipped="an archive inside an archive"))
    intake.admit(selected(files, bundle.options))


def _steps(turn: Turn, bundle: Bundle, spool: Spool) -> Generator[Step, None, None]:
    if bundle.kind == "import":
        yield from _objects(turn.collection, bundle, turn.position, spool)
        return
    done = int(turn.position or 0)
    with TemporaryFile() as file:
        Bundles(turn.collection).download(bundle, file)
        for count, arrival in enumerate(_members(turn.collection, file, done, spool), done + 1):
            if count == done + 1:
                turn.extend_after_seek()
            yield str(count), arrival


def _members(
    collection: CollectionStore, file: BinaryIO, done: int, spool: Spool
) -> Iterator[Incoming]:
    settings = collection.store.settings
    members = read_archive(
        file,
        max_entries=settings.max_archive_entries,
        max_unpacked_bytes=settings.max_unpacked_bytes,
        max_file_bytes=settings.max_file_bytes,
    )
    for member in islice(members, done, None):
        error, copy = member.error, None
        if member.file:
            try:
                shutil.copyfileobj(member.file, copy := spool.next_file(), MB)
            except LookalikeError as fault:
                error, copy = fault, None
        failure = Error.of(error) if error else None
        said = member.as_sidecar()
        yield Incoming(member.name, copy, skipped=member.skipped, error=failure, sidecars=said)


def _objects(
    collection: CollectionStore, bundle: Bundle, after: str, spool: Spool
) -> Iterator[Step]:
    request, settings = bundle.source, collection.store.settings
    assert request
    bucket, folder = source_bucket(collection.store, request), request.prefix.rpartition("/")[0]
    finder = SidecarFinder(partial(bucket_listing, bucket), partial(_head, bucket))
    for blob in bucket.walk(request.prefix, after=after or None):
        name = blob.path.removeprefix(f"{folder}/") if folder else blob.path
        if blob.path.endswith("/") or blob.path == request.manifest:
            continue
        if reason := skip_reason(name):
            yield blob.path, Incoming(name, skipped=reason)
        else:
            try:
                # An archive may be larger than a picture, whose own limit the intake applies.
                bucket.download(blob.path, copy := spool.next_file(), settings.max_request_bytes)
                said = read_beside(blob.path, finder.beside(blob.path), partial(_head, bucket))
                yield blob.path, Incoming(name, copy, sidecars=said)
            except LookalikeError as error:
                if error.temporary:
                    raise
                yield blob.path, Incoming(name, error=Error.of(error))


def _head(bucket: Blobs, key: str, count: int) -> bytes:
    size = min(count, bucket.stat(key).size)
    return bucket.get_range(key, 0, size) if size else b""
