"""Browsers' sessions, and the links that begin them. A session stands in for a key, for a week."""

import base64
import secrets
from datetime import timedelta

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Session, SignIn
from lookalike.storage.access.keys import KeyRecord, find_key, hash_secret, new_secret
from lookalike.storage.documents import Document, now
from lookalike.storage.layout import SESSIONS
from lookalike.storage.servers.store import Store

_LINK_SECONDS = 3600
_SESSION_LENGTH = timedelta(days=7)
# For each key. Past this the oldest session ends, so that no key can fill Redis.
_MAX_SESSIONS = 1000


class SessionRecord(Document):
    session: Session
    key_hash: str


def create_link(store: Store, key_hash: str, picture: bytes) -> str:
    """A code for a URL. It works once, so a copy in a browser's history is harmless."""
    code = secrets.token_urlsafe(24)
    store.broker.leave_parcel(hash_secret(code), key_hash.encode() + b" " + picture, _LINK_SECONDS)
    return code


def sign_in(store: Store, code: str) -> SignIn:
    key_hash, _, picture = (store.broker.take_parcel(hash_secret(code)) or b"").partition(b" ")
    # A share's link holds its secret, and so works again and again.
    found = find_key(store, key_hash.decode() or hash_secret(code))
    if not (found and (key_hash or found.shared)):
        raise LookalikeError("unauthorized", "This sign-in link has expired or was already used.")
    key = found.key
    same_key = [hashed for hashed, each in _valid_sessions(store).items() if each.key == key.id]
    _end(store, same_key[: 1 - _MAX_SESSIONS])
    started = now()
    session = Session(
        id=secrets.token_hex(6),
        key=key.id,
        role=key.role,
        collection=key.collection,
        created_at=started,
        expires_at=found.at_latest(started + _SESSION_LENGTH),
    )
    secret, record = new_secret(), SessionRecord(session=session, key_hash=found.secret_hash)
    store.redis("HSET", SESSIONS, hash_secret(secret), record.dump())
    return SignIn(key=secret, image=base64.b64encode(picture).decode() or None)


def find_session(store: Store, secret_hash: str) -> tuple[KeyRecord, Session] | None:
    """The session behind a secret, and the key that it stands in for."""
    if text := store.redis("HGET", SESSIONS, secret_hash):
        record = SessionRecord.model_validate_json(text)
        if record.session.expires_at > now() and (key := find_key(store, record.key_hash)):
            return key, record.session
    return None


def list_sessions(store: Store) -> list[Session]:
    return sorted(_valid_sessions(store).values(), key=lambda session: session.id)


def end_session(store: Store, session_id: str) -> None:
    found = [hashed for hashed, each in _valid_sessions(store).items() if each.id == session_id]
    if not found:
        raise LookalikeError("session_not_found", f"There is no session {session_id}.", 404)
    _end(store, found)


def end_all_sessions(store: Store) -> None:
    store.redis("DEL", SESSIONS)


def _valid_sessions(store: Store) -> dict[str, Session]:
    """By their secrets' hashes, oldest first. Deletes those that expired or lost their key."""
    found = store.redis.fields(SESSIONS)
    records = {hashed: SessionRecord.model_validate_json(text) for hashed, text in found.items()}
    valid = {key for key in {each.key_hash for each in records.values()} if find_key(store, key)}
    sessions = {
        hashed: each.session
        for hashed, each in sorted(records.items(), key=lambda pair: pair[1].session.created_at)
        if each.key_hash in valid and each.session.expires_at > now()
    }
    _end(store, list(records.keys() - sessions.keys()))
    return sessions


def _end(store: Store, secret_hashes: list[str]) -> None:
    if secret_hashes:
        store.redis("HDEL", SESSIONS, *secret_hashes)
