"""API keys, which are stored only as hashes, and the links that sign a browser in."""

import base64
import hashlib
import hmac
import secrets

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Key, KeyRequest, NewKey, SignIn
from lookalike.storage.documents import KeyRecord, now
from lookalike.storage.layout import API_KEYS, API_KEYS_PATH, session_key
from lookalike.storage.servers.store import Store

ADMIN = Key(id="admin", name="LOOKALIKE_API_KEY", role="admin", collection=None, created_at=None)

_LINK_SECONDS = 3600
_SESSION_SECONDS = 7 * 24 * 3600


def hash_secret(secret: str) -> str:
    """Our secrets are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def identify(store: Store, secret_hash: str) -> tuple[Key, str] | None:
    """The key behind a secret, with that key's own hash, which a session stands in for."""
    if hmac.compare_digest(secret_hash, hash_secret(store.settings.require("api_key"))):
        return ADMIN, secret_hash
    record, parent = store.redis.pipeline(
        ["HGET", API_KEYS, secret_hash], ["GET", session_key(secret_hash)]
    )
    if record:
        return KeyRecord.model_validate_json(record).key, secret_hash
    return identify(store, parent) if parent else None


def create_key(store: Store, request: KeyRequest) -> NewKey:
    secret = _new_secret()
    key = Key(id=secrets.token_hex(6), created_at=now(), **request.model_dump())
    record = KeyRecord(key=key, secret_hash=hash_secret(secret))
    store.blobs.put(API_KEYS_PATH + key.id, record.dump())
    store.redis("HSET", API_KEYS, record.secret_hash, record.dump())
    return NewKey(**key.model_dump(), key=secret)


def list_keys(store: Store) -> list[Key]:
    return sorted((record.key for record in _records(store)), key=lambda key: key.id)


def revoke_key(store: Store, key_id: str) -> None:
    for record in _records(store):
        if record.key.id == key_id:
            store.blobs.remove([API_KEYS_PATH + key_id])
            store.redis("HDEL", API_KEYS, record.secret_hash)
            return
    raise LookalikeError("key_not_found", f"There is no key with the id {key_id}.")


def restore_keys(store: Store) -> None:
    for blob in store.blobs.walk(API_KEYS_PATH):
        record = KeyRecord.model_validate_json(store.blobs.get(blob.path))
        store.redis("HSET", API_KEYS, record.secret_hash, record.dump())


def create_link(store: Store, secret_hash: str, picture: bytes) -> str:
    """A code for a URL. It works once, so it is worthless by the time a history holds it."""
    code = secrets.token_urlsafe(24)
    store.broker.leave_parcel(
        hash_secret(code), secret_hash.encode() + b" " + picture, _LINK_SECONDS
    )
    return code


def sign_in(store: Store, code: str) -> SignIn:
    parcel = store.broker.take_parcel(hash_secret(code))
    if parcel is None:
        raise LookalikeError("unauthorized", "This sign-in link has expired or was already used.")
    parent, _, picture = parcel.partition(b" ")
    secret = _new_secret()
    store.redis("SET", session_key(hash_secret(secret)), parent, "EX", _SESSION_SECONDS)
    return SignIn(key=secret, image=base64.b64encode(picture).decode() or None)


def _new_secret() -> str:
    return "lk_" + secrets.token_urlsafe(32)


def _records(store: Store) -> list[KeyRecord]:
    return [KeyRecord.model_validate_json(text) for text in store.redis("HVALS", API_KEYS)]
