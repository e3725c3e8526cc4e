"""The bin."""

from pydantic import BaseModel, Field

from lookalike.schemas import BinPage, DeletionRequest, Job, RestoreRequest
from lookalike.storage.adding.bin_requests import accept_emptying, accept_restore
from lookalike.storage.adding.requests import accept_deletion
from lookalike.storage.files.bin import Bin
from lookalike_gateway.context import collection_store, started
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routing import COLLECTION, CollectionPath, Paging, Routes

routes = Routes("bin")


class Emptying(BaseModel):
    through: int | None = Field(
        None, description="The first `version` that was listed. What has come since then stays."
    )


@routes(f"GET {COLLECTION}/bin", "write", BinPage)
def list_bin(path: CollectionPath, query: Paging) -> BinPage:
    """List the pictures in the bin, the last to have left first."""
    return Bin(collection_store(path.collection)).page(query.cursor, query.limit)


@routes(f"POST {COLLECTION}/bin", "write", Job, 202, json=DeletionRequest)
def move_to_bin(path: CollectionPath) -> Job:
    """Move pictures to the bin. A file in place then stays out of syncs until it is restored."""
    selection, collection = json_body(DeletionRequest), collection_store(path.collection)
    return started(accept_deletion(collection, selection, to_bin=True))


@routes(f"POST {COLLECTION}/bin/restore", "write", Job, 202, json=RestoreRequest)
def restore_from_bin(path: CollectionPath) -> Job:
    """Bring pictures back. One that has taken such an id since goes to the bin instead."""
    return started(accept_restore(collection_store(path.collection), json_body(RestoreRequest)))


@routes(f"DELETE {COLLECTION}/bin", "write", Job, 202)
def empty_bin(path: CollectionPath, query: Emptying) -> Job:
    """Erase what is in the bin now, from every store."""
    return started(accept_emptying(collection_store(path.collection), query.through))
