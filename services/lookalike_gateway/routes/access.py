"""API keys, sign-in links and sessions."""

from flask import g, request
from pydantic import BaseModel

from lookalike.schemas import Key, KeyRequest, Link, NewKey, Page, Session, SignIn, SignInRequest
from lookalike.schemas.base import first_page
from lookalike.service.settings import KB
from lookalike.storage.access import keys, sessions
from lookalike_gateway.context import caller, store
from lookalike_gateway.guard import refuse_session
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routing import FILE, Paging, Routes

routes = Routes("access")


class KeyPath(BaseModel):
    key: str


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
    return keys.create_key(store(), json_body(KeyRequest))


@routes("DELETE /v1/keys/<key>", "admin", None, 204)
def revoke_key(path: KeyPath) -> None:
    """Revoke a key, by its id, and the browser sessions that it began."""
    keys.revoke_key(store(), path.key)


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
