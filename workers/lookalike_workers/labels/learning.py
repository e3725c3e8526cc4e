"""A collection's classifier, from the labels that people have given and from their names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index
from lookalike.learning.mean_shift import sample_rows
from lookalike.retrieval.labels.classifier import (
    ByNames,
    Classes,
    LabelClassifier,
    in_turns,
    learn_classifier,
)
from lookalike.retrieval.look.space import Space
from lookalike.retrieval.objects.grouping import UNLABELLED
from lookalike.signals import space_signal
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.scans.reviews import no_labels, no_model_for_names
from lookalike_workers.generations.builds import seeded
from lookalike_workers.mirror.view import CollectionView
from lookalike_workers.signals.running import Runner

_SAMPLE = 2000
# A name helps only while its label has few examples, and reading one takes as long as a picture.
_FEW_EXAMPLES, _MOST_NAMES = 10, 500


@dataclass(frozen=True)
class Examples:
    """Pictures to learn from, each with its label or UNLABELLED. A model's label counts as none."""

    index: Index
    slots: Array
    labels: Array

    @classmethod
    def of(cls, view: CollectionView, arrays: Sequence[str]) -> "Examples":
        labels, entries = list(Catalog(view.collection).labels()), np.flatnonzero(view.live)
        by_model = FieldStore(view.collection).numbered("label_source", ["model"], entries) == 0
        numbers = np.where(by_model, -1, view.label_numbers(entries, labels))
        labelled, rest = np.flatnonzero(numbers >= 0), np.flatnonzero(numbers < 0)
        labelled = labelled[in_turns(numbers[labelled], seeded())]
        sample = np.union1d(labelled, sample_rows(rest, _SAMPLE, seeded()))
        # A file goes by its first part, whose row is its entry.
        index, slots = view.shards().fetch(entries[sample], arrays)
        names = np.array([*labels, UNLABELLED])[numbers[sample]]
        return cls(index, slots[slots >= 0], names[slots >= 0])

    def learn(self, view: CollectionView, space: Space) -> LabelClassifier | None:
        if not (self.labels != UNLABELLED).any():
            return None
        vectors = space.uncentred(space.at(self.index, self.slots))
        vectors, labels = vectors[vectors.any(axis=1)], self.labels[vectors.any(axis=1)]
        labelled, texts = labels != UNLABELLED, None
        names, counts = np.unique(labels[labelled], return_counts=True)
        if not len(names):
            return None
        if 1 < len(names) <= _MOST_NAMES and np.median(counts) < _FEW_EXAMPLES:
            with suppress(LookalikeError):
                texts = _name_vectors(view, space, names.tolist())
        examples, rest = vectors[labelled], vectors[~labelled]
        return learn_classifier(examples, labels[labelled], rest, space, texts, seeded())


def vectors_of(view: CollectionView, space: Space, entries: Array) -> tuple[Array, Array]:
    """Those of the files whose first part has a vector, and those vectors, uncentred."""
    index, slots = view.shards().fetch(entries, [space.column])
    if not (slots >= 0).any():
        return entries[:0], np.empty((0, 0), np.float32)
    vectors = space.uncentred(space.at(index, slots[slots >= 0]))
    return entries[slots >= 0][vectors.any(axis=1)], vectors[vectors.any(axis=1)]


def classes_of(
    view: CollectionView, space: Space, classifier: LabelClassifier | None, asked: Sequence[str]
) -> Classes:
    """The classes that were `asked` for, or else the labels. Only a label that is in use counts."""
    in_use = Catalog(view.collection).labels()
    known = [name for name in classifier.names.tolist() if name in in_use] if classifier else []
    if not (asked or known):
        raise no_labels(view.state.record.name)
    by_names = None
    if set(asked) - set(known):
        texts = _name_vectors(view, space, asked)
        _, sample = vectors_of(
            view, space, sample_rows(np.flatnonzero(view.live), _SAMPLE, seeded())
        )
        by_names = ByNames(texts, space, sample.reshape(-1, texts.shape[1]))
    return Classes(asked or known, np.isin(asked or known, known), classifier, by_names)


def _name_vectors(view: CollectionView, space: Space, names: Sequence[str]) -> Array:
    runner, home = Runner(view.collection.store, view.generation.settings), view.state.record.name
    if (signal := space_signal(runner.settings)) is None:
        raise no_model_for_names(home)
    if space.is_look or runner.status(signal).progress:
        message = f"The model of {home}, which reads the names of classes, is not ready yet."
        raise LookalikeError("model_not_ready", message)
    return np.array([_name_vector(runner, name) for name in names])


@lru_cache(maxsize=4096)
def _name_vector(runner: Runner, name: str) -> Array:
    signal = space_signal(runner.settings)
    assert signal
    return signal.vector(runner.text(signal, f"a photo of {re.sub('[-_]', ' ', name)}."))
