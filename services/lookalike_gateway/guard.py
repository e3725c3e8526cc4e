"""Who may do what. This runs before any of a request's body is read."""

from flask import current_app, g, request

from lookalike.api.errors import LookalikeError
from lookalike.api.names import Role
from lookalike.storage.access import hash_secret, identify
from lookalike.storage.recovery import check_installation
from lookalike_gateway.context import caller, store

_RANKS: dict[Role, int] = {"search": 0, "write": 1, "admin": 2}


def guard() -> None:
    if not (request.path + "/").startswith("/v1/"):
        return
    credentials = request.authorization
    secret = credentials.token if credentials and credentials.type == "bearer" else None
    if not secret:
        raise LookalikeError("unauthorized", "Send an API key as `Authorization: Bearer KEY`.")
    found = identify(store(), hash_secret(secret))
    if request.path != "/v1/rebuild":
        # After a wipe, this is the true reason why a key is not known.
        check_installation(store())
    if found is None:
        raise LookalikeError("unauthorized", "The API key is not valid.")
    g.key, g.key_hash = found
    if request.endpoint:
        _authorise(vars(current_app.view_functions[request.endpoint])["role"])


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
