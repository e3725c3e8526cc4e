"""The vectors by which pictures are similar, which only the search pool holds."""

from flask import Response
from pydantic import Field

from lookalike.schemas import Page, Vector
from lookalike.storage.search.queries import VectorsRequest
from lookalike_gateway.context import ask_about, relayed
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
    return relayed(ask_about(path.collection, vectors=asked))
