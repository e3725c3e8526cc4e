"""Reviewing a collection, in the train pool. Each turn learns from the labels as they are then."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from lookalike.compute.arrays import Array, bit_mask
from lookalike.index.vectors import nearest
from lookalike.retrieval.labels.classifier import Classes, likeliest
from lookalike.retrieval.labels.outliers import SAMPLE, Outliers
from lookalike.retrieval.look.space import Space
from lookalike.schemas import Error, ReviewRequest
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.scans.history import ScanStore, history
from lookalike.storage.scans.reviews import FINDING, add_findings, label_hashes
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore
from lookalike.storage.work.turns import Stage, Turn
from lookalike_workers.labels.learning import Examples, classes_of, vectors_of
from lookalike_workers.mirror.view import CollectionView, Mirror, Selection

Judge = Callable[[Array, Array], tuple[Array, Array]]
"""From pictures' vectors and label numbers to their suggestions' hashes and their confidences.

A picture with a confidence of 0 is not listed.
"""

# Together they bound a step's memory: it holds a number for each picture and class.
_STEP, _NUMBERS_PER_STEP = 2048, 4_000_000


def review(collection: CollectionStore, lease: Lease) -> None:
    turn, scan = Turn(collection, lease), ScanStore(collection, lease.lane.job)
    subject = scan.subject()
    latest = history(collection.store.reader, collection, subject).latest
    # A review that another has replaced is cancelled too.
    asked = None if turn.job.state().cancelled else latest and latest.review

    def finish(tx: Transaction) -> None:
        if turn.job.is_cancelled(tx):
            scan.discard(tx)
        else:
            scan.publish(tx, subject)
        turn.job.complete(tx)
        collection.lane(Work.PLAN).enqueue(tx)

    turn.take([Stage("reviewing", partial(_find, scan, asked))] if asked else [], finish)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    JobStore(collection.store, lease.lane.job).complete(tx, error=error)
    ScanStore(collection, lease.lane.job).discard(tx)
    collection.lane(Work.PLAN).enqueue(tx)


def shuffled(view: CollectionView, selection: Selection) -> Array:
    """The entries that pass, in an order as good as random, which edits leave as it is."""
    passing = FieldStore(view.collection).passing(selection.filter, len(view.live))
    entries = np.flatnonzero(view.live & passing)
    return entries[np.argsort(_place(entries))]


def _place(entries: Array) -> Array:
    """Knuth's multiplicative hash, which gives each entry a place of its own."""
    return np.asarray(entries * 2654435761 % 2**32)


def _find(scan: ScanStore, asked: ReviewRequest, turn: Turn) -> None:
    view, selection = Mirror(turn.collection).view(), Selection(filter=asked.filter)
    space, labels = view.corpus().model.space, list(Catalog(turn.collection).labels())
    seen = np.flatnonzero(bit_mask(scan.bitmap("seen")))
    entries, hashes = shuffled(view, selection), label_hashes([*labels, None])
    if asked.kind == "outliers":
        judge = _outliers(view, space, selection, entries)
    else:
        classifier = Examples.of(view, [space.column]).learn(view, space)
        classes = classes_of(view, space, classifier, asked.classes)
        judge = _suggestions(classes) if asked.kind == "unlabelled" else _doubts(classes, labels)
        entries = entries[(view.label_numbers(entries, labels) < 0) == (asked.kind == "unlabelled")]
    entries = entries[np.isin(entries, seen) & (_place(entries) > int(turn.position or -1))]
    turn.extend_after_seek()
    step = min(_STEP, 1 + _NUMBERS_PER_STEP // (1 + len(labels)))
    for start in range(0, len(entries), step):
        some, vectors = vectors_of(view, space, chunk := entries[start : start + step])
        found, numbers = np.zeros(len(some), FINDING), view.label_numbers(some, labels)
        if len(some):
            found["entry"], found["label"] = some, hashes[numbers]
            found["suggested"], found["confidence"] = judge(vectors, numbers)
        found["confidence"] = found["confidence"].round(6)
        listed = partial(add_findings, scan=scan, findings=found[found["confidence"] > 0])
        turn.advance(str(_place(chunk)[-1]), listed)


def _outliers(view: CollectionView, space: Space, selection: Selection, entries: Array) -> Judge:
    shards, sample = view.shards(selection), vectors_of(view, space, entries[:SAMPLE])[1]
    outliers = Outliers(
        sample, len(entries), lambda vector, n: nearest(shards, space.column, vector, n).scores
    )
    return lambda vectors, _: (np.zeros(len(vectors)), outliers.confidences(vectors))


def _suggestions(classes: Classes) -> Judge:
    hashes = label_hashes([*classes.names, None])

    def judge(vectors: Array, _: Array) -> tuple[Array, Array]:
        probabilities = classes.probabilities(vectors)
        chosen = likeliest(probabilities)
        return hashes[chosen], probabilities.max(axis=1) * (chosen >= 0)

    return judge


def _doubts(classes: Classes, labels: Sequence[str]) -> Judge:
    classifier = classes.classifier
    assert classifier
    own, hashes = classifier.numbers(np.array(labels)), label_hashes([*classifier.names, None])

    def judge(vectors: Array, numbers: Array) -> tuple[Array, Array]:
        chosen, confidences = classifier.doubts(vectors, own[numbers])
        return hashes[chosen], confidences * (numbers >= 0)

    return judge
