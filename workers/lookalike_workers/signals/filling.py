"""Filling in a signal for the files that lack it, behind all uploads, while searches go on.

Its rows go into segments of their own, so nothing else is computed or written again.
"""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import bit_mask
from lookalike.schemas import Error
from lookalike.signals import optional
from lookalike.signals.signal import ModelStatus, Signal
from lookalike.storage import ledger
from lookalike.storage.collections import CollectionStore, SignalState, State
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.search.index import IndexStore
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.turns import Stage, Turn
from lookalike_workers.files.encodings import EncodedFile, encode_files, save_rows
from lookalike_workers.files.stored import stored_uploads
from lookalike_workers.mirror.stored_arrays import load_model
from lookalike_workers.signals.running import Runner

log = logging.getLogger(__name__)

_ENTRIES_PER_STEP = 2000
_ASKING_SECONDS = 2


@dataclass
class FillProgress:
    """How far a collection has come with the signals that its settings ask for."""

    unready: dict[Signal[Any], ModelStatus] = field(default_factory=dict)
    """Those whose model cannot be run now."""
    filling: set[Signal[Any]] = field(default_factory=set)
    """Those that some files are still to get."""
    failing: set[Signal[Any]] = field(default_factory=set)
    """Those that have failed for too many."""

    @property
    def is_fetching(self) -> bool:
        return any(not (each.progress and each.progress.error) for each in self.unready.values())

    def is_done_with(self, signals: Iterable[Signal[Any]]) -> bool:
        return not any(each in self.unready or each in self.filling for each in signals)


def keep_filling(tx: Transaction, collection: CollectionStore, state: State) -> FillProgress:
    """Show on the collection how its signals stand, and queue the next files that lack one."""
    settings, serving = state.record.settings, state.serving
    runner, found, shown = Runner(collection.store, settings), FillProgress(), {}
    for signal, kind in optional(settings).items():
        status, lane = runner.status(signal), collection.lane(Work.FILL, kind)
        shown[signal.name] = SignalState(kind=kind, progress=status.progress)
        if status.progress:
            found.unready[signal] = status
        # A rebuild encodes every file anyway.
        elif serving and not state.rebuild:
            gaps = collection.coverage(serving.encoder, kind).gaps()
            if state.is_too_many(gaps.count - gaps.count_wanted):
                found.failing.add(signal)
            if gaps.count_wanted:
                found.filling.add(signal)
                if lane.is_empty(tx) and not _must_wait(collection, state, signal):
                    entries = np.flatnonzero(bit_mask(gaps.wanted))
                    lane.enqueue(tx, entries[:_ENTRIES_PER_STEP].tolist())
    if shown != state.signals:
        collection.show_signals(tx, shown)
    _retire_versions(tx, collection, state)
    if found.unready and not found.is_fetching:
        # An outage may last for days, in which the collection is to be idle.
        collection.lane(Work.AWAIT_MODEL).enqueue(tx, delay=_ASKING_SECONDS)
    return found


def _must_wait(collection: CollectionStore, state: State, signal: Signal[Any]) -> bool:
    """Uploads go first. A deferred signal also waits for work that may change a file's parts."""
    is_encoding = state.building is not None and "encode" in state.building.stages
    if signal.is_deferred and (is_encoding or collection.lane(Work.REREAD).size(collection.store)):
        return True
    return bool(ledger.queued_files(collection.store))


def _retire_versions(tx: Transaction, collection: CollectionStore, state: State) -> None:
    """Once no settings ask for a version any more, its rows may go."""
    kinds = sorted({kind for each in state.settings_in_use for kind in optional(each).values()})
    if kinds == state.kinds:
        return
    collection.put(tx, kinds=json.dumps(kinds))
    for kind in set(state.kinds).difference(kinds):
        collection.lane(Work.FILL, kind).erase(tx)
        for generation in state.generations:
            collection.coverage(generation.encoder, kind).forget(tx)
        IndexStore(collection).want_purge(tx)
        collection.lane(Work.FORGET, kind).enqueue(tx)


def forget_fields(collection: CollectionStore, lease: Lease) -> None:
    """No filter is to find a picture by a field of a retired version."""
    catalog, kind = Catalog(collection), lease.lane.job

    def step(position: str) -> str | None:
        cursor, records = catalog.scan(position or "0")
        uploads = filter(None, (record.current for record in records.values()))
        entries = [each.number for each in uploads if kind in each.signal_fields]
        collection.store.transact(
            lambda tx: catalog.set_signal_fields(tx, {e: {} for e in entries})
        )
        return cursor

    Turn(collection, lease).take([Stage("", lambda turn: turn.repeat(step))])


def await_model(collection: CollectionStore, lease: Lease) -> None:
    """Keep asking for the models that are unavailable, and wake the plan once one is on its way."""

    def step(tx: Transaction) -> None:
        state = collection.state()
        runner = Runner(collection.store, state.record.settings)
        now = {each.name: runner.status(each).progress for each in optional(runner.settings)}
        shown = {name: each.progress for name, each in state.signals.items()}
        if now == shown and any(now.values()):
            return lease.postpone(tx, _ASKING_SECONDS)
        collection.lane(Work.PLAN).enqueue(tx)
        return lease.finish(tx)

    collection.store.transact(step)


def fill(collection: CollectionStore, lease: Lease) -> None:
    store, state, kind = collection.store, collection.state(), lease.lane.job
    settings, serving = state.record.settings, state.serving
    signal = next((each for each, k in optional(settings).items() if k == kind), None)
    runner = Runner(store, settings)
    # The plan queues them again once they need not wait.
    if not (signal and serving) or _must_wait(collection, state, signal):
        return store.transact(lease.finish)
    if runner.status(signal).progress:
        return store.transact(lease.finish)
    uploads = stored_uploads(collection, list(map(int, lease.items)))
    found = encode_files(
        list(uploads.values()), runner, load_model(collection, serving), only=signal
    )

    def commit(tx: Transaction) -> None:
        lease.finish(
            tx, [item for item in lease.items if int(item) in found or int(item) not in uploads]
        )
        collection.lane(Work.PLAN).enqueue(tx)
        living = Catalog(collection).living(tx, list(found))
        # What was stored for a file that has been deleted meanwhile may have missed its erasure.
        collection.lane(Work.ERASE).enqueue(tx, (uploads[e].image for e in found.keys() - living))
        if (now := collection.models(tx)[0]) is None or now.encoder != serving.encoder:
            return
        files = {
            entry: file
            for entry, file in found.items()
            if entry in living and isinstance(file, EncodedFile) and file.has(signal)
        }
        save_rows(tx, collection, serving.encoder, settings, files, only=signal)
        for entry, result in found.items():
            if isinstance(result, LookalikeError):
                log.error("Entry %d goes without its %s: %s", entry, signal.name, result)
        collection.coverage(serving.encoder, kind).fail(tx, living.keys() - files.keys())

    return store.transact(commit)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    if serving := collection.models(tx)[0]:
        collection.coverage(serving.encoder, lease.lane.job).fail(tx, map(int, lease.items))
    collection.lane(Work.PLAN).enqueue(tx)
