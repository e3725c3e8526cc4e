"""From format 2: segments and coverage say which signal they hold. No segment is written again."""

import hashlib
from collections.abc import Sequence

from lookalike.storage.collections import CollectionStore, SignalState
from lookalike.storage.documents import CollectionRecord
from lookalike.storage.generations import Generation
from lookalike.storage.search.index import SegmentInfo
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore, active_jobs

_SIGNAL = "embedding"
"""The only one that a picture could lack."""
FILLING_STAGE = "embed"
"""It was filled in by this stage of a build."""


def upgrade(
    tx: Transaction,
    collection: CollectionStore,
    record: CollectionRecord,
    generations: Sequence[Generation],
) -> None:
    store, key = collection.store, collection.key("segments")
    tx.get(collection.key(), "version")  # An older worker may still be merging segments.
    kinds = {each.encoder: _kind(each.settings.embedding_model) for each in generations}
    for number, text in store.redis.fields(key).items():
        info = SegmentInfo.model_validate_json(text)
        if kind := kinds.get(info.encoder):
            tx.set(
                key, number, info.model_copy(update={"signals": {_SIGNAL: kind}}).model_dump_json()
            )
    for encoder, kind in kinds.items():
        covered = f"collection:{collection.uid}:embedded:{encoder}"
        if kind and tx.ask("EXISTS", covered):
            tx.do("RENAME", covered, collection.coverage(encoder, kind).key("covered"))
        tx.do("UNLINK", covered)
    if kind := _kind(record.settings.embedding_model):
        collection.show_signals(tx, {_SIGNAL: SignalState(kind=kind, progress=None)})
    collection.put(tx, model_progress=None)
    _restart_syncs(tx, collection)


def _kind(model: str | None) -> str | None:
    return model and f"{_SIGNAL}-{hashlib.sha256(model.encode()).hexdigest()[:12]}"


def _restart_syncs(tx: Transaction, collection: CollectionStore) -> None:
    """Their steps were of other kinds, so they compare their folders again."""
    for state in active_jobs(collection):
        if state.kind == "sync" and not state.ended:
            job = JobStore(collection.store, state.id)
            job.add_pending(tx, -int(tx.get(job.key, "steps") or 0))
            tx.do("HDEL", job.key, "changes", "steps", "group", "after")
