"""Listing the vectors that the index holds."""

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.index.rows import row_of
from lookalike.index.vectors import vectors_at, vectors_of
from lookalike.retrieval.look.space import LOOK
from lookalike.schemas import Page, Part, Vector
from lookalike.signals import space_signal
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.search.queries import VectorsRequest
from lookalike_workers.mirror.view import CollectionView, mirror_of

# The index holds a byte for each number.
_DECIMALS = 5


def answer_vectors(collection: CollectionStore, request: VectorsRequest) -> Page[Vector]:
    """A page ends with the file that brings it to `limit` parts."""
    files, _ = Catalog(collection).select(request.filter, None, request.cursor, request.limit + 1)
    found: dict[int, tuple[str, Part | None]] = {}
    cursor = None
    for image_id, upload in files:
        if len(found) >= request.limit:
            cursor = found[next(reversed(found))][0]
            break
        for number in range(upload.part_count):
            found[row_of(upload.number, number)] = image_id, upload.part(number).position
    # Opened after the records were read, the index has all of them that are still alive.
    view = mirror_of(collection).view()
    rows, signal = view.indexed(list(found)), space_signal(view.generation.settings)
    model = signal.model_name(view.generation.settings) if signal else None
    vectors = np.round(_vectors(view, rows).astype(float), _DECIMALS).tolist() if len(rows) else []
    items = [
        Vector(id=found[row][0], part=found[row][1], model=model, vector=vector)
        for row, vector in zip(rows.tolist(), vectors, strict=True)
    ]
    return Page[Vector](items=items, next_cursor=cursor)


def _vectors(view: CollectionView, rows: Array) -> Array:
    """With a model they are its own, even while searches still go by look."""
    signal = space_signal(view.generation.settings)
    if not (signal and signal.space):
        return vectors_of(view.shards(), LOOK.column, rows)
    index, slots = view.shards().fetch(rows, [signal.space])
    if not index.has(signal.space):
        raise LookalikeError("model_not_ready", "The model's vectors have yet to be filled in.")
    return signal.exported(vectors_at(index, signal.space, slots))
