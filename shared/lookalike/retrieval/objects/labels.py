"""Labels as the groups of the object modes. They may be few, or cover only some kinds."""

from dataclasses import replace

import numpy as np

from lookalike.api.names import Preset
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index
from lookalike.retrieval.labels.classifier import TRIALS, LabelClassifier, likeliest
from lookalike.retrieval.look.space import LOOK
from lookalike.retrieval.objects.grouping import (
    UNLABELLED,
    Grouping,
    graded,
    learn_grouping,
    train_on_objects,
)


def learn_labels(
    index: Index,
    slots: Array,
    names: Array,
    classifier: LabelClassifier,
    preset: Preset,
    rng: np.random.Generator,
) -> Grouping:
    """From the slots that the classifier was learned from. Those with no label are UNLABELLED."""
    order = np.argsort(slots)
    slots, classes, space = slots[order], classifier.numbers(names[order]), classifier.space
    vectors, labelled = space.uncentred(space.at(index, slots)), classes >= 0
    has_rest = int((likeliest(classifier.probabilities(vectors[~labelled])) < 0).any())
    slots, classes, vectors = slots[labelled], classes[labelled], vectors[labelled]
    if preset == "paper":
        grouping = learn_grouping(index, slots, classifier.names[classes], LOOK, preset, rng)
        return replace(grouping, classifier=classifier, by_objects_alone=True)
    groups = np.array([UNLABELLED] * has_rest + classifier.names.tolist())
    grouping = train_on_objects(index, slots, classes + has_rest, groups, preset, rng)
    trials = rng.permutation(np.flatnonzero(np.bincount(classes)[classes] > 1))[:TRIALS]
    predicted = classifier.probabilities(vectors[trials], classes[trials]).argmax(axis=1)
    grouping = replace(grouping, classifier=classifier, space=space)
    return graded(grouping, predicted, classes[trials], preset)
