"""The vectors by which pictures are similar, which only the search pool holds."""

from flask import Response, g
from pydantic import Field

from lookalike.schemas import Page, Vector
from lookalike.storage.search.queries import Query, VectorsRequest, ask
from lookalike_gateway.context import collection_store, store
from lookalike_gateway.parsing import parse_filter
from lookalike_gateway.routing import COLLECTION, CollectionPath, Paging, Routes

routes = Routes("vectors")


class VectorListing(Paging):
    filter: str | None = Field(None, description="JSON over the collection's fields.")


@routes(f"GET {COLLECTION}/vectors", "search", Page[Vector])
def list_vectors(path: CollectionPath, query: VectorListing) -> Response:
    """List the vector of each part of each file, by id."""
    asked = VectorsRequest(
        filter=parse_filter(query.filter), cursor=query.cursor, limit=query.limit
    )
    uid = collection_store(path.collection).uid
    answer = ask(store(), Query(request=g.request_id, uid=uid, vectors=asked))
    return Response(answer, mimetype="application/json")
