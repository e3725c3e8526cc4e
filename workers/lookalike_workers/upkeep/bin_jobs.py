"""Carrying out a restore, an undo or the resolving of all groups, a step at a time.

A step takes the position that the one before it gave, and gives the next, or None at the end.
After a crash some steps are taken again, so each must bear that.
"""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from lookalike.storage.adding.bundles import Bundles
from lookalike.storage.adding.intake import CHUNK
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Bundle
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.restoring import restore
from lookalike.storage.files.undo import Undo
from lookalike.storage.scans.spares import resolve_next
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore

T = TypeVar("T")

_TURN_SECONDS, _PAUSE_SECONDS = 3, 0.25


def carry_out_bin_job(
    collection: CollectionStore, job: JobStore, bundle: Bundle
) -> tuple[str | None, float]:
    """One turn. Returns the position reached, or None at the end, and how long to wait."""
    earlier = (b for b in Bundles(collection).queued().values() if b.sent < bundle.number)
    if any(each.changes_pictures for each in earlier):
        return bundle.position, _PAUSE_SECONDS
    step, deadline = _STEPS[bundle.kind], time.monotonic() + _TURN_SECONDS
    position: str | None = bundle.position
    while position is not None and time.monotonic() < deadline:
        position = step(collection, job, bundle.but(position=position))
    return position, 0


def _restore(collection: CollectionStore, job: JobStore, bundle: Bundle) -> str | None:
    start = int(bundle.position or 0)

    def change(draft: Draft, entries: Sequence[int]) -> None:
        restore(draft, Bin(collection).read(draft.tx, entries), bundle.sent)

    _commit(collection, job, change, bundle.entries[start : start + CHUNK])
    return str(start + CHUNK) if bundle.entries[start + CHUNK :] else None


def _undo(collection: CollectionStore, job: JobStore, bundle: Bundle) -> str | None:
    done, bin = JobStore(collection.store, bundle.name), Bin(collection)
    undo = Undo(done, bundle.sent)
    stage, _, start = (bundle.position or "edits").partition(" ")

    def restore_binned(draft: Draft, entries: Sequence[int]) -> None:
        undo.restore_binned(draft, bin.read(draft.tx, entries))

    if stage == "bin":
        found, cursor = bin.latest(start, CHUNK) if done.state().binned else ([], None)
        entries = [each.upload.number for each in found if each.job == done.id]
        _commit(collection, job, restore_binned, entries)
        cursor = cursor if all(map(undo.reaches, found)) else None
    else:
        items, cursor = done.outcomes(None, start, CHUNK)
        act = undo.revert_edits if stage == "edits" else undo.take_out_indexed
        _commit(collection, job, act, items)
    return f"{stage} {cursor}" if cursor else {"edits": "bin", "bin": "pictures"}.get(stage)


def _resolve(collection: CollectionStore, job: JobStore, bundle: Bundle) -> str | None:
    reached = resolve_next(collection, job, bundle.name, int(bundle.position or 0))
    return None if reached is None else str(reached)


def _commit(
    collection: CollectionStore,
    job: JobStore,
    act: Callable[[Draft, Sequence[T]], None],
    items: Sequence[T],
) -> None:
    def change(tx: Transaction, some: Sequence[T]) -> None:
        if not job.is_cancelled(tx):
            act(draft := Draft(tx, Catalog(collection), job), some)
            draft.write()

    collection.store.transact_each(change, items, grows=True)


_STEPS = {"restore": _restore, "undo": _undo, "resolve": _resolve}
