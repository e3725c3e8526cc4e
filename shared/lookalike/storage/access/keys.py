"""API keys, which are stored only as hashes."""

import hashlib
import hmac
import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Key, KeyRequest, NewKey, ShareRequest
from lookalike.storage.collections import KeyFilter, SharedPicture
from lookalike.storage.documents import Document, Frozen, now
from lookalike.storage.layout import API_KEYS, API_KEYS_PATH, COLLECTIONS
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction

ADMIN = Key(id="admin", name="LOOKALIKE_ADMIN_KEY", role="admin", collection=None, created_at=None)

_SHARE_LENGTH = timedelta(days=30)


class Shared(Frozen):
    """A share ends with the key that made it, and with its collection."""

    maker_hash: str
    uid: str
    """Of the collection, since a later one may take its name."""
    pictures: tuple[SharedPicture, ...]


class KeyRecord(Document):
    key: Key
    secret_hash: str
    shared: Shared | None = None

    @property
    def key_filter(self) -> KeyFilter | None:
        if not self.key.is_filtered:
            return None
        pictures = self.shared.pictures if self.shared else ()
        return KeyFilter(conditions=to_json(self.key.filter).decode(), pictures=pictures)

    @property
    def expired(self) -> bool:
        return bool(self.key.expires_at and self.key.expires_at <= now())

    def at_latest(self, moment: datetime) -> datetime:
        """What a key makes cannot outlast it."""
        return min(moment, self.key.expires_at or moment)


def hash_secret(secret: str) -> str:
    """Our secrets are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def admin_hash(store: Store) -> str:
    return hash_secret(store.settings.require("admin_key"))


def find_key(store: Store, secret_hash: str) -> KeyRecord | None:
    """None if it is unknown or has ended."""
    if hmac.compare_digest(secret_hash, admin_hash(store)):
        return KeyRecord(key=ADMIN, secret_hash=secret_hash)
    text = store.redis("HGET", API_KEYS, secret_hash)
    record = KeyRecord.model_validate_json(text) if text else None
    return record if record and _is_valid(store, record) else None


def create_key(store: Store, maker: KeyRecord, request: KeyRequest) -> NewKey:
    return _create(store, maker, None, **request.model_dump())


def create_share(
    store: Store, maker: KeyRecord, collection: str, request: ShareRequest, shared: Shared
) -> NewKey:
    return _create(
        store,
        maker,
        shared,
        name=request.name,
        role="search",
        collection=collection,
        filter=request.filter,
        images=len(shared.pictures) or None,
        expires_at=request.expires_at or now() + _SHARE_LENGTH,
        shared_by=maker.key.id,
    )


def list_keys(store: Store) -> list[Key]:
    valid = (record.key for record in _records(store) if _is_valid(store, record))
    return sorted(valid, key=lambda key: key.id)


def revoke_key(store: Store, key_id: str) -> None:
    """Its shares end too."""
    ended = [each for each in _records(store) if key_id in (each.key.id, each.key.shared_by)]
    if not any(record.key.id == key_id for record in ended):
        raise LookalikeError("key_not_found", f"There is no key with the id {key_id}.")
    _erase(store, ended)


def restore_keys(store: Store) -> None:
    for blob in store.blobs.walk(API_KEYS_PATH):
        with suppress(ValidationError, MissingBlobError):
            record = KeyRecord.model_validate_json(store.blobs.get(blob.path))
            store.redis("HSET", API_KEYS, record.secret_hash, record.dump())


def new_secret() -> str:
    return "lk_" + secrets.token_urlsafe(32)


def _is_valid(store: Store, record: KeyRecord) -> bool:
    if record.expired:
        return False
    if not (shared := record.shared):
        return True
    uid = store.redis("HGET", COLLECTIONS, record.key.collection or "")
    return bool(uid == shared.uid and find_key(store, shared.maker_hash))


def _create(store: Store, maker: KeyRecord, shared: Shared | None, **fields: Any) -> NewKey:
    _erase(store, [record for record in _records(store) if record.expired])
    secret, key = new_secret(), Key(id=secrets.token_hex(6), created_at=now(), **fields)
    key.expires_at = maker.at_latest(key.expires_at) if key.expires_at else maker.key.expires_at
    record = KeyRecord(key=key, secret_hash=hash_secret(secret), shared=shared)
    store.blobs.put(API_KEYS_PATH + key.id, record.dump())
    _set_in_redis(store, record.secret_hash, record)
    return NewKey(**key.model_dump(), key=secret)


def _erase(store: Store, records: list[KeyRecord]) -> None:
    for record in records:
        store.blobs.remove([API_KEYS_PATH + record.key.id])
        _set_in_redis(store, record.secret_hash, None)


def _set_in_redis(store: Store, secret_hash: str, record: KeyRecord | None) -> None:
    def change(tx: Transaction) -> None:
        tx.set(API_KEYS, secret_hash, record.model_dump_json() if record else None)
        tx.stores = True

    store.transact(change, grows=record is not None)


def _records(store: Store) -> list[KeyRecord]:
    return [KeyRecord.model_validate_json(text) for text in store.redis("HVALS", API_KEYS)]
