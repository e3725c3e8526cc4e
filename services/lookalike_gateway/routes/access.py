"""API keys, shares, sign-in links and sessions."""

from collections.abc import Iterator
from unicodedata import normalize
from urllib.parse import urlencode

from flask import g, request
from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.fields.conditions import compile_filter
from lookalike.schemas import (
    Key,
    KeyRequest,
    Link,
    NewKey,
    Page,
    Session,
    Share,
    ShareRequest,
    SignIn,
    SignInRequest,
)
from lookalike.schemas.base import first_page
from lookalike.service.settings import KB
from lookalike.storage.access import keys, sessions
from lookalike.storage.collections import CollectionStore, SharedPicture, collection_uids
from lookalike.storage.files.catalog import Catalog, image_not_found
from lookalike.storage.files.edits import check_shown
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.layout import digest
from lookalike_gateway.context import caller, collection_store, store
from lookalike_gateway.guard import refuse_session
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routing import COLLECTION, FILE, CollectionPath, Paging, Routes

routes = Routes("access")


class KeyPath(BaseModel):
    key: str


class SharePath(CollectionPath):
    share: str


class SessionPath(BaseModel):
    session: str


@routes("GET /v1/me", "search", Key)
def get_own_key() -> Key:
    """What the key of this request may do."""
    return caller()


@routes("GET /v1/keys", "admin", Page[Key])
def list_keys(query: Paging) -> Page[Key]:
    """List keys, without their secrets."""
    later = [key for key in keys.list_keys(store()) if key.id > (query.cursor or "")]
    return first_page(later, query.limit, lambda key: key.id)


@routes("POST /v1/keys", "admin", NewKey, 201, json=KeyRequest)
def create_key() -> NewKey:
    """Make a key."""
    refuse_session()
    asked = json_body(KeyRequest)
    compile_filter(asked.filter)
    for name, uid in collection_uids(store()).items():
        # A misspelt field under a `not` would hide nothing.
        if name == asked.collection or name in (asked.collections or ()):
            FieldStore(CollectionStore(store(), uid)).check(asked.filter)
    return keys.create_key(store(), g.key_record, asked)


@routes("DELETE /v1/keys/<key>", "admin", None, 204)
def revoke_key(path: KeyPath) -> None:
    """Revoke a key, by its id, with its shares and the browser sessions that it began."""
    keys.revoke_key(store(), path.key)


@routes(f"POST {COLLECTION}/shares", "write", Share, 201, json=ShareRequest)
def create_share(path: CollectionPath) -> Share:
    """Make a key that sees only some pictures, with a link that opens them in the web page."""
    asked, collection = json_body(ShareRequest), collection_store(path.collection)
    FieldStore(collection).check(asked.filter)
    maker, pictures = g.key_record, tuple(_pictures(collection, asked.ids or []))
    check_shown(Catalog(collection), asked)
    shared = keys.Shared(maker_hash=maker.secret_hash, uid=collection.uid, pictures=pictures)
    made = keys.create_share(store(), maker, path.collection, asked, shared)
    # A browser sends what follows the # to no server, so it reaches no log and no referrer.
    view = urlencode({"view": "browse", "collection": path.collection, "sign-in": made.key})
    return Share(**dict(made), url=f"/#{view}")


@routes(f"GET {COLLECTION}/shares", "write", Page[Key])
def list_shares(path: CollectionPath, query: Paging) -> Page[Key]:
    """List the shares that this key has made or, for an admin, that any key has."""
    later = [key for key in _shares(path.collection) if key.id > (query.cursor or "")]
    return first_page(later, query.limit, lambda key: key.id)


@routes(f"DELETE {COLLECTION}/shares/<share>", "write", None, 204)
def revoke_share(path: SharePath) -> None:
    """End one of those shares, by its id."""
    if all(key.id != path.share for key in _shares(path.collection)):
        raise LookalikeError("key_not_found", f"There is no share with the id {path.share}.")
    keys.revoke_key(store(), path.share)


@routes("POST /v1/links", "search", Link, 201, parts={"image": FILE})
def create_link() -> Link:
    """Make a link that signs a browser in once, perhaps with a query picture for it."""
    refuse_session()
    image = request.files.get("image")
    return Link(code=sessions.create_link(store(), g.key_hash, image.read() if image else b""))


@routes("POST /sign-in", None, SignIn, json=SignInRequest)
def sign_in() -> SignIn:
    """Exchange a link's code for a session's key."""
    request.max_content_length = KB
    return sessions.sign_in(store(), json_body(SignInRequest).code)


@routes("DELETE /v1/session", "search", None, 204)
def sign_out() -> None:
    """End the session that sends this request. An API key is left as it is."""
    if g.session:
        sessions.end_session(store(), g.session.id)


@routes("GET /v1/sessions", "admin", Page[Session])
def list_sessions(query: Paging) -> Page[Session]:
    """List the browsers that are signed in."""
    later = [each for each in sessions.list_sessions(store()) if each.id > (query.cursor or "")]
    return first_page(later, query.limit, lambda session: session.id)


@routes("DELETE /v1/sessions/<session>", "admin", None, 204)
def revoke_session(path: SessionPath) -> None:
    """End a session, by its id."""
    sessions.end_session(store(), path.session)


@routes("DELETE /v1/sessions", "admin", None, 204)
def revoke_all_sessions() -> None:
    """End every session."""
    sessions.end_all_sessions(store())


def _pictures(collection: CollectionStore, given: list[str]) -> Iterator[SharedPicture]:
    ids = sorted({normalize("NFC", each) for each in given})
    for image_id, record in zip(ids, Catalog(collection).peek(ids), strict=True):
        if not record.current:
            raise image_not_found(image_id)
        yield SharedPicture(digest(image_id), record.current.number, record.current.identity)


def _shares(collection: str) -> list[Key]:
    shares = (k for k in keys.list_keys(store()) if k.shared_by and k.collection == collection)
    return [key for key in shares if caller().role == "admin" or key.shared_by == caller().id]
