"""Groups of pictures, and the networks that place pictures and objects in them (Anh et al.)."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from lookalike.api.names import GroupKind, Preset
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index, entry_of
from lookalike.index.shards import Shard, Shards, lookup
from lookalike.learning.network import Classifier, train_network
from lookalike.retrieval.labels.classifier import LabelClassifier
from lookalike.retrieval.look.space import LOOK, Space
from lookalike.retrieval.objects.table import ObjectTable, batches, object_table
from lookalike.vision.objects import Objects

OBJECT_LISTS = ("objects", "object_weights")
UNLABELLED = ""
"""Among labels, the group of the pictures that none of them fits. It sorts first."""
HELD_OUT_SHARE = 0.2
# No single network output may rule a group out: this much is added to each probability.
OBJECT_FLOOR = 0.01
PICTURE_FLOOR = 0.01
# Beside one chosen object, the picture can shift the odds by six to one at most.
CONTEXT_FLOOR = 0.2
# From few pictures the network is sure of itself and often wrong. With this many for each label,
# it gets half of its say.
FEW_PICTURES = 12
# Groups with less skill, on at least this many held-out pictures, do not show in the pixels.
LEAST_SKILL, FEWEST_TRIALS = 0.25, 20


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
    """From a whole picture's vector to its discovered group. The paper preset has none."""
    accuracy: float | None = None
    """The share of held-out pictures that were placed rightly, if any could be held out."""
    skill: float = 0
    """How much better than guessing that was, from 0 to 1 (Cohen's kappa)."""
    visible: bool = True
    """False for labels that have proved not to show in a picture, such as "sold"."""
    space: Space = LOOK
    """What the whole pictures' vectors are."""
    classifier: LabelClassifier | None = None
    """For labels, in place of `context`."""
    by_objects_alone: bool = False
    """Under the paper preset the classifier serves only those who ask for a label."""

    @property
    def sees_wholes(self) -> bool:
        return bool(self.context or self.classifier) and not self.by_objects_alone

    def judge_pictures(
        self, objects: ObjectTable, wholes: Array, own: Array | None = None
    ) -> Array:
        """Each picture's probability for each group, shape (len(wholes), len(names)).

        What a row lacks of 1 is the chance that it is of none. See `Ridge.scores` for `own`.
        """
        by_object = self.network.probabilities(objects.vectors)
        if not self.sees_wholes:
            return _normalised(_votes(by_object, objects))
        # The geometric mean of the objects' probabilities, in which the background counts little.
        weights, logs = objects.influence[:, None], np.log(by_object + OBJECT_FLOOR)
        agreed = np.exp(objects.sum(weights * logs) / objects.sum(weights))
        by_whole = self._by_whole(wholes, own)
        together = _normalised(agreed * (by_whole + PICTURE_FLOOR))
        # A picture that lacks its vector is judged by its objects alone.
        is_classified = bool(self.classifier) & by_whole.any(axis=1, keepdims=True)
        return np.where(is_classified, by_whole, together)

    def judge(self, objects: Objects, whole: Array, chosen: int | None = None) -> "Judgement":
        """A query's groups, by all its objects or by the `chosen` one."""
        table = ObjectTable.of(objects)
        odds = self.judge_pictures(table, whole[None], np.array([-1]))
        fit = self.visible * min(float(odds.sum()), 1)
        if chosen is not None:
            context: Array | float = 1
            if self.sees_wholes and whole.any():
                context = _normalised(odds if self.classifier else self._by_whole(whole[None]))
            by_object = self.network.probabilities(table.vectors[[chosen]])
            if self.sees_wholes and self.classifier:
                by_object **= len(self.groups) / (len(self.groups) + FEW_PICTURES * len(self.names))
            odds = by_object * (context + CONTEXT_FLOOR)
        probabilities = _normalised(odds)[0]
        name = str(self.names[probabilities.argmax()])
        same = self.classifier.ridge.same_cosine if self.classifier and self.sees_wholes else None
        return Judgement(probabilities, name, fit * float(probabilities.max()), same)

    def _by_whole(self, wholes: Array, own: Array | None = None) -> Array:
        if self.classifier:
            found = self.classifier.probabilities(self.space.uncentred(wholes), own)
            return np.pad(found, ((0, 0), (len(self.names) - found.shape[1], 0)))
        assert self.context
        return np.asarray(wholes.any(axis=1, keepdims=True) * self.context.probabilities(wholes))


@dataclass(frozen=True)
class Judgement:
    probabilities: Array
    """By group."""
    name: str
    confidence: float
    """That the picture belongs to the likeliest group, which has that `name`."""
    same_cosine: float | None = None
    """Stored pictures this near had no say, since a picture does not vouch for its own label."""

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
        some, context = groups[chosen], None
        if preset != "paper":
            wholes = space.at(index, slots[chosen])
            context = train_network(wholes, some, _emphasis(some), len(distinct), rng)
        grouping = train_on_objects(index, slots[chosen], some, distinct, preset, rng)
        return replace(grouping, context=context, space=space)

    grouping = train(np.ones(len(slots), bool))
    held_out = _hold_out(groups, rng)
    if not held_out.any():
        return grouping
    predicted = _predict(index, train(~held_out), slots[held_out])
    return graded(grouping, predicted, groups[held_out], preset)


def graded(grouping: Grouping, predicted: Array, truth: Array, preset: Preset) -> Grouping:
    """With how well it has placed pictures that it had not learned from."""
    size = len(grouping.names)
    if np.count_nonzero(grouping.names != UNLABELLED) < 2 or not len(truth):
        return grouping
    shares = [np.bincount(each, minlength=size) / len(each) for each in (predicted, truth)]
    accuracy, chance = float(np.mean(predicted == truth)), float(shares[0] @ shares[1])
    skill = max(accuracy - chance, 0) / max(1 - chance, 1e-6)
    visible = preset == "paper" or skill >= LEAST_SKILL or len(truth) < FEWEST_TRIALS
    return replace(grouping, accuracy=accuracy, skill=skill, visible=visible)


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


def train_on_objects(
    index: Index,
    slots: Array,
    groups: Array,
    names: Array,
    preset: Preset,
    rng: np.random.Generator,
) -> Grouping:
    """From ascending slots. It knows nothing of whole pictures yet."""
    objects = object_table(index, slots)
    weights = np.ones(len(objects.vectors))
    if preset != "paper":
        weights = objects.influence * _emphasis(groups)[objects.pictures]
    network = train_network(objects.vectors, groups[objects.pictures], weights, len(names), rng)
    entries = entry_of(index.rows(slots))
    order = np.argsort(entries)
    return Grouping(names, entries[order], groups[order], network)


def _emphasis(groups: Array) -> Array:
    """Rare groups are shown more often than their size, but not as often as common ones."""
    return np.asarray(1 / np.sqrt(np.bincount(groups)[groups]))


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
        probabilities = grouping.judge_pictures(objects, wholes)
        if grouping.names[0] == UNLABELLED:
            probabilities[:, 0] += 1 - probabilities.sum(axis=1)
        choices.append(probabilities.argmax(axis=1))
    return np.concatenate(choices)


def _votes(by_object: Array, objects: ObjectTable) -> Array:
    """One vote an object, as in the paper. Probabilities add less than a vote, to settle ties."""
    votes = by_object.argmax(axis=1)[:, None] == np.arange(by_object.shape[1])
    return objects.sum(votes + by_object / 100)


def _normalised(odds: Array) -> Array:
    return np.asarray(odds / odds.sum(axis=1, keepdims=True).clip(1e-30), np.float32)
