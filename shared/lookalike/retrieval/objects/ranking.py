"""Retrieval by one object or by all, within the likeliest groups (Anh et al., section 2)."""

import numpy as np

from lookalike.api.names import GroupKind
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index
from lookalike.index.shards import Ranked, Shard, Shards, best_of, lookup
from lookalike.index.vectors import nearest_here, shortlist
from lookalike.learning.vectors import arc_distances, unit
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.look.space import Space
from lookalike.retrieval.objects.grouping import Judgement
from lookalike.retrieval.objects.table import ObjectTable, batches, object_table, stored_outline
from lookalike.vision.objects import Objects

# In a search with all objects, the whole pictures' arc distance has this share. It adds 0.01 to
# 0.02 of precision with discovered groups on corel11 and wang.
WHOLE_SHARE = 0.5
# Object vectors hold no negative numbers, so no two are further apart than this.
RIGHT_ANGLE = np.pi / 2
# A shard with more rows than this compares only a shortlist: those that are most like the query as
# a whole if that counts, and otherwise those with the nearest objects.
COMPARED_IN_FULL, SHORTLIST = 4096, 1024
# What each step down the order of groups costs in a score. It is more than any arc distance.
_GROUP_STEP = 4


def rank_objects(
    shards: Shards,
    objects: Objects,
    chosen: int | None,
    space: Space,
    whole: Array,
    *,
    kind: GroupKind,
    judgement: Judgement | None,
    with_whole: bool,
    limit: int,
) -> list[Hit]:
    """Search with the `chosen` object, or with all of them if that is None.

    The likeliest group's pictures come first, by arc distance, then those of the next likeliest
    until the list is full. With no `judgement`, all pictures are one group. `whole` is the query's
    vector in `space`, and counts in the distance if `with_whole`. The query's own picture counts
    as one of the likeliest group, if its label had no say.
    """
    query = ObjectTable.of(objects)
    if chosen is not None:
        query = ObjectTable(query.vectors[[chosen]], np.ones(1), np.ones(1, int))
    likeliest = np.argsort(-judgement.probabilities, kind="stable") if judgement else np.zeros(1)
    ranks, same = np.argsort(likeliest), judgement.same_cosine if judgement else None
    parts = shards.ask(_rank, query, space, whole, with_whole, kind, ranks, same, limit)
    return _hits(shards, query, best_of(shards, parts, limit))


@lookup
def _rank(
    shard: Shard,
    query: ObjectTable,
    space: Space,
    whole: Array,
    with_whole: bool,
    kind: GroupKind,
    group_ranks: Array,
    same_cosine: float | None,
    limit: int,
) -> Ranked:
    """By the rank of each row's group, and within it by distance: a score is minus their sum."""
    index = shard.index
    if np.count_nonzero(shard.allowed) <= COMPARED_IN_FULL:
        slots = np.flatnonzero(shard.allowed)
    elif with_whole:
        near = nearest_here(shard, space.column, space.probe(whole), SHORTLIST)
        slots = np.setdiff1d(index.slots(near.rows), [-1])
    else:
        slots = shortlist(shard, "objects", query.vectors, 2 * SHORTLIST)[0]
    if not len(slots):
        return Ranked()
    groups = shard.place(kind, slots) if len(group_ranks) > 1 else np.zeros(len(slots), int)
    ranks = group_ranks[groups]
    if same_cosine is not None:
        ranks[space.at(index, slots) @ whole > same_cosine] = 0
    last = ranks.min()
    while len(np.unique(shard.owners(index.rows(slots[ranks <= last])))) < limit:
        if last == ranks.max():
            break
        last = ranks[ranks > last].min()
    slots, ranks = slots[ranks <= last], ranks[ranks <= last]
    measure = _mean_closest if with_whole else _closest_pair
    distances = np.concatenate([measure(query, object_table(index, run)) for run in batches(slots)])
    if with_whole:
        distances += WHOLE_SHARE * (arc_distances(space.at(index, slots) @ whole) - distances)
    return shard.best(slots, -(_GROUP_STEP * ranks + distances), limit)


def _hits(shards: Shards, query: ObjectTable, ranked: Ranked) -> list[Hit]:
    needed = ["objects", "outlines", "outline_ends", "outline_step"]
    index, slots = shards.fetch(ranked.rows, needed)
    # A later group may hold a closer object, but scores must not rise down the list.
    scores = np.minimum.accumulate(np.clip(1 - (-ranked.scores % _GROUP_STEP) / RIGHT_ANGLE, 0, 1))
    hits = []
    for row, slot, score in zip(ranked.rows.tolist(), slots, scores.tolist(), strict=True):
        number = _best_object(query, index, slot)
        outline = stored_outline(index, slot, number)
        hits.append(Hit(row, score, object=number, outline=outline, reasons=("objects",)))
    return hits


def _closest_pair(query: ObjectTable, stored: ObjectTable) -> Array:
    """The paper's measure: each picture's smallest arc distance from any query object."""
    return arc_distances(stored.max(stored.vectors @ query.vectors.T).max(axis=1))


def _mean_closest(query: ObjectTable, stored: ObjectTable) -> Array:
    """Each query object's distance to its closest, averaged: two equal skies do not suffice."""
    closest = arc_distances(stored.max(stored.vectors @ query.vectors.T))
    return np.asarray(closest @ query.influence / query.influence.sum())


def _best_object(query: ObjectTable, index: Index, slot: int) -> int:
    """The stored object that is most like a prominent one of the query."""
    vectors = unit(index.list_at("objects", slot))
    return int((vectors @ query.vectors.T * query.influence).max(axis=1).argmax())
