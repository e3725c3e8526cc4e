"""Carrying out a restore, an undo or the resolving of all groups."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from lookalike.storage.adding.intake import CHUNK
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.restoring import restore
from lookalike.storage.files.undo import Undo
from lookalike.storage.scans.spares import resolve_next
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike.storage.work.jobs import FileOutcome, JobStore
from lookalike.storage.work.turns import Stage, Turn

T = TypeVar("T")

_PAUSE_SECONDS = 0.25


def restore_stages(bundle: Bundle) -> list[Stage]:
    return _stages("restoring", bundle, _restore)


def undo_stages(bundle: Bundle) -> list[Stage]:
    edits, pictures = (partial(_undo_items, a) for a in (Undo.revert_edits, Undo.take_out_indexed))
    return _stages("undoing", bundle, edits, _undo_binning, pictures)


def resolve_stages(bundle: Bundle) -> list[Stage]:
    return _stages("resolving", bundle, _resolve)


def _stages(name: str, bundle: Bundle, *runs: Callable[[Bundle, Turn], None]) -> list[Stage]:
    return [Stage(name, partial(run, bundle)) for run in (_wait_for_earlier, *runs)]


def _wait_for_earlier(bundle: Bundle, turn: Turn) -> None:
    if any(map(bundle.waits_for, Bundles(turn.collection).queued().values())):
        turn.wait(_PAUSE_SECONDS)


def _restore(bundle: Bundle, turn: Turn) -> None:
    def change(draft: Draft, entries: Sequence[int]) -> None:
        restore(draft, Bin(turn.collection).read(draft.tx, entries), bundle.sent)

    for start in range(int(turn.position or 0), len(bundle.entries), CHUNK):
        _commit(turn, change, bundle.entries[start : start + CHUNK])
        turn.advance(str(start + CHUNK))


def _undo_items(
    act: Callable[[Undo, Draft, Sequence[FileOutcome]], None], bundle: Bundle, turn: Turn
) -> None:
    undo = Undo(JobStore(turn.collection.store, bundle.name), bundle.sent)

    def step(position: str) -> str | None:
        items, cursor = undo.done.outcomes(None, position, CHUNK)
        _commit(turn, partial(act, undo), items)
        return cursor

    turn.repeat(step)


def _undo_binning(bundle: Bundle, turn: Turn) -> None:
    undo = Undo(JobStore(turn.collection.store, bundle.name), bundle.sent)
    bin = Bin(turn.collection)

    def change(draft: Draft, entries: Sequence[int]) -> None:
        undo.restore_binned(draft, bin.read(draft.tx, entries))

    def step(position: str) -> str | None:
        found, cursor = bin.latest(position, CHUNK)
        _commit(turn, change, [each.upload.number for each in found if each.job == undo.done.id])
        return cursor if all(map(undo.reaches, found)) else None

    if undo.done.state().binned:
        turn.repeat(step)


def _resolve(bundle: Bundle, turn: Turn) -> None:
    def step(position: str) -> str | None:
        reached = resolve_next(turn.collection, turn.job, bundle.name, int(position or 0))
        return None if reached is None else str(reached)

    turn.repeat(step)


def _commit(turn: Turn, act: Callable[[Draft, Sequence[T]], None], items: Sequence[T]) -> None:
    def change(tx: Transaction, some: Sequence[T]) -> None:
        if not turn.job.is_cancelled(tx):
            act(draft := Draft(tx, Catalog(turn.collection), turn.job), some)
            draft.write()

    turn.collection.store.transact_each(change, items, grows=True)
