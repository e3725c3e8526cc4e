"""The train pool: one neural network for the labels, and one for the discovered groups."""

import numpy as np

from lookalike.api.names import GroupKind
from lookalike.compute.arrays import Array
from lookalike.learning.mean_shift import sample_rows
from lookalike.retrieval.objects.grouping import (
    OBJECT_LISTS,
    UNLABELLED,
    grouping_space,
    learn_grouping,
)
from lookalike.retrieval.objects.labels import learn_labels
from lookalike.schemas import Network
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.generations import Build
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Transaction
from lookalike_workers.generations.builds import Outcome, marked, seeded, stage_handler
from lookalike_workers.generations.schedule import labels_digest
from lookalike_workers.mirror.stored_arrays import Clusters, load_component, save_component
from lookalike_workers.mirror.view import CollectionView, Mirror

_SAMPLE, _UNLABELLED_SAMPLE = 20_000, 5000


def train_for_groups(collection: CollectionStore, build: Build) -> Outcome:
    view = Mirror(collection).draft_view()
    clusters = load_component(collection, Clusters, build.draft.clusters)
    return _train(view, build, "discovered", clusters.entries, clusters.groups.astype(str))


def train_for_labels(collection: CollectionStore, build: Build) -> Outcome:
    # Taken before the labels are read, so that an edit in between makes the network stale.
    counts = Catalog(collection).labels()
    labels, digest = list(counts), labels_digest(collection.state(), counts)
    view = Mirror(collection).draft_view()
    entries = np.flatnonzero(view.live)
    numbers = view.label_numbers(entries, labels) if labels else np.empty(0, int)
    labelled = np.flatnonzero(numbers >= 0)
    # Every label is in the sample, however rare.
    firsts = labelled[np.unique(numbers[labelled], return_index=True)[1]]
    sample = np.union1d(sample_rows(labelled, _SAMPLE, seeded()), firsts)
    if len(sample):
        others = sample_rows(np.flatnonzero(numbers < 0), _UNLABELLED_SAMPLE, seeded())
        sample = np.union1d(sample, others)
    names = np.array([*labels, UNLABELLED])[numbers[sample]]
    build = build.but(draft=marked(build.draft, "label-network", entries, labels=digest))
    return _train(view, build, "labels", entries[sample], names)


def _train(
    view: CollectionView, build: Build, kind: GroupKind, entries: Array, names: Array
) -> Outcome:
    """With nothing to learn from, the generation does without this network."""
    preset = build.draft.settings.preset
    space, grouping = grouping_space(view.model.space, preset), None
    # A file goes by its first part, whose row is its entry.
    index, slots = view.shards().fetch(entries, [space.column, *OBJECT_LISTS])
    slots, names = slots[slots >= 0], names[slots >= 0]
    if (names != UNLABELLED).any():
        learn = learn_labels if kind == "labels" else learn_grouping
        grouping = learn(index, slots, names, space, preset, seeded())

    def outcome(tx: Transaction) -> Build:
        draft = build.draft
        numbers = {other: n for other, n in draft.groupings.items() if other != kind}
        networks = {other: n for other, n in draft.summary.groups.items() if other != kind}
        if grouping:
            numbers[kind] = save_component(tx, view.collection, grouping)
            groups = np.count_nonzero(grouping.names != UNLABELLED)
            networks[kind] = Network(groups=int(groups), accuracy=grouping.accuracy)
        summary = draft.summary.model_copy(update={"groups": networks})
        return build.but(draft=draft.but(groupings=numbers, summary=summary))

    return outcome


HANDLERS = {
    Work.TRAIN: stage_handler(
        {"group-network": train_for_groups, "label-network": train_for_labels}
    )
}
