"""Ranking by overall look: cosines of look vectors, raised where neighbours and labels agree."""

from collections.abc import Callable

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.rows import NO_ROWS, Index
from lookalike.index.segments import Encoded
from lookalike.index.shards import Ranked, Shards
from lookalike.index.vectors import as_stored, encode_vector, nearest, vectors_at, vectors_of
from lookalike.retrieval.look.diffusion import diffuse

# Diffusion runs among this many of the best. 150 and 500 measure alike on corel11 and wang.
SHORTLIST = 200
# How much of the way to a perfect score each kind of support is worth. From 0.5 on, diffusion
# gains little more on corel11 and wang, and pushes lookalikes past true views on ukbench.
DIFFUSION_LIFT = 0.3
LABEL_LIFT = 0.3
# Rocchio's weights for the mean liked and the mean unliked picture, beside the query's 1.
LIKE_WEIGHT = 1.5
UNLIKE_WEIGHT = 0.5


def encode_look(vector: Array) -> Encoded:
    return encode_vector("look", vector)


def look_vectors(index: Index, slots: Array) -> Array:
    """Unit float32 vectors, shape (len(slots), d)."""
    return vectors_at(index, "look", slots)


def similarities(
    shards: Shards,
    vector: Array,
    *,
    limit: int,
    like: Array = NO_ROWS,
    unlike: Array = NO_ROWS,
    also: Array = NO_ROWS,
    affinity: Callable[[Array], Array] | None = None,
) -> Ranked:
    """The rows of at least the `limit` most alike, and those named `also`, scored from 0 to 1.

    Without feedback the query's own copy scores 1, and an unrelated picture about 0.1. `like` and
    `unlike` are rows. `affinity` gives each row's probability of having the query's label.
    """
    vector = _with_feedback(shards, vector, like, unlike)
    found = nearest(shards, "look", vector, max(limit, SHORTLIST))
    if not len(found):
        return found
    rows = np.concatenate([found.rows, np.setdiff1d(also, found.rows)])
    vectors = vectors_of(shards, "look", rows)
    cosines = np.clip(vectors @ as_stored(vector), -1, 1)
    # Cubing moves the unrelated, at a cosine of 0, near to zero, and keeps every row's rank.
    scores = ((1 + cosines) / 2) ** 3

    shortlist = slice(min(len(found), SHORTLIST))
    support = diffuse(vectors[shortlist], cosines[shortlist])
    scores[shortlist] = _lift(scores[shortlist], DIFFUSION_LIFT * support)
    if affinity is not None:
        scores = _lift(scores, LABEL_LIFT * affinity(rows))
    return Ranked(rows, scores.astype(np.float32)).take(np.argsort(-scores, kind="stable"))


def _with_feedback(shards: Shards, vector: Array, like: Array, unlike: Array) -> Array:
    """Rocchio's method: the query, moved towards the liked and away from the unliked."""
    for rows, weight in ((like, LIKE_WEIGHT), (unlike, -UNLIKE_WEIGHT)):
        if len(rows):
            vector = vector + weight * vectors_of(shards, "look", rows).mean(axis=0)
    return vector


def _lift(scores: Array, shares: Array) -> Array:
    """Move scores part of the way to 1, so that support never overtakes a close copy."""
    return np.asarray(scores + (1 - scores) * shares)
