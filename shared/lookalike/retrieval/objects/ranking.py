"""Retrieval by one object or by all, within the likeliest groups (Anh et al., section 2)."""

from dataclasses import dataclass

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.rows import Hit, Index
from lookalike.learning.vectors import arc_distances, unit
from lookalike.retrieval.look.similarity import look_cosines
from lookalike.retrieval.objects.grouping import (
    Grouping,
    group_probabilities,
    learn_grouping,
    place,
)
from lookalike.retrieval.objects.table import (
    ObjectTable,
    batches,
    encode_objects,
    object_table,
    stored_outline,
)
from lookalike.vision.objects import Objects

__all__ = [
    "Grouping",
    "ObjectRanking",
    "encode_objects",
    "group_probabilities",
    "learn_grouping",
    "place",
    "rank_objects",
    "stored_outline",
]

# In a search with all objects, the whole pictures' arc distance has this share. It adds 0.01 to
# 0.02 of precision with discovered groups on corel11 and wang.
LOOK_SHARE = 0.5
# Object vectors hold no negative numbers, so no two are further apart than this.
RIGHT_ANGLE = np.pi / 2


@dataclass(frozen=True)
class ObjectRanking:
    """`group` is the one predicted for the query, and `confidence` its probability."""

    hits: list[Hit]
    group: str | None = None
    confidence: float | None = None


def rank_objects(
    index: Index,
    grouping: Grouping | None,
    placed: Array | None,
    objects: Objects,
    look: Array,
    chosen: int | None,
    *,
    allowed: Array,
    limit: int,
) -> ObjectRanking:
    """Search with the `chosen` object, or with all of them if that is None.

    The predicted group's pictures come first, by arc distance, then those of the next likeliest
    groups until the list is full. Before any grouping is learned, all pictures are one group.
    """
    query = ObjectTable.of(objects)
    if chosen is not None:
        query = ObjectTable(query.vectors[[chosen]], np.ones(1), np.ones(1, int))
    if grouping is None or placed is None:
        return ObjectRanking(_rank(index, query, None, np.zeros(len(index), int), allowed, limit))

    if chosen is None:
        probabilities = group_probabilities(grouping, objects, look)
    else:
        probabilities = grouping.judge_object(query.vectors[0], look)
    likeliest = np.argsort(-probabilities, kind="stable")
    whole = look if chosen is None and grouping.context is not None else None
    hits = _rank(index, query, whole, np.argsort(likeliest)[placed], allowed, limit)
    best = likeliest[0]
    return ObjectRanking(hits, str(grouping.names[best]), float(probabilities[best]))


def _rank(
    index: Index, query: ObjectTable, look: Array | None, turns: Array, allowed: Array, limit: int
) -> list[Hit]:
    """Rank by `turns`, each slot's group's place in line, and within a group by distance."""
    if not allowed.any():
        return []
    last_turn = np.searchsorted(np.cumsum(np.bincount(turns[allowed])), limit)
    slots = np.flatnonzero(allowed & (turns <= last_turn))
    measure = _closest_pair if look is None else _mean_closest
    distances = np.concatenate([measure(query, object_table(index, run)) for run in batches(slots)])
    if look is not None:
        distances += LOOK_SHARE * (arc_distances(look_cosines(index, look)[slots]) - distances)
    order = np.lexsort((distances, turns[slots]))[:limit]
    # A later group may hold a closer object, but scores must not rise down the list.
    scores = np.minimum.accumulate(np.clip(1 - distances[order] / RIGHT_ANGLE, 0, 1))
    return [
        Hit(int(slot), float(score), object=_best_object(query, index, slot))
        for slot, score in zip(slots[order], scores, strict=True)
    ]


def _closest_pair(query: ObjectTable, stored: ObjectTable) -> Array:
    """The paper's measure: each picture's smallest arc distance from any query object."""
    return arc_distances(stored.max(stored.vectors @ query.vectors.T).max(axis=1))


def _mean_closest(query: ObjectTable, stored: ObjectTable) -> Array:
    """Each query object's distance to its closest, averaged: two equal skies do not suffice."""
    closest = arc_distances(stored.max(stored.vectors @ query.vectors.T))
    return np.asarray(closest @ query.say / query.say.sum())


def _best_object(query: ObjectTable, index: Index, slot: int) -> int:
    """The stored object that is most like a prominent one of the query."""
    vectors = unit(index.list_at("objects", slot))
    return int((vectors @ query.vectors.T * query.say).max(axis=1).argmax())
