"""Columns of vectors, at one byte a number, and finding the rows nearest to a query."""

import numpy as np
from numba import njit

from lookalike.compute.arrays import Array
from lookalike.compute.intrinsics import prefetch
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded, Segment
from lookalike.index.shards import Ranked, Shard, Shards, best_of, lookup


def encode_vector(column: str, vector: Array) -> Encoded:
    """Only its direction is kept. A vector of zeros stands for none, and is never found."""
    return Encoded(columns={column: _rounded(vector)})


def vectors_at(index: Index, column: str, slots: Array) -> Array:
    """Unit float32 vectors, shape (len(slots), d)."""
    return _unit(index.take(column, slots))


def vectors_of(shards: Shards, column: str, rows: Array) -> Array:
    """Unit float32 vectors, shape (len(rows), d), of one or more rows."""
    index, slots = shards.fetch(rows, [column])
    return vectors_at(index, column, slots)


def as_stored(vector: Array) -> Array:
    """Rounded as the stored ones were, so that nothing is closer to a picture than its own copy."""
    return _unit(_rounded(vector))


def nearest(shards: Shards, column: str, vector: Array, limit: int) -> Ranked:
    """The rows of the `limit` nearest owners, with their cosines."""
    return best_of(shards, shards.ask(nearest_here, column, as_stored(vector), limit), limit)


@lookup
def nearest_here(shard: Shard, column: str, vector: Array, limit: int) -> Ranked:
    def measure(segment: Segment, span: slice) -> tuple[Array, Array]:
        if column not in segment.columns:
            return _NOTHING.rows, _NOTHING.scores
        at = np.flatnonzero(shard.allowed[span])
        cosines = _cosines(segment.columns[column], at, vector)
        return span.start + at[cosines >= -1], cosines[cosines >= -1]

    found = [(_NOTHING.rows, _NOTHING.scores), *shard.index.scan(measure)]
    slots, cosines = map(np.concatenate, zip(*found, strict=True))
    return shard.best(slots, cosines, limit)


_NOTHING = Ranked()


def _rounded(vector: Array) -> Array:
    return np.asarray(np.rint(vector * (127 / max(np.abs(vector).max(), 1e-12))), np.int8)


def _unit(codes: Array) -> Array:
    values = codes.astype(np.float32)
    return np.asarray(values / np.maximum(np.sqrt(np.vecdot(values, values)), 1)[..., None])


@njit(cache=True, nogil=True, fastmath=True)  # type: ignore[untyped-decorator]
def _cosines(codes: Array, rows: Array, vector: Array) -> Array:
    """Of some rows with a unit vector, without a float copy of them. -2 for a row of zeros."""
    cosines = np.empty(len(rows), np.float32)
    for i, row in enumerate(rows):
        # The processor's own prefetching stops at the end of every page.
        coming = rows[min(i + 4, len(rows) - 1)] * len(vector)
        for ahead in range(coming, coming + len(vector), 64):
            prefetch(codes, ahead)
        dot = square = np.float32(0)
        for column in range(len(vector)):
            value = np.float32(codes[row, column])
            dot += value * vector[column]
            square += value * value
        cosines[i] = max(min(dot / np.sqrt(square), 1), -1) if square else -2
    return cosines
