"""Backup, restore and rebuild."""

from flask import Response, request

from lookalike.schemas import Job, Page
from lookalike.storage.recovery.backups import restore_backup, write_backup
from lookalike.storage.recovery.rebuilding import start_rebuild
from lookalike_gateway.context import caller, collection_store, started, store
from lookalike_gateway.routing import COLLECTION, CollectionPath, Routes

routes = Routes("recovery")

_TAR = "application/x-tar"


@routes(f"GET {COLLECTION}/backup", "admin", _TAR)
def backup(path: CollectionPath) -> Response:
    """The whole collection as one archive."""
    return Response(write_backup(collection_store(path.collection), caller()), mimetype=_TAR)


@routes(f"POST {COLLECTION}/restore", "admin", Job, 202, stream="application/octet-stream")
def restore(path: CollectionPath) -> Job:
    """Make a new collection from a backup of any size."""
    request.max_content_length = 2**62
    return started(restore_backup(store(), path.collection, request.stream, caller()))


@routes("POST /v1/rebuild", "admin", Page[Job], 202)
def rebuild() -> Page[Job]:
    """Restore the keys, and each collection on which Redis differs from the object store."""
    return Page(items=[started(job) for job in start_rebuild(store())])
