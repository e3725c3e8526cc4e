"""Who may do what. This runs before any of a request's body is read."""

from flask import current_app, g, request

from lookalike.api.errors import LookalikeError
from lookalike.api.names import Role
from lookalike.storage.access.keys import find_key, hash_secret
from lookalike.storage.access.sessions import find_session
from lookalike.storage.recovery.installation import check_installation
from lookalike_gateway.context import caller, store

_RANKS: dict[Role, int] = {"search": 0, "write": 1, "admin": 2}


def guard() -> None:
    view = current_app.view_functions.get(request.endpoint or "")
    role, in_api = getattr(view, "role", None), (request.path + "/").startswith("/v1/")
    if not (role or in_api):
        return
    if not _secret():
        raise LookalikeError("unauthorized", "Send an API key as `Authorization: Bearer KEY`.")
    known = identify()
    g.writing = known and (role == "admin" or (role == "write" and request.method != "GET"))
    if in_api and request.path != "/v1/rebuild":
        # This comes first: an emptied Redis knows no keys, and should be reported as emptied.
        check_installation(store(), writing=g.writing)
    if not known:
        raise LookalikeError("unauthorized", "The API key is not valid.")
    if role:
        _authorise(role)


def identify() -> bool:
    """Whether the request has a valid key or session, which is then the caller."""
    if not (secret := _secret()):
        return False
    g.key_hash = hash_secret(secret)
    if key := find_key(store(), g.key_hash):
        g.key, g.session = key, None
    elif found := find_session(store(), g.key_hash):
        g.key, g.session = found
    return "key" in g


def refuse_session() -> None:
    """For routes that make keys or links, which would go on working after the session ends."""
    if g.session:
        raise LookalikeError("forbidden", "This needs an API key, and not a browser's session.")


def _secret() -> str | None:
    credentials = request.authorization
    return credentials.token if credentials and credentials.type == "bearer" else None


def _authorise(role: Role) -> None:
    if _RANKS[caller().role] < _RANKS[role]:
        raise LookalikeError("forbidden", f"This needs a key with the role `{role}`.")
    name = (request.view_args or {}).get("collection")
    if name or role == "admin":
        require_scope(name)


def require_scope(collection: str | None) -> None:
    """The key must cover this collection or, given none, the whole service."""
    if caller().collection not in (None, collection):
        raise LookalikeError("forbidden", f"This key is limited to {caller().collection}.")
