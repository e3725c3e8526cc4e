"""The classifier of whole pictures: by labelled examples, by the names of classes, or by both.

Two things are calibrated apart, on examples that are left out: which class a picture is of, and
whether it is of any.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit, softmax

from lookalike.compute.arrays import Array
from lookalike.learning.vectors import unit
from lookalike.retrieval.labels.ridge import Ridge
from lookalike.retrieval.look.space import Space

MOST_EXAMPLES = 10_000
# Of the mean vector, this much is subtracted. With all of it, a class that makes up most of the
# collection would have no direction left.
_CENTRE_SHARE = 0.8
# SigLIP's own scale of cosines, and the cosine under which a name does not fit a picture.
_NAME_SCALE, _NAME_FLOOR = 112, 0.065
# What a name's cosine, and the likeness to the pictures that it fits, count in the log odds.
_NAME_WEIGHT, _LIKENESS_WEIGHT = 56, 8
# The mean of a few such pictures says little, so this many zero vectors are added.
_MEAN_PRIOR = 3
# The share of pictures that belong to no class, as assumed before any is seen.
_STRANGER_SHARE = 0.1
# Names such as article numbers do less well than this, from 0 for guessing to 1.
_LEAST_NAME_SKILL = 1 / 3
# Calibration leaves out this many examples, and weighs each against this many other classes.
TRIALS, _RIVALS = 1000, 10
# As `Ridge.fits` measures it: where the odds of any class are even, a stranger's best, and the
# usual range of members.
_EVEN_FIT, _STRANGER_FIT, _MEMBER_FITS = 0.35, 0.8, (0.5, 1.2)
# The strangers' share is estimated in rounds, beside some pictures that stand for the assumed one.
_ROUNDS, _PRIOR_PICTURES = 20, 20
# Left-out examples can move a calibrated number from its default by about this factor.
_FREEDOM = 1.5
# The odds against a label from which it is worth a look.
_LEAST_DOUBT = 1 / 2
# Below this, the chance of no class is lost to rounding.
_LEAST = 1e-6


@dataclass(frozen=True, eq=False)
class LabelClassifier:
    """It takes unit vectors of `space` that have not been centred."""

    names: Array
    space: Space
    centre: Array
    """What is subtracted from them for the ridge."""
    ridge: Ridge
    texts: Array | None = None
    """The vector of each name, if the names have proved to describe their pictures."""
    scale: float = 8
    text_scale: float = 40
    """What the ridge's scores and the names' cosines count in the log odds between classes."""
    wrong_share: float = 0.05
    """Of the labels."""
    slope: float = 14
    bias: float = 0
    """With `slope`, it gives the log odds that a picture is of any class."""

    def probabilities(
        self, vectors: Array, own: Array | None = None, among: Array | None = None
    ) -> Array:
        """Shape (len(vectors), classes). What a row lacks of 1 is the chance that it is of none.

        `own` is as `Ridge.scores` takes it, and `among` a mask of the classes to choose from.
        """
        inputs = unit(vectors - self.centre)
        scores = self.ridge.scores(inputs, own)
        scores = scores if among is None else np.where(among, scores, -np.inf)
        fit = expit(self.log_odds(self.ridge.fits(inputs, scores)))
        logits = self.scale * scores + self.text_scale * self._name_cosines(vectors)
        return np.asarray((fit * vectors.any(axis=1))[:, None] * softmax(logits.clip(-1e6), axis=1))

    def log_odds(self, fits: Array) -> Array:
        return self.slope * (fits - _EVEN_FIT) + self.bias

    def numbers(self, labels: Array) -> Array:
        """Each label's class, or -1."""
        at = np.searchsorted(self.names, labels).clip(max=len(self.names) - 1)
        return np.where(self.names[at] == labels, at, -1)

    def doubts(self, vectors: Array, own: Array) -> tuple[Array, Array]:
        """Given their labels, each picture's likeliest other class, or -1, and the chance of that.

        The chance is 0 unless the label is in doubt.
        """
        odds = self.probabilities(vectors, own).astype(float)
        is_own = own[:, None] == np.arange(len(self.names))
        none, kept = (1 - odds.sum(axis=1)).clip(_LEAST), np.sum(odds, axis=1, where=is_own)
        # With no other example, a label stands for any class that is not known.
        kept = np.where(kept > 0, kept, none)
        kept *= (1 - self.wrong_share) / self.wrong_share * max(len(self.names) - 1, 1)
        odds[is_own] = 0
        rest = odds.sum(axis=1) + none
        chances = np.maximum(odds.max(axis=1), none) / (kept + rest) * (rest > _LEAST_DOUBT * kept)
        return np.where(none > odds.max(axis=1), -1, odds.argmax(axis=1)), chances

    def _name_cosines(self, vectors: Array) -> Array:
        shape = len(vectors), len(self.names)
        return np.zeros(shape, np.float32) if self.texts is None else vectors @ self.texts.T


