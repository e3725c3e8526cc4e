"""Retrieval by one object or by all of them (Anh et al., section 2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.arrays import Array
from lookalike.names import Preset
from lookalike.retrieval.index import Hit, Index, best_slots
from lookalike.retrieval.segments import Encoded
from lookalike.retrieval.similarity import look_vectors
from lookalike.vision.objects import Objects


@dataclass(frozen=True)
class Grouping:
    names: Array
    centres: Array
    accuracy: float | None = None


@dataclass(frozen=True)
class ObjectRanking:
    hits: list[Hit]
    group: str | None
    confidence: float | None


def encode_objects(objects: Objects) -> Encoded:
    outlines = np.column_stack([objects.owners, objects.corners]).astype(np.float32)
    return Encoded(lists={"objects": objects.vectors.astype(np.float16), "outlines": outlines})


def learn_grouping(
    index: Index, slots: Array, names: Sequence[str], preset: Preset, rng: np.random.Generator
) -> Grouping:
    distinct, groups = np.unique(names, return_inverse=True)
    looks = look_vectors(index, slots)
    return Grouping(distinct, np.array([looks[groups == g].mean(0) for g in range(len(distinct))]))


def place(index: Index, grouping: Grouping, known: Array | None) -> Array:
    placed = (look_vectors(index, np.arange(len(index))) @ grouping.centres.T).argmax(axis=1)
    return placed if known is None else np.where(known >= 0, known, placed)


def group_probabilities(grouping: Grouping, objects: Objects, look: Array) -> Array:
    odds = np.exp(10 * grouping.centres @ look)
    return np.asarray(odds / odds.sum(), np.float32)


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
    scores = np.clip(look_vectors(index, np.arange(len(index))) @ look, 0, 1)
    hits = [Hit(int(s), float(scores[s]), object=0) for s in best_slots(scores, allowed, limit)]
    if grouping is None:
        return ObjectRanking(hits, None, None)
    chances = group_probabilities(grouping, objects, look)
    return ObjectRanking(hits, str(grouping.names[chances.argmax()]), float(chances.max()))


def stored_outline(index: Index, slot: int, number: int) -> Array:
    outlines = index.list_at("outlines", slot)
    return outlines[outlines[:, 0] == number, 1:]
