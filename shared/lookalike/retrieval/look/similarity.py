"""Ranking whole pictures: by their cosine with the query, and by what their neighbours say."""

from collections.abc import Callable

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.rows import NO_ROWS
from lookalike.index.shards import Ranked, Shards
from lookalike.learning.vectors import unit
from lookalike.retrieval.look.space import Space

# This many of the nearest are ranked with care, whatever the limit, so that pages agree.
SHORTLIST = 200
# The share of a picture's own cosine, beside that of its neighbourhood. From 0.3 to 0.5,
# precision on logos and buildings moves by less than 0.01.
OWN_SHARE = 0.4
# How much of the way to a perfect score the query's label is worth.
LABEL_LIFT = 0.3
# Rocchio's weights for the mean liked and the mean unliked picture, beside the query's 1.
LIKE_WEIGHT = 1.5
UNLIKE_WEIGHT = 0.5
# Kinds of ten pictures gain most from about 10 neighbours, and kinds of fifty from 30.
NEIGHBOURS = 16
# Among few pictures, sixteen would reach across kinds.
LARGEST_SHARE = 0.25
ROUNDS = 2
# Keeps a vector whose neighbours are all its copies, and so have no weight.
_OWN_WEIGHT = 1e-3


def similarities(
    shards: Shards,
    space: Space,
    vector: Array,
    *,
    limit: int,
    also: Array = NO_ROWS,
    affinity: Callable[[Array], Array] | None = None,
) -> Ranked:
    """The rows of at least the `limit` most alike, and those named `also`, scored from 0 to 1.

    `vector` is a unit vector in the space. Its own copy scores 1, and an unrelated picture about
    0.1. `affinity` gives each row's probability of having the query's label.
    """
    found = space.nearest(shards, vector, max(limit, SHORTLIST)).rows
    if not len(found):
        return Ranked()
    listed, named = found[:SHORTLIST], np.setdiff1d(also, found[:SHORTLIST])
    rest = found[SHORTLIST:][~np.isin(found[SHORTLIST:], named)]
    rows = np.concatenate([listed, named, rest])
    vectors = space.of(shards, rows)
    cosines = vectors @ vector

    agreement = _averaged_cosines(np.vstack([vector, vectors[: len(listed)]]))[0, 1:]
    cosines[: len(listed)] += (1 - OWN_SHARE) * (agreement - cosines[: len(listed)])
    scores = as_scores(cosines)
    if affinity is not None:
        scores += (1 - scores) * LABEL_LIFT * affinity(rows)
    # What only a longer list holds stays behind the shortlist, in the order in which it was found.
    tail = slice(len(rows) - len(rest), None)
    scores[tail] = np.minimum.accumulate(scores[tail])
    scores[tail] *= min(1, scores[: len(listed)].min() / scores[tail].max(initial=1e-9))
    order = np.argsort(-scores, kind="stable")
    return Ranked(rows, scores).take(order[np.asarray(vectors.any(axis=1))[order]])


def as_scores(cosines: Array) -> Array:
    """Cubing moves the unrelated, at a cosine of 0, near to zero, and keeps every row's rank."""
    return np.asarray(((1 + np.clip(cosines, -1, 1)) / 2) ** 3, np.float32)


def with_feedback(shards: Shards, space: Space, vector: Array, like: Array, unlike: Array) -> Array:
    """Rocchio's method: the query, moved towards the liked rows and away from the unliked."""
    for rows, weight in ((like, LIKE_WEIGHT), (unlike, -UNLIKE_WEIGHT)):
        if len(rows):
            vector = vector + weight * space.of(shards, rows).mean(axis=0)
    return unit(vector)


def _averaged_cosines(vectors: Array) -> Array:
    """The cosines between unit vectors, once each is moved towards those nearest to it.

    This is query expansion (Chum et al., 2007) and database-side augmentation (Arandjelović and
    Zisserman, 2012) on one shortlist. A neighbour's weight is how much nearer it is than the first
    one left out, so a few close views outweigh all the other neighbours.
    """
    left_out = -1 - min(NEIGHBOURS, int(LARGEST_SHARE * len(vectors)))
    cosines = vectors @ vectors.T
    for _ in range(ROUNDS):
        floors = np.partition(cosines, left_out, axis=1)[:, [left_out]].clip(0)
        weights = (cosines - floors).clip(0) + _OWN_WEIGHT * np.eye(len(vectors), dtype=np.float32)
        products = weights @ cosines @ weights.T
        lengths = np.sqrt(np.maximum(products.diagonal(), 1e-12))
        cosines = products / lengths / lengths[:, None]
    return np.asarray(cosines)
