"""Ranking by overall look."""

import numpy as np

from lookalike.arrays import Array
from lookalike.retrieval.index import Index
from lookalike.retrieval.segments import Encoded


def encode_look(vector: Array) -> Encoded:
    return Encoded(columns={"look": vector.astype(np.float32)})


def look_vectors(index: Index, slots: Array) -> Array:
    return index.take("look", slots)


def similarities(
    index: Index,
    vector: Array,
    *,
    allowed: Array,
    like: Array,
    unlike: Array,
    affinity: Array | None = None,
) -> Array:
    scores = np.empty(len(index), np.float32)
    for segment, span in index.spans():
        scores[span] = segment.columns["look"] @ vector
    return np.clip((scores + 1) / 2, 0, 1)
