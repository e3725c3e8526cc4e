"""A query's way from a gateway to a search worker and back. It bypasses the work ledger."""

import io
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Literal

from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.schemas import (
    ClassifyRequest,
    Error,
    Filter,
    Part,
    SampleRequest,
    SearchRequest,
    SegmentRequest,
)
from lookalike.service.settings import MB
from lookalike.storage.collections import KeyFilter
from lookalike.storage.layout import QUERIES_PATH
from lookalike.storage.servers.store import Store

# A larger query picture travels through the object store, so that it cannot stall the broker.
_PARCEL_BYTES = 8 * MB
# A query that is neither queued nor taken after this long went down with a worker or the broker.
_LOST_SECONDS = 5
_RESENDS = 2


class GroupsRequest(BaseModel):
    """For the discovered groups, or with a `group`, for its members."""

    group: str | None = None
    cursor: int = 0
    limit: int


class VectorsRequest(BaseModel):
    filter: Filter | None
    cursor: str | None
    limit: int


class PartPreviewRequest(BaseModel):
    id: str
    part: Part | None
    side: int


class Preview(BaseModel):
    jpeg: str
    """In base64."""


class PairRequest(BaseModel):
    """Two files to compare, which travel as one upload."""

    names: list[str]
    first_bytes: int


class Query(BaseModel):
    id: str = ""
    request: str
    uid: str
    key_filter: KeyFilter | None = None
    from_uid: str | None = None
    """The collection that holds a search's `id`, unless it is that one."""
    search: SearchRequest | None = None
    segment: SegmentRequest | None = None
    classify: ClassifyRequest | None = None
    sample: SampleRequest | None = None
    groups: GroupsRequest | None = None
    vectors: VectorsRequest | None = None
    preview: PartPreviewRequest | None = None
    pair: PairRequest | None = None
    name: str = ""
    """The uploaded picture's file name, for error messages only."""
    upload: Literal["parcel", "object"] | None = None


class Reply(BaseModel):
    """A worker first says that it has taken the query, and then answers or fails."""

    worker: str | None = None
    answer: str | None = None
    error: Error | None = None
    status: int | None = None


def ask(store: Store, query: Query, picture: IO[bytes] | None = None) -> str:
    """The answer as JSON. A query is sent again if its shards change under it."""
    for _ in range(_RESENDS):
        try:
            return _ask_once(store, query, picture)
        except LookalikeError as error:
            if error.code != "index_changed":
                raise
    return _ask_once(store, query, picture)


def _ask_once(store: Store, query: Query, picture: IO[bytes] | None) -> str:
    _require_worker(store, None)
    if store.broker.queue_length("search") >= store.settings.max_queued_queries:
        raise LookalikeError("overloaded", "The search workers are behind. Try again shortly.")
    query = query.model_copy(update={"id": secrets.token_hex(12)})
    if picture is None:
        return _exchange(store, query)
    if picture.seek(0, io.SEEK_END) <= _PARCEL_BYTES:
        picture.seek(0)
        store.broker.leave_parcel(query.id, picture.read(), store.settings.query_seconds)
        return _exchange(store, query.model_copy(update={"upload": "parcel"}))
    store.blobs.put(QUERIES_PATH + query.id, picture)
    try:
        return _exchange(store, query.model_copy(update={"upload": "object"}))
    finally:
        store.blobs.remove([QUERIES_PATH + query.id])


def send_reply(store: Store, query: Query, reply: Reply) -> None:
    store.broker.reply(query.id, reply.model_dump_json(exclude_none=True))


@contextmanager
def uploaded_picture(store: Store, query: Query) -> Iterator[IO[bytes]]:
    if query.upload == "object":
        with TemporaryFile() as file:
            store.blobs.download(QUERIES_PATH + query.id, file)
            yield file
    elif (content := store.broker.take_parcel(query.id)) is not None:
        yield io.BytesIO(content)
    else:
        raise LookalikeError("unavailable", "The broker lost the query. Send it again.")


def erase_stray_queries(store: Store) -> None:
    """Erase the query pictures that a crashed gateway left in the bucket."""
    old = time.time() - 10 * store.settings.query_seconds
    store.blobs.remove(
        [blob.path for blob in store.blobs.walk(QUERIES_PATH) if blob.modified < old]
    )


def _exchange(store: Store, query: Query) -> str:
    seconds, worker, started = store.settings.query_seconds, None, time.monotonic()
    store.queues.ask(query.model_dump_json(), expires=seconds)
    while (waited := time.monotonic() - started) < seconds:
        message = store.broker.await_reply(query.id, 1)
        if message is None:
            _require_worker(store, worker)
            if not worker and waited > _LOST_SECONDS and not store.broker.queue_length("search"):
                raise LookalikeError("unavailable", "No search worker took the query. Try again.")
            continue
        reply = Reply.model_validate_json(message)
        if reply.error:
            raise LookalikeError(reply.error.code, reply.error.message, reply.status)
        if reply.answer is not None:
            return reply.answer
        worker = reply.worker
    raise LookalikeError("unavailable", f"The query was not answered within {seconds:g} seconds.")


def _require_worker(store: Store, taker: str | None) -> None:
    living = store.broker.workers("search")
    if not living:
        raise LookalikeError("no_search_worker", "No search worker is running.")
    if taker and taker not in living:
        raise LookalikeError("no_search_worker", "The search worker stopped during the query.")
