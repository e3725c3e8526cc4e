"""Checking that Redis and the bucket belong together, and that neither lacks the other's writes."""

import logging
import secrets
from contextlib import suppress
from typing import NoReturn

from lookalike.api.errors import LookalikeError
from lookalike.api.stored_format import FORMAT, check_format
from lookalike.old_formats.migration import begin_migration
from lookalike.storage.audit import (
    AUDIT_SECONDS,
    check_whole,
    differences,
    stored_collections,
    stored_uids,
)
from lookalike.storage.collections import CollectionGoneError, CollectionStore, collection_uids
from lookalike.storage.deletion.erasure import is_doomed
from lookalike.storage.layout import (
    API_KEYS,
    API_KEYS_PATH,
    COLLECTIONS,
    COLLECTIONS_PATH,
    FORMAT_PATH,
    INSTALLATION,
    PAIRING,
    WEBHOOKS_PATH,
)
from lookalike.storage.ledger import Work
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.storage.servers.connection import pairs
from lookalike.storage.servers.durability import check_eviction, has_evicted, redis_warnings
from lookalike.storage.servers.marks import BucketMark, Pairing
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction

log = logging.getLogger(__name__)

# Some old marks stay, so that a listing made while they are removed still finds a recent one.
_MARKS_KEPT = 8
_STALE = "Redis is older than the bucket, and lacks the latest writes."


def check_installation(store: Store, *, writing: bool = True) -> None:
    """Raise unless Redis holds this bucket's state. A new installation is set up here.

    Unless `writing`, the bucket is asked only the first time, and if Redis's clock has gone back.
    """
    verified, (pairing, _) = store.marks.verified, _read_pairing(store)
    if verified and not writing and verified.id == pairing.id and verified.clock <= pairing.clock:
        store.marks.verified = pairing
        return
    try:
        if has_evicted(store.redis):
            _halt_service(store, "Redis has evicted keys. Set its maxmemory-policy to noeviction.")
        check_eviction(store.redis)
        if not pairing.marked:
            _pair_first_time(store)
            pairing = store.marks.pairing()
        pairing, format = _compare_marks(store, pairing.marked)
        if format < FORMAT:
            begin_migration(store)
        store.marks.verified = pairing
        for warning in redis_warnings(store.redis) if verified is None else ():
            log.warning(warning)
    except LookalikeError as error:
        if error.needs_operator:
            store.marks.verified = None
        raise


def check_collections(store: Store) -> None:
    """Raise unless every collection is in the bucket, and in Redis with all its keys."""
    uids, stored = collection_uids(store), set(stored_uids(store))
    for name, uid in uids.items():
        collection = CollectionStore(store, uid)
        with suppress(CollectionGoneError):
            check_whole(collection, name, writing=True)
        if uid not in stored and not is_doomed(collection):
            raise _bucket_behind(store, f"It lacks the collection {name}.")


def check_bucket(store: Store) -> None:
    """Raise if it cannot be reached, or is in a newer format."""
    if store.blobs.exists():
        with suppress(MissingBlobError):
            check_format(int(store.blobs.get(FORMAT_PATH)))


def _halt_service(store: Store, cause: str) -> NoReturn:
    """Stop every process that uses this Redis, until it is rebuilt."""
    store.transact(lambda tx: tx.set(PAIRING, "fault", cause))
    raise _rebuild_needed(cause)


def pair_with_bucket(store: Store) -> None:
    """Give Redis an id if it has none, and mark the bucket with it."""
    store.blobs.create()
    check_bucket(store)
    store.blobs.put(FORMAT_PATH, str(FORMAT).encode())

    def change(tx: Transaction) -> None:
        if tx.get(PAIRING, "id") is None:
            count = tx.ask("HLEN", COLLECTIONS)
            tx.do("HSET", PAIRING, "id", secrets.token_hex(8), "clock", 1, "collections", count)
        tx.do("SETNX", INSTALLATION, FORMAT)

    store.transact(change)
    store.marks.leave()


def check_right_bucket(store: Store) -> None:
    """A bucket with nothing of ours in it, beside a Redis with data, is surely the wrong one."""
    exists = store.blobs.exists()
    if store.redis("EXISTS", COLLECTIONS) and not (exists and _holds_data(store)):
        raise LookalikeError(
            "wrong_bucket",
            f"Redis has collections, but the bucket {store.blobs.bucket} "
            f"{'holds none' if exists else 'does not exist'}. Check LOOKALIKE_S3_BUCKET and "
            "LOOKALIKE_S3_ENDPOINT. If the bucket is lost for good, empty Redis to start afresh.",
        )


