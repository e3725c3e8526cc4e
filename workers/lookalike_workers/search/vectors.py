"""Listing the vectors that the index holds."""

import numpy as np

from lookalike.index.rows import row_of
from lookalike.index.vectors import vectors_of
from lookalike.schemas import Page, Vector
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.search.queries import VectorsRequest
from lookalike_workers.mirror.view import mirror_of

# The index holds a byte for each number.
_DECIMALS = 5


def answer_vectors(collection: CollectionStore, request: VectorsRequest) -> Page[Vector]:
    """A page ends with the file that brings it to `limit` parts."""
    files, _ = Catalog(collection).select(request.filter, None, request.cursor, request.limit + 1)
    found: dict[int, Vector] = {}
    cursor = None
    for image_id, upload in files:
        if len(found) >= request.limit:
            cursor = found[next(reversed(found))].id
            break
        for number in range(upload.part_count):
            part = upload.part(number).position
            found[row_of(upload.number, number)] = Vector(id=image_id, part=part, vector=[])
    # Opened after the records were read, the index has all of them that are still alive.
    view = mirror_of(collection).view()
    rows = view.indexed(list(found))
    if len(rows):
        vectors = vectors_of(view.shards(), view.model.space.column, rows)
        for row, vector in zip(
            rows.tolist(), np.round(vectors.astype(float), _DECIMALS), strict=True
        ):
            found[row].vector = vector.tolist()
    return Page[Vector](items=[found[row] for row in rows.tolist()], next_cursor=cursor)
