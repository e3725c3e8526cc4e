"""What a route can reach."""

from flask import current_app, g

from lookalike.errors import LookalikeError
from lookalike.schemas import CollectionSettings, Job, Key
from lookalike.storage.collections import Shelf, ensure_collection, find_collection
from lookalike.storage.jobs import JobFile
from lookalike.storage.store import Store


def store() -> Store:
    found: Store = current_app.extensions["store"]
    return found


def caller() -> Key:
    key: Key = g.key
    return key


def shelf(name: str) -> Shelf:
    """An existing collection that is ready for use."""
    return _usable(find_collection(store(), name), name)


def new_or_old_shelf(name: str, settings: CollectionSettings | None = None) -> Shelf:
    return _usable(ensure_collection(store(), name, settings), name)


def started(job: JobFile) -> Job:
    g.job = job.id
    return job.state().describe()


def _usable(found: Shelf, name: str) -> Shelf:
    job = found.rebuild_job()
    if job and not JobFile(store(), job).state().ended:
        raise LookalikeError("unavailable", f"{name} is being rebuilt, by job {job}.")
    return found
