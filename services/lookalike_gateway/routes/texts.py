"""What is printed in a file."""

import json
from contextlib import suppress
from unicodedata import normalize

from lookalike.schemas import Page, PartText
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike_gateway.context import collection_store, store
from lookalike_gateway.routes.parts import Position
from lookalike_gateway.routing import COLLECTION, CountedPaging, ImagePath, Routes

routes = Routes("texts")


class TextListing(CountedPaging, Position):
    pass


@routes(f"GET {COLLECTION}/texts/<path:id>", "search", Page[PartText])
def list_texts(path: ImagePath, query: TextListing) -> Page[PartText]:
    """List the lines that are printed in each part of a file, or in the one that is named."""
    collection, image_id = collection_store(path.collection), normalize("NFC", path.id)
    catalog, blobs = Catalog(collection), store().blobs
    upload, signal = catalog.current(image_id), collection.state().signals.get("text")

    def text(number: int) -> PartText:
        part = upload.part(number).position
        with suppress(MissingBlobError):
            if signal:
                stored = blobs.get(catalog.place(image_id).path(upload.number, signal.kind, number))
                return PartText(part=part, read=True, lines=json.loads(stored)["lines"])
        return PartText(part=part, read=False)

    if query.part:
        return Page(items=[text(upload.find_part(query.part))], next_cursor=None)
    start = int(query.cursor or 0)
    end = min(start + query.limit, upload.part_count)
    ordered = sorted(range(upload.part_count), key=lambda number: upload.part(number).offset)
    items = in_parallel(text, ordered[start:end])
    return Page(items=items, next_cursor=str(end) if end < upload.part_count else None)