@dataclass(frozen=True)
class ByNames:
    """Classes with no examples. The pictures that a name fits show what its class looks like."""

    texts: Array
    """The vector of each name."""
    space: Space
    sample: Array
    """Uncentred vectors of some of the collection's pictures."""

    def probabilities(self, vectors: Array) -> Array:
        means = self._means
        likeness = self.space.centred(vectors) @ means.T - np.vecdot(means, means) / 2
        return _beside_none(_NAME_WEIGHT * self._margins(vectors) + _LIKENESS_WEIGHT * likeness)

    @cached_property
    def _means(self) -> Array:
        shares = _beside_none(_NAME_SCALE * self._margins(self.sample)).T
        sums = shares @ self.space.centred(self.sample)
        return np.asarray(sums / (shares.sum(axis=1, keepdims=True) + _MEAN_PRIOR))

    def _margins(self, vectors: Array) -> Array:
        return np.asarray(vectors @ self.texts.T - _NAME_FLOOR)


def _beside_none(log_odds: Array) -> Array:
    """Probabilities, from each class's log odds against no class."""
    return np.asarray(softmax(np.pad(log_odds, ((0, 0), (0, 1))), axis=1)[:, :-1])


@dataclass(frozen=True)
class Classes:
    """What there is to choose from: labels that a classifier knows, and any other names."""

    names: Sequence[str]
    known: Array
    """A mask of those that the classifier is to judge."""
    classifier: LabelClassifier | None
    by_names: ByNames | None = None
    """It is needed unless the classifier knows them all."""

    def probabilities(self, vectors: Array, own: Array | None = None) -> Array:
        """A class with no examples gets what its name gives it. The labels share the rest."""
        found, known = np.zeros((len(vectors), len(self.names)), np.float32), self.known
        if self.by_names:
            found = self.by_names.probabilities(vectors) * ~known
        if self.classifier and known.any():
            numbers = self.classifier.numbers(np.array(self.names)[known])
            among = np.isin(np.arange(len(self.classifier.names)), numbers)
            by_examples = self.classifier.probabilities(vectors, own, among)[:, numbers]
            found[:, known] = (1 - found.sum(axis=1, keepdims=True)) * by_examples
        return np.asarray(found * vectors.any(axis=1, keepdims=True))


def likeliest(probabilities: Array) -> Array:
    """Each row's class, or -1 where it is likelier to be of none than of any."""
    return np.where(probabilities.sum(axis=1) < 0.5, -1, probabilities.argmax(axis=1))


def in_turns(classes: Array, rng: np.random.Generator) -> Array:
    """The positions of the examples to learn from. Classes take turns, so that each has some."""
    members = rng.permutation(len(classes))
    members = members[np.argsort(classes[members], kind="stable")]
    turns = np.arange(len(members)) - np.searchsorted(classes[members], classes[members])
    count = max(MOST_EXAMPLES, np.count_nonzero(turns == 0))
    return np.sort(members[np.argsort(turns, kind="stable")[:count]])


