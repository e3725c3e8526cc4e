"""API keys and sign-in links."""

from flask import g, request
from pydantic import BaseModel

from lookalike.schemas import Key, KeyRequest, Link, NewKey, Page, SignIn, SignInRequest
from lookalike.service.settings import KB
from lookalike.storage import access
from lookalike_gateway.context import caller, store
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routing import FILE, Paging, Routes

routes = Routes("access")


class KeyPath(BaseModel):
    key: str


@routes("GET /v1/me", "search", Key)
def get_own_key() -> Key:
    """What the key of this request may do."""
    return caller()


@routes("GET /v1/keys", "admin", Page[Key])
def list_keys(query: Paging) -> Page[Key]:
    """List keys, without their secrets."""
    keys = [key for key in access.list_keys(store()) if key.id > (query.cursor or "")]
    cursor = keys[query.limit - 1].id if keys[query.limit :] else None
    return Page(items=keys[: query.limit], next_cursor=cursor)


@routes("POST /v1/keys", "admin", NewKey, 201, json=KeyRequest)
def create_key() -> NewKey:
    """Make a key."""
    return access.create_key(store(), json_body(KeyRequest))


@routes("DELETE /v1/keys/<key>", "admin", None, 204)
def revoke_key(path: KeyPath) -> None:
    """Revoke a key, by its id, and the browser sessions that it began."""
    access.revoke_key(store(), path.key)


@routes("POST /v1/links", "search", Link, 201, parts={"image": FILE})
def create_link() -> Link:
    """Make a link that signs a browser in once, perhaps with a query picture for it."""
    image = request.files.get("image")
    return Link(code=access.create_link(store(), g.key_hash, image.read() if image else b""))


@routes("POST /sign-in", None, SignIn, json=SignInRequest)
def sign_in() -> SignIn:
    """Exchange a link's code for a session's key."""
    request.max_content_length = KB
    return access.sign_in(store(), json_body(SignInRequest).code)
