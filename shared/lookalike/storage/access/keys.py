"""API keys, which are stored only as hashes."""

import hashlib
import hmac
import secrets
from contextlib import suppress

from pydantic import ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Key, KeyRequest, NewKey
from lookalike.storage.documents import Document, now
from lookalike.storage.layout import API_KEYS, API_KEYS_PATH
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction

ADMIN = Key(id="admin", name="LOOKALIKE_ADMIN_KEY", role="admin", collection=None, created_at=None)


class KeyRecord(Document):
    key: Key
    secret_hash: str


def hash_secret(secret: str) -> str:
    """Our secrets are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def find_key(store: Store, secret_hash: str) -> Key | None:
    if hmac.compare_digest(secret_hash, hash_secret(store.settings.require("admin_key"))):
        return ADMIN
    record = store.redis("HGET", API_KEYS, secret_hash)
    return KeyRecord.model_validate_json(record).key if record else None


def create_key(store: Store, request: KeyRequest) -> NewKey:
    secret = new_secret()
    key = Key(id=secrets.token_hex(6), created_at=now(), **request.model_dump())
    record = KeyRecord(key=key, secret_hash=hash_secret(secret))
    store.blobs.put(API_KEYS_PATH + key.id, record.dump())
    _set_in_redis(store, record.secret_hash, record)
    return NewKey(**key.model_dump(), key=secret)


def list_keys(store: Store) -> list[Key]:
    return sorted((record.key for record in _records(store)), key=lambda key: key.id)


def revoke_key(store: Store, key_id: str) -> None:
    for record in _records(store):
        if record.key.id == key_id:
            store.blobs.remove([API_KEYS_PATH + key_id])
            _set_in_redis(store, record.secret_hash, None)
            return
    raise LookalikeError("key_not_found", f"There is no key with the id {key_id}.")


def restore_keys(store: Store) -> None:
    for blob in store.blobs.walk(API_KEYS_PATH):
        with suppress(ValidationError, MissingBlobError):
            record = KeyRecord.model_validate_json(store.blobs.get(blob.path))
            store.redis("HSET", API_KEYS, record.secret_hash, record.dump())


def new_secret() -> str:
    return "lk_" + secrets.token_urlsafe(32)


def _set_in_redis(store: Store, secret_hash: str, record: KeyRecord | None) -> None:
    def change(tx: Transaction) -> None:
        tx.set(API_KEYS, secret_hash, record.model_dump_json() if record else None)
        tx.stores = True

    store.transact(change, grows=record is not None)


def _records(store: Store) -> list[KeyRecord]:
    return [KeyRecord.model_validate_json(text) for text in store.redis("HVALS", API_KEYS)]
