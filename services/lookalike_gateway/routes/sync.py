"""Folders that are indexed in place, and their syncs."""

from lookalike.schemas import FolderRequest, Job, Schedule, SyncRequest, SyncState
from lookalike.storage.in_place import folders
from lookalike.storage.in_place.syncs import SyncOptions, accept_sync
from lookalike_gateway.context import collection_store, find_or_create_collection, started, store
from lookalike_gateway.guard import require_scope
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routing import COLLECTION, CollectionPath, Routes

routes = Routes("sync")


class FolderPath(CollectionPath):
    folder: str


@routes(f"GET {COLLECTION}/sync", "search", SyncState)
def get_sync(path: CollectionPath) -> SyncState:
    """The folders that are indexed in place, and their schedule."""
    return folders.describe_sync(collection_store(path.collection))


@routes(f"PUT {COLLECTION}/sync", "write", SyncState, json=Schedule)
def schedule_sync(path: CollectionPath) -> SyncState:
    """Sync every so often, or never."""
    seconds, collection = json_body(Schedule).every_seconds, collection_store(path.collection)
    folders.schedule(collection, seconds)
    return folders.describe_sync(collection)


@routes(f"POST {COLLECTION}/sync", "write", Job, 202, json=SyncRequest)
def sync(path: CollectionPath) -> Job:
    """Follow what is new, changed, moved or deleted in the folders."""
    options = SyncOptions(request=json_body(SyncRequest))
    return started(accept_sync(collection_store(path.collection), options))


@routes(f"POST {COLLECTION}/sync/folders", "admin", Job, 202, json=FolderRequest)
def add_folder(path: CollectionPath) -> Job:
    """Index a folder in place, or name a folder's new place. Creates the collection if needed."""
    # It reads with the service's own rights, which reach past any one collection.
    require_scope(None)
    asked = json_body(FolderRequest)
    folder = folders.asked_folder(store().settings, asked)
    collection = (collection_store if asked.dry_run else find_or_create_collection)(path.collection)
    options = SyncOptions(
        request=SyncRequest(**asked.model_dump(include=set(SyncRequest.model_fields))),
        added=folders.folder_to_register(collection, folder, asked.replace),
        replace=asked.replace,
    )
    return started(accept_sync(collection, options))


@routes(f"DELETE {COLLECTION}/sync/folders/<folder>", "admin", Job, 202)
def remove_folder(path: FolderPath) -> Job:
    """Drop a folder, and move its pictures to the bin. Its files are not touched."""
    return started(accept_sync(collection_store(path.collection), SyncOptions(leaving=path.folder)))
