"""Groups of pictures, and the networks that place pictures and objects in them (Anh et al.)."""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from lookalike.api.names import GroupKind, Preset
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index, entry_of
from lookalike.index.shards import Shard, Shards, lookup
from lookalike.learning.network import Classifier, train_network
from lookalike.learning.vectors import unit
from lookalike.retrieval.look.space import LOOK, Space
from lookalike.retrieval.objects.table import ObjectTable, batches, object_table
from lookalike.vision.objects import Objects

OBJECT_LISTS = ("objects", "object_weights")
UNLABELLED = ""
"""Among labels, the group of the pictures that none of them fits."""
HELD_OUT_SHARE = 0.2
# No single network output may rule a group out: this much is added to each probability.
OBJECT_FLOOR = 0.01
PICTURE_FLOOR = 0.01
# Beside one chosen object, the picture can shift the odds by six to one at most.
CONTEXT_FLOOR = 0.2
# A query fits no label when its nearest example has only this share of the usual cosine.
NO_FIT_SHARE = 0.6
# Groups with less skill, on at least this many held-out pictures, do not show in the pixels.
LEAST_SKILL, FEWEST_TRIALS = 0.25, 20


@dataclass(frozen=True, eq=False)
class Examples:
    """Some labelled pictures' vectors, at a byte a number."""

    codes: Array
    usual: float
    """The cosine that most pictures of the collection reach with their nearest neighbour."""

    @cached_property
    def _vectors(self) -> Array:
        return unit(self.codes)

    def fit(self, whole: Array) -> float:
        """From 0, for a picture that is unlike them all, to 1."""
        share = float((self._vectors @ whole).max()) / self.usual if self.usual > 0 else 1
        return float(np.clip((share - NO_FIT_SHARE) / (1 - NO_FIT_SHARE), 0, 1))


@dataclass(frozen=True, eq=False)
class Grouping:
    """One kind of group: labels, or discovered ones."""

    names: Array
    """Each group's name. Everywhere else, a group is a position in this array."""
    entries: Array
    groups: Array
    """The pictures that it was trained on, by ascending entry number, and the group of each."""
    network: Classifier
    """From an object's vector to its picture's group."""
    context: Classifier | None = None
    """From a whole picture's vector to its group. The paper preset has none."""
    accuracy: float | None = None
    """The share of held-out pictures that were placed rightly, if any could be held out."""
    skill: float = 0
    """How much better than guessing that was, from 0 to 1 (Cohen's kappa)."""
    visible: bool = True
    """False for labels that have proved not to show in a picture, such as "sold"."""
    space: Space = LOOK
    """What the whole pictures' vectors are."""
    examples: Examples | None = None

    def judge_pictures(self, objects: ObjectTable, wholes: Array) -> Array:
        """Each picture's probability for each group, shape (len(wholes), len(names))."""
        by_object = self.network.probabilities(objects.vectors)
        if self.context is None:
            return _normalised(_votes(by_object, objects))
        # The geometric mean of the objects' probabilities, in which the background counts little.
        weights, logs = objects.influence[:, None], np.log(by_object + OBJECT_FLOOR)
        agreed = np.exp(objects.sum(weights * logs) / objects.sum(weights))
        return _normalised(agreed * self._context_odds(wholes, PICTURE_FLOOR))

    def judge(self, objects: Objects, whole: Array, chosen: int | None = None) -> "Judgement":
        """A query's groups, by all its objects or by the `chosen` one."""
        table = ObjectTable.of(objects)
        if chosen is None:
            probabilities = self.judge_pictures(table, whole[None])[0]
        else:
            odds = self.network.probabilities(table.vectors[[chosen]])
            probabilities = _normalised(odds * self._context_odds(whole[None], CONTEXT_FLOOR))[0]
        fit = self.visible * (self.examples.fit(whole) if self.examples else 1)
        name = str(self.names[probabilities.argmax()])
        return Judgement(probabilities, name, fit * float(probabilities.max()))

    def _context_odds(self, wholes: Array, floor: float) -> Array | float:
        """A picture that lacks its vector is judged by its objects alone."""
        if self.context is None:
            return 1
        known = wholes.any(axis=1, keepdims=True)
        return np.asarray(known * self.context.probabilities(wholes) + floor)


