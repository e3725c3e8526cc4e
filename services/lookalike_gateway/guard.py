"""Who may do what. This runs before any of a request's body is read."""

from flask import current_app, g, request

from lookalike.api.errors import LookalikeError
from lookalike.api.names import Role
from lookalike.storage.access.keys import find_key, hash_secret
from lookalike.storage.access.sessions import find_session
from lookalike.storage.recovery.installation import check_installation
from lookalike_gateway import signing
from lookalike_gateway.context import caller, store

_RANKS: dict[Role, int] = {"search": 0, "write": 1, "admin": 2}
# The routes that a key with a filter may call. It is refused on any other. To add one, see that it
# reads pictures only through `collection_store`, and call it in tests/integration/test_filtered.py.
_HONOUR_FILTERS = {
    *("get_own_key", "create_link", "sign_out", "compare"),
    *("list_collections", "get_collection", "list_fields", "list_subfolders", "list_labels"),
    *("list_images", "get_image", "get_original", "list_parts", "get_thumbnail", "get_preview"),
    *("search", "segment", "list_groups", "list_members", "list_vectors", "get_duplicates"),
    *("list_texts", "classify", "create_sample"),
}


def guard() -> None:
    view = current_app.view_functions.get(request.endpoint or "")
    role, in_api = getattr(view, "role", None), (request.path + "/").startswith("/v1/")
    if not (role or in_api):
        return
    if signed := signing.presented():
        known = _identify(signed.secret_hash)
    elif _secret():
        known = identify()
    else:
        raise LookalikeError("unauthorized", "Send an API key as `Authorization: Bearer KEY`.")
    g.writing = known and (role == "admin" or (role == "write" and request.method != "GET"))
    if in_api and request.path != "/v1/rebuild":
        # This comes first: an emptied Redis knows no keys, and should be reported as emptied.
        check_installation(store(), writing=g.writing)
    if not known:
        raise LookalikeError("unauthorized", "The API key is not valid.")
    if role:
        _authorise(role)
    if signed:
        signing.admit(signed)


def identify() -> bool:
    """Whether the request has a valid key or session, which is then the caller."""
    secret = _secret()
    return bool(secret and _identify(hash_secret(secret)))


def _identify(secret_hash: str) -> bool:
    key = find_key(store(), secret_hash)
    if found := (key, None) if key else find_session(store(), secret_hash):
        g.key_record, g.session = found
        g.key, g.key_hash = g.key_record.key, secret_hash
    return bool(found)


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
    if caller().is_filtered and str(request.endpoint).rpartition(".")[2] not in _HONOUR_FILTERS:
        raise LookalikeError("forbidden", "This is not open to a key with a filter.")
    name = (request.view_args or {}).get("collection")
    if name or role == "admin":
        require_scope(name)


def require_scope(collection: str | None) -> None:
    """The key must cover this collection or, given none, the whole service."""
    if not caller().covers(collection):
        names = ", ".join(caller().collections or ())
        raise LookalikeError("forbidden", f"This key is limited to {names}.")
