"""Columns of vectors, at one byte a number, and finding the rows nearest to a query."""

import numpy as np

from lookalike.compute.arrays import Array, as_bytes
from lookalike.compute.kernels import float_kernel, prefetch
from lookalike.index.rows import NO_ROWS, Index
from lookalike.index.segments import Encoded, Segment
from lookalike.index.shards import Ranked, Shard, Shards, best_of, highest, lookup
from lookalike.index.sketches import propose

# This many rows that sketches propose are compared exactly, for each that is asked for.
_RESCORED, _FEWEST_RESCORED = 12, 1024
# Among 1,000,000, a text finds 91% of its exact ten in 1,024 rows, and 96.5% in 4,096.
_RESCORED_SHARE = 1 / 100


def encode_vector(column: str, vector: Array) -> Encoded:
    """Only its direction is kept. A vector of zeros stands for none, and is never found."""
    return Encoded(columns={column: as_bytes(vector)})


def vectors_at(index: Index, column: str, slots: Array) -> Array:
    """Unit float32 vectors, shape (len(slots), d)."""
    return _unit(index.take(column, slots))


def vectors_of(shards: Shards, column: str, rows: Array) -> Array:
    """Unit float32 vectors, shape (len(rows), d), of one or more rows."""
    index, slots = shards.fetch(rows, [column])
    return vectors_at(index, column, slots)


def as_stored(vector: Array) -> Array:
    """Rounded as the stored ones were, so that nothing is closer to a picture than its own copy."""
    return _unit(as_bytes(vector))


def nearest(shards: Shards, column: str, vector: Array, limit: int) -> Ranked:
    """The rows of the `limit` nearest owners, with their cosines."""
    return best_of(shards, shards.ask(nearest_here, column, as_stored(vector), limit), limit)


@lookup
def nearest_here(shard: Shard, column: str, vector: Array, limit: int) -> Ranked:
    shard = shard.rows_with(column)
    index = shard.index
    count = max(_RESCORED * limit, _FEWEST_RESCORED, int(_RESCORED_SHARE * len(index)))
    while True:
        slots, complete = shortlist(shard, column, vector[None], count)
        cosines = np.empty(len(slots), np.float32)
        for segment, here, at in index.split(slots):
            cosines[here] = _cosines(segment.columns[column], at, vector)
        best = shard.best(slots[cosines >= -1], cosines[cosines >= -1], limit)
        if complete or len(best) == limit:
            return best
        # The shortlist was taken up by the parts of a few files, or by the files of a few owners.
        count *= _RESCORED


def shortlist(shard: Shard, name: str, vectors: Array, count: int) -> tuple[Array, bool]:
    """The slots whose column or list is worth comparing with these vectors, ascending.

    They are about `count` that sketches propose, and all of the segments without one. Also says
    whether they are all that are allowed.
    """
    whole, proposed, rough = [NO_ROWS], [NO_ROWS], [np.empty(0)]

    def choose(segment: Segment, span: slice) -> Ranked | Array:
        allowed = shard.allowed[span]
        # What is near tends to arrive together, so each segment gives well over its share.
        wanted = count // _RESCORED + count * len(segment) // len(shard.index)
        if name in segment.sketches and np.count_nonzero(allowed) > wanted:
            found = propose(segment, name, vectors, allowed, wanted)
            return Ranked(span.start + found.rows, found.scores)
        held = name in segment.columns or name in segment.lists
        return span.start + np.flatnonzero(allowed) if held else NO_ROWS

    for found in shard.index.scan(choose):
        if isinstance(found, Ranked):
            proposed.append(found.rows)
            rough.append(found.scores)
        else:
            whole.append(found)
    best = np.concatenate(proposed)[highest(np.concatenate(rough), count)]
    # Several times quicker than `np.unique`, which hashes before it sorts.
    slots = np.sort(np.concatenate([*whole, best]))
    return slots[np.diff(slots, prepend=-1) > 0], len(proposed) == 1


def _unit(codes: Array) -> Array:
    values = codes.astype(np.float32)
    return np.asarray(values / np.maximum(np.sqrt(np.vecdot(values, values)), 1)[..., None])


@float_kernel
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
