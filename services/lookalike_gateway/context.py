"""What a route can reach."""

from typing import IO, Any

from flask import Response, current_app, g

from lookalike.api.errors import LookalikeError
from lookalike.schemas import CollectionSettings, Job, Key
from lookalike.storage.audit import check_whole
from lookalike.storage.collections import CollectionStore, ensure_collection, find_collection
from lookalike.storage.files.filtered import filtered
from lookalike.storage.search.queries import Query, ask
from lookalike.storage.servers.store import Store
from lookalike.storage.work.jobs import JobStore


def store() -> Store:
    found: Store = current_app.extensions["store"]
    return found


def caller() -> Key:
    key: Key = g.key
    return key


def as_seen(collection: CollectionStore) -> CollectionStore:
    """With only the pictures that the caller may see."""
    return filtered(collection, g.key_record.key_filter)


def collection_store(name: str) -> CollectionStore:
    """An existing collection that is ready for use, as the caller sees it."""
    return as_seen(_usable(find_collection(store(), name), name))


def find_or_create_collection(
    name: str, settings: CollectionSettings | None = None
) -> CollectionStore:
    return _usable(ensure_collection(store(), name, settings), name)


def ask_about(collection: str, picture: IO[bytes] | None = None, **fields: Any) -> str:
    """The search pool's answer, as JSON, to a query with these fields."""
    found = collection_store(collection)
    query = Query(request=g.request_id, uid=found.uid, key_filter=found.key_filter, **fields)
    return ask(store(), query, picture)


def relayed(answer: str) -> Response:
    return Response(answer, mimetype="application/json")


def started(job: JobStore) -> Job:
    g.job = job.id
    return job.state().describe()


def _usable(found: CollectionStore, name: str) -> CollectionStore:
    check_whole(found, name, writing=g.writing)
    job = found.rebuild_job()
    if job and not JobStore(store(), job).state().ended:
        raise LookalikeError("unavailable", f"{name} is being rebuilt, by job {job}.")
    return found
