"""Retrieval by one object or by all, within the likeliest groups (Anh et al., section 2)."""

from dataclasses import dataclass

import numpy as np

from lookalike.api.names import GroupKind
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index
from lookalike.index.shards import Ranked, Shard, Shards, best_of, lookup
from lookalike.index.vectors import as_stored, nearest_here
from lookalike.learning.vectors import arc_distances, unit
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.look.similarity import look_vectors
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
]

# In a search with all objects, the whole pictures' arc distance has this share. It adds 0.01 to
# 0.02 of precision with discovered groups on corel11 and wang.
LOOK_SHARE = 0.5
# Object vectors hold no negative numbers, so no two are further apart than this.
RIGHT_ANGLE = np.pi / 2
# A shard with more rows than this compares only the objects of those that look most like the query.
COMPARED_IN_FULL, SHORTLIST = 4096, 1024
# More than any arc distance.
_TURN = 4


@dataclass(frozen=True)
class ObjectRanking:
    """`group` is the one predicted for the query, and `confidence` its probability."""

    hits: list[Hit]
    group: str | None = None
    confidence: float | None = None


def rank_objects(
    shards: Shards,
    grouping: Grouping | None,
    kind: GroupKind,
    objects: Objects,
    look: Array,
    chosen: int | None,
    *,
    limit: int,
) -> ObjectRanking:
    """Search with the `chosen` object, or with all of them if that is None.

    The predicted group's pictures come first, by arc distance, then those of the next likeliest
    groups until the list is full. Before any grouping is learned, all pictures are one group.
    """
    query = ObjectTable.of(objects)
    if chosen is not None:
        query = ObjectTable(query.vectors[[chosen]], np.ones(1), np.ones(1, int))
    if grouping is None:
        probabilities = np.ones(1)
    elif chosen is None:
        probabilities = group_probabilities(grouping, objects, look)
    else:
        probabilities = grouping.judge_object(query.vectors[0], look)
    likeliest = np.argsort(-probabilities, kind="stable")
    whole = chosen is None and grouping is not None and grouping.context is not None
    parts = shards.ask(_rank, query, as_stored(look), whole, kind, np.argsort(likeliest), limit)
    hits = _hits(shards, query, best_of(shards, parts, limit))
    if grouping is None:
        return ObjectRanking(hits)
    return ObjectRanking(hits, str(grouping.names[likeliest[0]]), float(probabilities.max()))


@lookup
def _rank(
    shard: Shard,
    query: ObjectTable,
    look: Array,
    whole: bool,
    kind: GroupKind,
    line: Array,
    limit: int,
) -> Ranked:
    """By each group's place in `line`, and within it by distance: a score is minus their sum."""
    index = shard.index
    if np.count_nonzero(shard.allowed) <= COMPARED_IN_FULL:
        slots = np.flatnonzero(shard.allowed)
    else:
        slots = np.sort(index.slots(nearest_here(shard, "look", look, SHORTLIST).rows))
    if not len(slots):
        return Ranked()
    turns = line[shard.place(kind, slots)] if len(line) > 1 else np.zeros(len(slots), int)
    last = turns.min()
    while len(np.unique(shard.owners(index.rows(slots[turns <= last])))) < limit:
        if last == turns.max():
            break
        last = turns[turns > last].min()
    slots, turns = slots[turns <= last], turns[turns <= last]
    measure = _mean_closest if whole else _closest_pair
    distances = np.concatenate([measure(query, object_table(index, run)) for run in batches(slots)])
    if whole:
        distances += LOOK_SHARE * (arc_distances(look_vectors(index, slots) @ look) - distances)
    return shard.best(slots, -(_TURN * turns + distances), limit)


def _hits(shards: Shards, query: ObjectTable, ranked: Ranked) -> list[Hit]:
    index, slots = shards.fetch(ranked.rows, ["objects", "outlines"])
    # A later group may hold a closer object, but scores must not rise down the list.
    scores = np.minimum.accumulate(np.clip(1 - (-ranked.scores % _TURN) / RIGHT_ANGLE, 0, 1))
    numbers = [_best_object(query, index, slot) for slot in slots]
    return [
        Hit(int(row), float(score), object=number, outline=stored_outline(index, slot, number))
        for row, slot, score, number in zip(ranked.rows, slots, scores, numbers, strict=True)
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
