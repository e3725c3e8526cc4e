"""Carrying out a restore, an undo, the resolving of all groups, or a labelling."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from lookalike.schemas import Error, Metadata
from lookalike.storage.adding.intake import CHUNK
from lookalike.storage.documents import MODEL_LABEL, Upload
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.edits import Editor
from lookalike.storage.files.restoring import CHANGED_SINCE, restore
from lookalike.storage.files.undo import Undo
from lookalike.storage.scans.reviews import Findings, label_hashes
from lookalike.storage.scans.spares import resolve_next
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike.storage.work.jobs import FileOutcome, JobStore
from lookalike.storage.work.turns import Stage, Turn

T = TypeVar("T")

_PAUSE_SECONDS = 0.25
_NO_SUGGESTION = Error(code="no_suggestion", message="The review suggests no label for it.")


def restore_stages(bundle: Bundle) -> list[Stage]:
    return _stages("restoring", bundle, _restore)


def undo_stages(bundle: Bundle) -> list[Stage]:
    edits, pictures = (partial(_undo_items, a) for a in (Undo.revert_edits, Undo.take_out_indexed))
    return _stages("undoing", bundle, edits, _undo_binning, pictures)


def resolve_stages(bundle: Bundle) -> list[Stage]:
    return _stages("resolving", bundle, _resolve)


def label_stages(bundle: Bundle) -> list[Stage]:
    return _stages("labelling", bundle, _apply_suggestions if bundle.suggestions else _give_label)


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


def _give_label(bundle: Bundle, turn: Turn) -> None:
    def fields_for(picture: Upload) -> Metadata:
        # A person who repeats a model's label confirms it.
        confirmed: Metadata = {"label_source": None} if picture.label_source else {}
        return {"label": bundle.label, **confirmed}

    _label(bundle, turn, bundle.entries, fields_for)


def _apply_suggestions(bundle: Bundle, turn: Turn) -> None:
    assert bundle.suggestions
    findings = Findings.named(turn.collection, bundle.suggestions.kind, bundle.name)
    found = findings.select(bundle.suggestions)
    found = found[found["suggested"] != 0]
    listed = set(found["entry"].tolist())
    # A label that is set from now on has a barrier against this bundle.
    holding = {entry: rest for entry, *rest in found[findings.holding(found)].tolist()}
    turn.extend_after_seek()

    def fields_for(picture: Upload) -> Metadata | Error:
        label, suggested, _ = holding.get(picture.number, (None, 0, 0))
        if label_hashes([picture.label])[0] == label:
            return {"label": findings.names[suggested]} | MODEL_LABEL
        return CHANGED_SINCE if picture.number in listed else _NO_SUGGESTION

    _label(bundle, turn, bundle.entries or found["entry"].tolist(), fields_for)


def _label(
    bundle: Bundle,
    turn: Turn,
    entries: Sequence[int],
    fields_for: Callable[[Upload], Metadata | Error],
) -> None:
    """`fields_for` gives a picture's new label, or the reason to skip it."""
    editor = Editor.of(turn.collection, bundle.sent, turn.job.id)

    def change(draft: Draft, some: Sequence[int]) -> None:
        for image_id, picture in draft.catalog.by_entry(some).values():
            if draft.job.items(draft.tx, [image_id]) != [None]:
                continue  # This step is being repeated.
            before = draft.record(image_id)
            latest = before.latest
            fields: Metadata | Error = CHANGED_SINCE
            if latest and latest.number == picture.number and editor.may_set(latest, "label"):
                fields = fields_for(latest)
            if isinstance(fields, Error):
                draft.job.record(draft.tx, FileOutcome(id=image_id, status="skipped", error=fields))
            elif (after := editor.record(before, fields)) != before:
                draft.put(Revision(image_id, after), None)
                draft.report_update(image_id)
            else:
                draft.job.record(draft.tx, FileOutcome(id=image_id, status="unchanged"))

    for start in range(int(turn.position or 0), len(entries), CHUNK):
        _commit(turn, change, entries[start : start + CHUNK])
        turn.advance(str(start + CHUNK))


def _commit(turn: Turn, act: Callable[[Draft, Sequence[T]], None], items: Sequence[T]) -> None:
    def change(tx: Transaction, some: Sequence[T]) -> None:
        if not turn.job.is_cancelled(tx):
            act(draft := Draft(tx, Catalog(turn.collection), turn.job), some)
            draft.write()

    turn.collection.store.transact_each(change, items, grows=True)
