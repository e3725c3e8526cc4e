"""The cluster pool: the mean shift vocabulary, new words, and the discovered groups."""

from collections.abc import Sequence

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.learning.graph_clustering import discover_groups
from lookalike.learning.mean_shift import sample_rows
from lookalike.learning.new_words import find_new_words
from lookalike.retrieval.look.space import LOOK, learn_space
from lookalike.retrieval.model import learn_encoder
from lookalike.retrieval.objects.grouping import grouping_space
from lookalike.schemas import CollectionSettings, ModelSummary, SweepStep
from lookalike.signals import space_kind, space_signal
from lookalike.storage.adding.waiting import parked
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.generations import Build, Generation, Mark
from lookalike.storage.layout import digest
from lookalike.storage.ledger import Work
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import active_jobs
from lookalike.vision.features import Features
from lookalike_workers.files.extracts import obtain_features
from lookalike_workers.files.stored import StoredUpload, stored_uploads
from lookalike_workers.generations.builds import Outcome, marked, seeded, stage_handler
from lookalike_workers.generations.schedule import VOCABULARY_SAMPLE, size_to_serve
from lookalike_workers.mirror.stored_arrays import (
    AddedWords,
    Clusters,
    living_entries,
    load_model,
    save_component,
)
from lookalike_workers.mirror.view import Mirror

_NEW_WORDS_SAMPLE = 256
_GROUPS_SAMPLE = 20_000


def learn_vocabulary(collection: CollectionStore, build: Build) -> Outcome:
    """From a sample of the living pictures, and of those that wait for a first model."""
    catalog, settings, rng = Catalog(collection), build.draft.settings, seeded()
    records = catalog.peek([image_id for _, image_id in parked(collection)])
    waiting = {
        upload.number: StoredUpload(collection, digest(record.id), upload)
        for record in records
        for upload in record.queued
    }
    living = living_entries(collection)
    entries = np.union1d(living, list(waiting)).astype(np.int64)
    sample = sample_rows(entries, VOCABULARY_SAMPLE, rng).tolist()
    uploads = waiting | stored_uploads(collection, sample)
    parts = _parts([uploads[entry] for entry in sample if entry in uploads])
    features = _features(parts[:VOCABULARY_SAMPLE], settings)
    if not features:
        raise LookalikeError("empty_collection", "The collection has no pictures to learn from.")
    queued = sum(job.queued - job.waiting for job in active_jobs(collection) if not job.ended)
    encoder = learn_encoder(
        features,
        settings.descriptor,
        settings.preset,
        bandwidth=settings.bandwidth,
        expected=size_to_serve(len(entries) - len(sample) + len(parts), queued),
        rng=rng,
    )
    vocabulary = encoder.vocabulary
    steps = zip(
        vocabulary.sweep_bandwidths.tolist(), vocabulary.sweep_clusters.tolist(), strict=True
    )
    summary = ModelSummary(
        generation=0,
        words=len(vocabulary.centres),
        bandwidth=vocabulary.bandwidth,
        sweep=[SweepStep(bandwidth=bandwidth, clusters=clusters) for bandwidth, clusters in steps],
    )

    def outcome(tx: Transaction) -> Build:
        number = save_component(tx, collection, encoder)
        draft = Generation(settings=settings, encoder=number, summary=summary)
        draft = marked(marked(draft, "vocabulary", entries), "words", entries)
        return build.but(draft=draft, queue_from=0)

    return outcome


def add_words(collection: CollectionStore, build: Build) -> Outcome:
    """Algorithm 3, for the pictures that have come since. Those are then encoded again."""
    draft, model = build.draft, load_model(collection, build.draft)
    entries = living_entries(collection)
    last_seen = draft.marks.get("words", Mark()).through
    fresh = entries[entries > last_seen][-_NEW_WORDS_SAMPLE:].tolist()
    parts = _parts(list(stored_uploads(collection, fresh).values()))
    features = _features(parts[:_NEW_WORDS_SAMPLE], draft.settings)
    vectors = [model.encoder.matcher.vectors(each.keypoints) for each in features]
    block = find_new_words(model.encoder.vocabulary, model.added_words, vectors, seeded())

    def outcome(tx: Transaction) -> Build:
        done = marked(draft, "words", entries)
        if not len(block):
            return build.but(draft=done)
        words, added = done.summary.words + len(block), done.summary.added_words + len(block)
        summary = done.summary.model_copy(update={"words": words, "added_words": added})
        blocks = (*done.blocks, save_component(tx, collection, AddedWords(block)))
        return build.but(draft=done.but(blocks=blocks, summary=summary), queue_from=fresh[0])

    return outcome


def find_groups(collection: CollectionStore, build: Build) -> Outcome:
    view, rng = Mirror(collection).draft_view(), seeded()
    living = np.flatnonzero(view.live)
    # A file goes by its first part, whose row is its entry.
    sample = sample_rows(living, _GROUPS_SAMPLE, rng)
    signal = space_signal(build.draft.settings)
    kind = space_kind(build.draft.settings)
    is_complete = kind and not collection.coverage(build.draft.encoder, kind).gaps().count_wanted
    index, slots = view.shards().fetch(sample, [LOOK.column, *(signal.arrays if signal else ())])
    sample, slots = sample[slots >= 0], slots[slots >= 0]
    space, groups = learn_space(index, signal.space if signal else None, slots), np.empty(0, int)
    if len(slots):
        grouped_by = grouping_space(space, build.draft.settings.preset)
        groups = discover_groups(grouped_by.at(index, slots), rng)

    def outcome(tx: Transaction) -> Build:
        number = save_component(tx, collection, Clusters(sample, groups))
        centre = 0 if space.is_look else save_component(tx, collection, space)
        draft = build.draft.but(clusters=number, space=centre)
        return build.but(draft=marked(draft, "groups", living, signal=kind if is_complete else ""))

    return outcome


def _parts(uploads: Sequence[StoredUpload]) -> list[tuple[StoredUpload, int]]:
    """All their parts, one of each file in turn, so that any first few are a fair sample."""
    counts = [len(c.parts) if c else 1 for c in in_parallel(StoredUpload.contents, uploads)]
    orders = [seeded().permutation(count).tolist() for count in counts]
    turns = sorted(
        (turn, file, part) for file, order in enumerate(orders) for turn, part in enumerate(order)
    )
    return [(uploads[file], part) for _, file, part in turns]


def _features(
    parts: Sequence[tuple[StoredUpload, int]], settings: CollectionSettings
) -> list[Features]:
    """Any that cannot be had are left out. Encoding reports them."""
    found = obtain_features(parts, settings)
    features = [result for result in found if isinstance(result, Features)]
    for result in () if features else found:
        if isinstance(result, LookalikeError) and not isinstance(result, MissingBlobError):
            raise result
    return features


HANDLERS = {
    Work.CLUSTER: stage_handler(
        {"vocabulary": learn_vocabulary, "words": add_words, "groups": find_groups}
    )
}
