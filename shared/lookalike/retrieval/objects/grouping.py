"""Groups of pictures, and the networks that place pictures and objects in them (Anh et al.)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from lookalike.api.names import GroupKind, Preset
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index, entry_of
from lookalike.index.shards import Shard, Shards, lookup
from lookalike.learning.network import Classifier, train_network
from lookalike.learning.vectors import unit
from lookalike.retrieval.look.similarity import look_vectors
from lookalike.retrieval.objects.table import ObjectTable, batches, object_table
from lookalike.vision.objects import Objects

LEARNED_FROM = ("look", "objects", "object_weights")
HELD_OUT_SHARE = 0.2
# No single opinion may rule a group out: this much is added to each probability.
OBJECT_DOUBT = 0.01
PICTURE_DOUBT = 0.01
# Beside one chosen object, the picture can shift the odds by six to one at most.
CONTEXT_DOUBT = 0.2


@dataclass(frozen=True, eq=False)
class Grouping:
    """One kind of group: labels, or discovered ones."""

    names: Array
    """Each group's name. Everywhere else, a group is a position in this array."""
    entries: Array
    groups: Array
    """The pictures that it was taught, by ascending entry number, and the group of each."""
    network: Classifier
    """From an object's vector to its picture's group."""
    context: Classifier | None = None
    """From a picture's look vector to its group. The paper preset has none."""
    accuracy: float | None = None
    """The share of held-out pictures that were placed rightly, if any could be held out."""

    def judge_pictures(self, objects: ObjectTable, looks: Array) -> Array:
        """Each picture's probability for each group, shape (len(looks), len(names))."""
        opinions = self.network.probabilities(objects.vectors)
        if self.context is None:
            return _normalised(_votes(opinions, objects))
        # The geometric mean of the objects' opinions, in which the background has little say.
        say = objects.say[:, None]
        agreed = np.exp(objects.sum(say * np.log(opinions + OBJECT_DOUBT)) / objects.sum(say))
        return _normalised(agreed * (self.context.probabilities(looks) + PICTURE_DOUBT))

    def judge_object(self, vector: Array, look: Array) -> Array:
        """One object's probability for each group."""
        opinion = self.network.probabilities(unit(vector)[None])
        if self.context is not None:
            opinion *= self.context.probabilities(look[None]) + CONTEXT_DOUBT
        return np.asarray(_normalised(opinion)[0])


def learn_grouping(
    index: Index, slots: Array, names: Sequence[str], preset: Preset, rng: np.random.Generator
) -> Grouping:
    """Learn to place pictures from one or more slots, each with the name of its group."""
    distinct, groups = np.unique(np.asarray(names, str)[np.argsort(slots)], return_inverse=True)
    slots = np.sort(slots)

    def teach(taught: Array) -> Grouping:
        return _teach(index, slots[taught], groups[taught], distinct, preset, rng)

    grouping = teach(np.ones(len(slots), bool))
    held_out = _hold_out(groups, rng)
    if len(distinct) < 2 or not held_out.any():
        return grouping
    predicted = _predict(index, teach(~held_out), slots[held_out])
    return replace(grouping, accuracy=float(np.mean(predicted == groups[held_out])))


def place(index: Index, grouping: Grouping, slots: Array, known: Array | None) -> Array:
    """Each slot's group: the one that is `known`, or where that is -1, the networks' choice.

    With `known` as None, the groups that were taught are the known ones.
    """
    if known is None:
        entries = entry_of(index.rows(slots))
        at = np.searchsorted(grouping.entries, entries).clip(max=len(grouping.entries) - 1)
        known = np.where(grouping.entries[at] == entries, grouping.groups[at], -1)
    placed, unknown = known.astype(np.int32), np.flatnonzero(known < 0)
    for segment, here, at in index.split(slots[unknown]):
        memo = segment.memo.setdefault("predicted groups", WeakKeyDictionary())
        predicted = memo.setdefault(grouping, np.full(len(segment), -1, np.int32))
        if len(new := np.unique(at[predicted[at] < 0])):
            predicted[new] = _predict(Index.of(segment), grouping, new)
        placed[unknown[here]] = predicted[at]
    return placed


def groups_of(shards: Shards, kind: GroupKind, rows: Array) -> Array:
    return np.asarray(np.max(shards.ask(_groups_here, kind, rows), axis=0))


@lookup
def _groups_here(shard: Shard, kind: GroupKind, rows: Array) -> Array:
    """-1 for the rows of other shards."""
    groups, slots = np.full(len(rows), -1), shard.index.slots(rows)
    groups[slots >= 0] = shard.place(kind, slots[slots >= 0])
    return groups


def group_probabilities(grouping: Grouping, objects: Objects, look: Array) -> Array:
    """A whole picture's probability for each group."""
    return np.asarray(grouping.judge_pictures(ObjectTable.of(objects), look[None])[0])


def _teach(
    index: Index,
    slots: Array,
    groups: Array,
    names: Array,
    preset: Preset,
    rng: np.random.Generator,
) -> Grouping:
    objects = object_table(index, slots)
    # Rare groups are shown more often than their size, but not as often as common ones.
    emphasis = 1 / np.sqrt(np.bincount(groups)[groups])
    weights, context = np.ones(len(objects.vectors)), None
    if preset != "paper":
        weights = objects.say * emphasis[objects.pictures]
        context = train_network(look_vectors(index, slots), groups, emphasis, len(names), rng)
    network = train_network(objects.vectors, groups[objects.pictures], weights, len(names), rng)
    entries = entry_of(index.rows(slots))
    order = np.argsort(entries)
    return Grouping(names, entries[order], groups[order], network, context)


def _hold_out(groups: Array, rng: np.random.Generator) -> Array:
    """A mask of whole pictures, since one picture's objects resemble each other.

    Every group keeps a picture to learn from.
    """
    shuffled = rng.permutation(len(groups))
    _, kept = np.unique(groups[shuffled], return_index=True)
    held_out = np.zeros(len(groups), bool)
    held_out[np.delete(shuffled, kept)[: int(np.ceil(HELD_OUT_SHARE * len(groups)))]] = True
    return held_out


def _predict(index: Index, grouping: Grouping, slots: Array) -> Array:
    choices = [
        grouping.judge_pictures(object_table(index, run), look_vectors(index, run)).argmax(axis=1)
        for run in batches(slots)
    ]
    return np.concatenate(choices)


def _votes(opinions: Array, objects: ObjectTable) -> Array:
    """One vote an object, as in the paper. The opinions add less than one, and so settle ties."""
    ballots = opinions.argmax(axis=1)[:, None] == np.arange(opinions.shape[1])
    return objects.sum(ballots + opinions / 100)


def _normalised(odds: Array) -> Array:
    return np.asarray(odds / odds.sum(axis=1, keepdims=True), np.float32)