def _read_pairing(store: Store) -> tuple[Pairing, int]:
    """Redis's pairing and its stored format. Raises if Redis needs a rebuild."""
    found, fields, collections = store.redis.snapshot(
        ["GET", INSTALLATION], ["HGETALL", PAIRING], ["HLEN", COLLECTIONS]
    )
    check_format(int(found or 0))
    pairing = Pairing.model_validate(pairs(fields))
    if pairing.fault:
        raise _rebuild_needed(pairing.fault)
    if pairing.id and (not found or collections != pairing.collections):
        raise _rebuild_needed("Redis has lost some of its keys.")
    return pairing, int(found or 0)


def _pair_first_time(store: Store) -> None:
    """For a new installation, and for one from before there were marks."""
    check_right_bucket(store)
    exists = store.blobs.exists()
    marked, has_data = exists and store.marks.stored(), exists and _holds_data(store)
    # Read last, since another of our processes may be doing the same.
    if store.marks.pairing().id:
        return pair_with_bucket(store) if not marked else None
    if not store.redis("EXISTS", INSTALLATION):
        if marked or has_data:
            raise _rebuild_needed(
                "Redis is empty, but the bucket holds data. If another installation uses this "
                "bucket, set LOOKALIKE_S3_BUCKET to a new one."
            )
    elif marked:
        raise _rebuild_needed(_STALE)
    elif exists:
        _audit_unmarked(store)
    return pair_with_bucket(store)


def _audit_unmarked(store: Store) -> None:
    """With no marks to go by, compare the contents: a sample now, and the rest in a sweep."""
    uids = set(collection_uids(store).values())
    if uids.difference(stored_uids(store)):
        raise _bucket_behind(store, "It lacks some of Redis's collections.")
    stored_keys = {blob.path for blob in store.blobs.walk(API_KEYS_PATH)}
    if len(stored_keys) < store.redis("HLEN", API_KEYS):
        _halt_service(store, "Redis has API keys that the bucket has not.")
    for found in stored_collections(store):
        collection = found.collection
        if collection.uid not in uids:
            if found.is_live and found.has_pictures and not is_doomed(collection):
                _halt_service(store, _STALE)
            continue
        with suppress(TimeoutError):
            seconds = AUDIT_SECONDS / len(uids)
            if not found.is_live or any(d.in_redis for d in differences(collection, seconds)):
                _halt_service(store, _STALE)
        store.transact(collection.lane(Work.TIDY).enqueue)


def _compare_marks(store: Store, marked: int) -> tuple[Pairing, int]:
    """`marked` is the latest mark that Redis knew of, before the bucket is asked for its own."""
    try:
        marks = store.marks.stored()
        if all(mark.clock < marked for mark in marks):
            marks = store.marks.stored()  # A burst of writes can outrun one listing.
    except LookalikeError:
        check_right_bucket(store)
        if store.blobs.exists():
            raise
        marks = []
    pairing, format = _read_pairing(store)
    own = [mark for mark in marks if mark.id == pairing.id]
    if len(own) < len(marks):
        raise _rebuild_needed(
            f"The bucket {store.blobs.bucket} has been written by another installation, or by a "
            "later copy of this Redis. If that one is in use, check LOOKALIKE_S3_BUCKET."
        )
    latest = max(own, default=BucketMark("", 0)).clock
    if latest > pairing.clock:
        _halt_service(store, _STALE)
    if latest < marked:
        check_right_bucket(store)
        raise _bucket_behind(store, "It lacks the latest writes.")
    if len(own) > 2 * _MARKS_KEPT:
        store.blobs.remove(mark.path for mark in own[:-_MARKS_KEPT])
    return pairing, format


def _holds_data(store: Store) -> bool:
    prefixes = (COLLECTIONS_PATH, API_KEYS_PATH, WEBHOOKS_PATH)
    return any(next(store.blobs.walk(prefix, deep=False), None) for prefix in prefixes)


def _bucket_behind(store: Store, cause: str) -> LookalikeError:
    return LookalikeError(
        "rebuild_needed",
        f"The bucket {store.blobs.bucket} is older than Redis, or incomplete. {cause} If it is "
        "still being copied, wait. To go on with what it holds, run `lookalike rebuild`.",
    )


def _rebuild_needed(cause: str) -> LookalikeError:
    message = f"{cause} Run `lookalike rebuild` to restore Redis from the bucket."
    return LookalikeError("rebuild_needed", message)