def learn_classifier(
    vectors: Array,
    labels: Array,
    unlabelled: Array,
    space: Space,
    texts: Array | None,
    rng: np.random.Generator,
) -> LabelClassifier:
    """From one or more examples. `texts` has the vectors of their distinct labels, sorted."""
    order, known = np.argsort(labels, kind="stable"), np.r_[vectors, unlabelled]
    centre = known.sum(axis=0) * np.float32(_CENTRE_SHARE / (len(known) + 1))
    vectors, (names, classes) = vectors[order], np.unique(labels[order], return_inverse=True)
    inputs, trials = unit(vectors - centre), rng.permutation(len(classes))[:TRIALS]
    vectors, own = vectors[trials], classes[trials]
    if texts is not None:
        right, chance = np.mean((vectors @ texts.T).argmax(axis=1) == own), 1 / len(names)
        texts = texts if right > chance + _LEAST_NAME_SKILL * (1 - chance) else None
    classifier = LabelClassifier(names, space, centre, Ridge.of(inputs, classes), texts)
    scores = classifier.ridge.scores(inputs[trials], own)
    has_others = np.isfinite(scores[np.arange(len(own)), own])
    # The optimiser's small steps would be lost in 32 bits.
    scores, vectors, own = scores[has_others].astype(float), vectors[has_others], own[has_others]
    # To a classifier of every other class, the examples of the rest are strangers.
    even, odd = classes % 2 == 0, trials[classes[trials] % 2 == 1]
    strangers = _fits(Ridge.of(inputs[even], classes[even] // 2), inputs[odd])
    members = classifier.ridge.fits(inputs[trials][has_others], scores, own)
    # A class's only example cannot be left out, so made-up fits stand in for it.
    members = np.concatenate([members, np.linspace(*_MEMBER_FITS, np.count_nonzero(~has_others))])
    classifier = _with_scales(classifier, scores, classifier._name_cosines(vectors), own)
    classifier = _with_odds(classifier, members, strangers)
    return _expecting(classifier, _fits(classifier.ridge, unit(unlabelled - centre)))


def _with_scales(
    before: LabelClassifier, scores: Array, texts: Array, own: Array
) -> LabelClassifier:
    # Each trial's own class, and then its nearest rivals.
    is_own = own[:, None] == np.arange(scores.shape[1])
    contest = np.argsort(np.where(is_own, -np.inf, -scores), axis=1)[:, : 1 + _RIVALS]
    scores, texts = (np.take_along_axis(each, contest, axis=1) for each in (scores, texts))

    def moved(steps: list[float]) -> LabelClassifier:
        factors = [_FREEDOM**step for step in steps]
        scale, text_scale = before.scale * factors[0], before.text_scale * factors[1]
        wrong_share = float(expit(logit(before.wrong_share) + steps[2] / 2))
        return replace(before, scale=scale, text_scale=text_scale, wrong_share=wrong_share)

    def likelihood(trial: LabelClassifier) -> Array:
        right = softmax(trial.scale * scores + trial.text_scale * texts, axis=1)[:, 0]
        mistaken = trial.wrong_share * (1 - right) / max(len(before.names) - 1, 1)
        return np.asarray(np.log((1 - trial.wrong_share) * right + mistaken))

    return _most_probable(moved, 3, likelihood)


def _with_odds(before: LabelClassifier, members: Array, strangers: Array) -> LabelClassifier:
    # A few classes tell little of all that is neither, which may fit anywhere up to this well.
    strangers = np.concatenate([strangers, np.linspace(0, _STRANGER_FIT, len(members) // 2)])
    weight = _STRANGER_SHARE * max(len(members) / max(len(strangers), 1), 1)

    def moved(steps: list[float]) -> LabelClassifier:
        return replace(before, slope=before.slope * _FREEDOM ** steps[0], bias=2 * steps[1])

    def likelihood(trial: LabelClassifier) -> Array:
        refused = weight * log_expit(-trial.log_odds(strangers))
        return np.concatenate([log_expit(trial.log_odds(members)), refused])

    return _most_probable(moved, 2, likelihood)


def _expecting(before: LabelClassifier, fits: Array) -> LabelClassifier:
    """Warier, if many of the unlabelled pictures are of no class (Saerens et al., 2002)."""
    shift = 0.0
    for _ in range(_ROUNDS):
        strangers = expit(shift - before.log_odds(fits)).sum()
        share = (strangers + _STRANGER_SHARE * _PRIOR_PICTURES) / (len(fits) + _PRIOR_PICTURES)
        shift = max(float(logit(share) - logit(_STRANGER_SHARE)), 0)
    return replace(before, bias=before.bias - shift)


def _most_probable(
    moved: Callable[[list[float]], LabelClassifier],
    count: int,
    likelihood: Callable[[LabelClassifier], Array],
) -> LabelClassifier:
    """With the highest sum of log likelihoods, where each of `count` steps has a normal prior."""

    def loss(steps: Array) -> float:
        return float(steps @ steps / 2 - likelihood(moved(steps.tolist())).sum())

    return moved(minimize(loss, np.zeros(count), bounds=[(-10, 10)] * count).x.tolist())


def _fits(ridge: Ridge, inputs: Array) -> Array:
    return ridge.fits(inputs, ridge.scores(inputs))