@dataclass(frozen=True)
class Judgement:
    probabilities: Array
    """By group."""
    name: str
    confidence: float
    """That the picture belongs to the likeliest group, which has that `name`."""

    @property
    def fits_a_label(self) -> bool:
        return self.name != UNLABELLED and self.confidence > 0.5


def grouping_space(space: Space, preset: Preset) -> Space:
    """The papers know no pretrained model."""
    return LOOK if preset == "paper" else space


def learn_grouping(
    index: Index, slots: Array, names: Array, space: Space, preset: Preset, rng: np.random.Generator
) -> Grouping:
    """Learn to place pictures from one or more slots, each with the name of its group."""
    distinct, groups = np.unique(names[np.argsort(slots)], return_inverse=True)
    slots = np.sort(slots)

    def train(chosen: Array) -> Grouping:
        return _train(index, slots[chosen], groups[chosen], distinct, space, preset, rng)

    grouping = train(np.ones(len(slots), bool))
    held_out = _hold_out(groups, rng)
    if len(distinct) < 2 or not held_out.any():
        return grouping
    predicted, truth = _predict(index, train(~held_out), slots[held_out]), groups[held_out]
    right, named = predicted == truth, distinct[truth] != UNLABELLED
    if not named.any():
        return grouping
    shares = [np.bincount(each, minlength=len(distinct)) / len(each) for each in (predicted, truth)]
    chance = float(shares[0] @ shares[1])
    skill = max(float(right.mean()) - chance, 0) / max(1 - chance, 1e-6)
    visible = preset == "paper" or skill >= LEAST_SKILL or int(named.sum()) < FEWEST_TRIALS
    return replace(grouping, accuracy=float(right[named].mean()), skill=skill, visible=visible)


def place(index: Index, grouping: Grouping, slots: Array, known: Array | None) -> Array:
    """Each slot's group: the one that is `known`, or where that is -1, the networks' choice.

    With `known` as None, the groups that it was trained on are the known ones.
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
            predicted[new] = _predict(Index.of(segment, backfilled=index.backfilled), grouping, new)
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


def _train(
    index: Index,
    slots: Array,
    groups: Array,
    names: Array,
    space: Space,
    preset: Preset,
    rng: np.random.Generator,
) -> Grouping:
    objects = object_table(index, slots)
    # Rare groups are shown more often than their size, but not as often as common ones.
    emphasis = 1 / np.sqrt(np.bincount(groups)[groups])
    weights, context = np.ones(len(objects.vectors)), None
    if preset != "paper":
        weights = objects.influence * emphasis[objects.pictures]
        context = train_network(space.at(index, slots), groups, emphasis, len(names), rng)
    network = train_network(objects.vectors, groups[objects.pictures], weights, len(names), rng)
    entries = entry_of(index.rows(slots))
    order = np.argsort(entries)
    return Grouping(names, entries[order], groups[order], network, context, space=space)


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
    choices = []
    for run in batches(slots):
        objects, wholes = object_table(index, run), grouping.space.at(index, run)
        choices.append(grouping.judge_pictures(objects, wholes).argmax(axis=1))
    return np.concatenate(choices)


def _votes(by_object: Array, objects: ObjectTable) -> Array:
    """One vote an object, as in the paper. Probabilities add less than a vote, to settle ties."""
    votes = by_object.argmax(axis=1)[:, None] == np.arange(by_object.shape[1])
    return objects.sum(votes + by_object / 100)


def _normalised(odds: Array) -> Array:
    return np.asarray(odds / odds.sum(axis=1, keepdims=True), np.float32)
