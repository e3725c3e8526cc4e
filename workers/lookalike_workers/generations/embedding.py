"""A collection's embedding model: watching it get ready, and which files lack its vector."""

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.segments import Segment
from lookalike.retrieval.look.space import unembedded_entries
from lookalike.schemas import CollectionSettings
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.ledger import Lease, Work
from lookalike.vision.embedding.cache import Attempt
from lookalike_workers.files.embedders import request_model

_WATCH_SECONDS = 2


def report_model(tx: Transaction, collection: CollectionStore, state: State) -> Attempt | None:
    """Show on the collection how far its model is from being ready. None once it is."""
    attempt = request_model(collection.store.settings, state.record.settings.embedding_model)
    progress = attempt.progress if attempt else None
    if progress != state.model_progress:
        collection.put(tx, model_progress=progress)
    return attempt


def leave_watch(tx: Transaction, collection: CollectionStore) -> None:
    """An outage may last for days, in which the collection is to be idle. So the plan ends."""
    collection.lane(Work.WATCH).enqueue(tx, delay=_WATCH_SECONDS)


def watch(collection: CollectionStore, lease: Lease) -> None:
    """Keep asking for a model that is unavailable, and wake the plan once it is on its way."""

    def step(tx: Transaction) -> None:
        attempt = report_model(tx, collection, collection.state())
        if attempt and attempt.progress.error:
            return lease.postpone(tx, _WATCH_SECONDS)
        collection.lane(Work.PLAN).enqueue(tx)
        return lease.finish(tx)

    collection.store.transact(step)


def usable_settings(state: State, *, model_ready: bool) -> CollectionSettings:
    """The collection's settings. But a model that works is not given up for one that cannot yet."""
    settings, serving = state.record.settings, state.serving
    if model_ready or not (serving and serving.settings.embedding_model):
        return settings
    return settings.model_copy(update={"embedding_model": serving.settings.embedding_model})


def mark_embedded(
    tx: Transaction, collection: CollectionStore, encoder: int, segment: Segment
) -> None:
    entries = np.unique(segment.entries)
    has = ~np.isin(entries, unembedded_entries(segment))
    collection.embedded(encoder).mark(tx, dict(zip(entries.tolist(), has.tolist(), strict=True)))


def unembedded(collection: CollectionStore, encoder: int) -> Array:
    """The living entries that lack their vector, ascending."""
    bitmap = np.frombuffer(collection.embedded(encoder).missing(), np.uint8)
    return np.flatnonzero(np.unpackbits(bitmap))
