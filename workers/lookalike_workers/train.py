"""The train pool: what is learned of labels and of discovered groups, and reviews."""

import numpy as np

from lookalike.api.names import GroupKind
from lookalike.retrieval.objects.grouping import (
    OBJECT_LISTS,
    UNLABELLED,
    Grouping,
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
from lookalike_workers.labels import reviews
from lookalike_workers.labels.learning import Examples
from lookalike_workers.mirror.stored_arrays import Clusters, load_component, save_component
from lookalike_workers.mirror.view import Mirror
from lookalike_workers.pool.runner import Handler


def train_for_groups(collection: CollectionStore, build: Build) -> Outcome:
    view, preset = Mirror(collection).draft_view(), build.draft.settings.preset
    clusters = load_component(collection, Clusters, build.draft.clusters)
    space, grouping = grouping_space(view.model.space, preset), None
    # A file goes by its first part, whose row is its entry.
    index, slots = view.shards().fetch(clusters.entries, [space.column, *OBJECT_LISTS])
    if (found := slots >= 0).any():
        names = clusters.groups[found].astype(str)
        grouping = learn_grouping(index, slots[found], names, space, preset, seeded())
    return _outcome(collection, build, "discovered", grouping)


def train_for_labels(collection: CollectionStore, build: Build) -> Outcome:
    # Taken before the labels are read, so that an edit in between makes the network stale.
    digest = labels_digest(collection.state(), Catalog(collection).examples())
    view, preset, grouping = Mirror(collection).draft_view(), build.draft.settings.preset, None
    examples = Examples.of(view, [view.model.space.column, *OBJECT_LISTS]) if digest else None
    if examples and (classifier := examples.learn(view, view.model.space)):
        slots, labels = examples.slots, examples.labels
        grouping = learn_labels(examples.index, slots, labels, classifier, preset, seeded())
    draft = marked(build.draft, "label-network", np.flatnonzero(view.live), labels=digest)
    return _outcome(collection, build.but(draft=draft), "labels", grouping)


def _outcome(
    collection: CollectionStore, build: Build, kind: GroupKind, grouping: Grouping | None
) -> Outcome:
    """With nothing to learn from, the generation does without this network."""

    def outcome(tx: Transaction) -> Build:
        draft = build.draft
        numbers = {other: n for other, n in draft.groupings.items() if other != kind}
        networks = {other: n for other, n in draft.summary.groups.items() if other != kind}
        if grouping:
            numbers[kind] = save_component(tx, collection, grouping)
            groups = np.count_nonzero(grouping.names != UNLABELLED)
            networks[kind] = Network(groups=int(groups), accuracy=grouping.accuracy)
        summary = draft.summary.model_copy(update={"groups": networks})
        return build.but(draft=draft.but(groupings=numbers, summary=summary))

    return outcome


HANDLERS = {
    Work.TRAIN: stage_handler(
        {"group-network": train_for_groups, "label-network": train_for_labels}
    ),
    Work.REVIEW: Handler(reviews.review, reviews.give_up),
}
