"""Ranking by overall look: cosines of look vectors, raised where neighbours and labels agree."""

import numpy as np
from numba import njit

from lookalike.compute.arrays import Array
from lookalike.compute.intrinsics import prefetch
from lookalike.index.rows import Index, best_slots
from lookalike.index.segments import Encoded
from lookalike.learning.vectors import unit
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
    """A look vector at one byte a number, which is what bounds the time to scan a collection."""
    code = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
    length = np.linalg.norm(code.astype(np.float32))
    return Encoded(columns={"look": code, "look_length": np.asarray(length)})


def look_vectors(index: Index, slots: Array) -> Array:
    """Unit float32 vectors, shape (len(slots), d)."""
    return unit(index.take("look", slots))


def look_cosines(index: Index, vector: Array) -> Array:
    """The cosine of every slot's look vector with this one."""
    # Rounded as the stored ones were, so that nothing is closer to a picture than its own copy.
    rounded = unit(encode_look(vector).columns["look"])
    dots = np.empty(len(index), np.float32)
    index.scan(lambda segment, span: _multiply(segment.columns["look"], rounded, dots[span]))
    return np.asarray(np.clip(dots / index.column("look_length"), -1, 1))


def similarities(
    index: Index,
    vector: Array,
    *,
    allowed: Array,
    like: Array,
    unlike: Array,
    affinity: Array | None = None,
) -> Array:
    """How much each slot looks like the query, as float32 from 0 to 1.

    Without feedback the query's own copy scores 1, and an unrelated picture about 0.1. `like` and
    `unlike` are slots; the unliked score 0. `affinity` is each slot's probability of having the
    query's label.
    """
    if not allowed.any():
        return np.zeros(len(index), np.float32)
    cosines = look_cosines(index, _with_feedback(index, vector, like, unlike))
    cosines[unlike] = -1
    # Cubing moves the unrelated, at a cosine of 0, near to zero, and keeps every slot's rank.
    halves = (1 + cosines) / 2
    scores = halves * halves * halves

    shortlist = best_slots(cosines, allowed, SHORTLIST)
    support = diffuse(look_vectors(index, shortlist), cosines[shortlist])
    scores[shortlist] = _lift(scores[shortlist], DIFFUSION_LIFT * support)
    if affinity is not None:
        scores = _lift(scores, LABEL_LIFT * affinity)
    scores[unlike] = 0
    return np.asarray(scores, np.float32)


def _with_feedback(index: Index, vector: Array, like: Array, unlike: Array) -> Array:
    """Rocchio's method: the query, moved towards the liked and away from the unliked."""
    for slots, weight in ((like, LIKE_WEIGHT), (unlike, -UNLIKE_WEIGHT)):
        if len(slots):
            vector = vector + weight * look_vectors(index, slots).mean(axis=0)
    return vector


def _lift(scores: Array, shares: Array) -> Array:
    """Move scores part of the way to 1, so that support never overtakes a close copy."""
    return np.asarray(scores + (1 - scores) * shares)


@njit(cache=True, nogil=True, fastmath=True)  # type: ignore[untyped-decorator]
def _multiply(codes: Array, vector: Array, dots: Array) -> None:
    """`dots[:] = codes @ vector`, without the float copy of the codes that NumPy would make."""
    for row in range(len(codes)):
        # The processor's own prefetching stops at the end of every page.
        for ahead in range((row + 4) * len(vector), (row + 5) * len(vector), 64):
            prefetch(codes, ahead)
        total = np.float32(0)
        for column in range(len(vector)):
            total += np.float32(codes[row, column]) * vector[column]
        dots[row] = total
