"""Collections and their models."""

import re
from contextlib import suppress

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Collection, CollectionSettings, Job, Page
from lookalike.storage.adding.requests import accept_retrain
from lookalike.storage.collections import (
    CollectionGoneError,
    CollectionStore,
    collection_uids,
    find_collection,
)
from lookalike.storage.deletion.erasure import delete_collection
from lookalike_gateway.context import (
    as_seen,
    caller,
    collection_store,
    find_or_create_collection,
    started,
    store,
)
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routing import COLLECTION, CollectionPath, Paging, Routes

routes = Routes("collections")

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@\w[\w./-]*)?")


@routes("GET /v1/collections", "search", Page[Collection])
def list_collections(query: Paging) -> Page[Collection]:
    """List collections, by name."""
    uids = collection_uids(store())
    visible = (name for name in uids if caller().covers(name))
    names, items = sorted(name for name in visible if name > (query.cursor or "")), []
    for name in names[: query.limit]:
        with suppress(CollectionGoneError):
            items.append(as_seen(CollectionStore(store(), uids[name])).describe())
    return Page(items=items, next_cursor=names[query.limit - 1] if names[query.limit :] else None)


@routes(f"GET {COLLECTION}", "search", Collection)
def get_collection(path: CollectionPath) -> Collection:
    """A collection's settings and state."""
    return as_seen(find_collection(store(), path.collection)).describe()


@routes(f"PUT {COLLECTION}", "write", Collection, json=CollectionSettings)
def put_collection(path: CollectionPath) -> Collection:
    """Create a collection, or change the given settings and re-index it in the background."""
    settings = json_body(CollectionSettings)
    model = settings.embedding_model
    # Only an admin may name a folder, since the error would reveal what is on the workers' disks.
    if model and caller().role != "admin" and not _HUB_NAME.fullmatch(model):
        _require_in_use(path.collection, model)
    # SigLIP 2 runs without PyTorch, and only a worker can tell what a folder holds.
    if model and not (model.startswith("/") or "siglip" in model.lower()):
        pool = "models" if store().broker.has_models_pool() else "extract"
        _require_extra("deep", f"The model {model}", pool)
    if settings.descriptor == "surf":
        _require_extra("surf", "The descriptor `surf`")
    found = find_or_create_collection(path.collection, settings)
    found.configure(settings)
    return found.describe()


@routes(f"DELETE {COLLECTION}", "admin", Job, 202)
def remove_collection(path: CollectionPath) -> Job:
    """Delete a collection at once. The job erases its data."""
    return started(delete_collection(find_collection(store(), path.collection)))


@routes(f"POST {COLLECTION}/retrain", "write", Job, 202)
def retrain(path: CollectionPath) -> Job:
    """Learn a new generation now. Search and ingest go on meanwhile."""
    return started(accept_retrain(collection_store(path.collection)))


def _require_in_use(collection: str, model: str) -> None:
    chosen: list[str | None] = [store().settings.embedding_model]
    if uid := collection_uids(store()).get(collection):
        chosen.append(CollectionStore(store(), uid).state().record.settings.embedding_model)
    if model not in chosen:
        message = "Give the model's name on Hugging Face. Only an `admin` key may name a folder."
        raise LookalikeError("forbidden", message)


def _require_extra(extra: str, setting: str, pool: str = "extract") -> None:
    if any(extra not in extras for extras in store().broker.workers(pool).values()):
        raise LookalikeError(
            "missing_extra",
            f"{setting} needs the `{extra}` extra on every worker. Run `pip install '.[{extra}]'` "
            "in Lookalike's source folder, and restart the workers.",
        )
