"""The scan for duplicates. It reads thumbnails and originals, and needs no index.

Pictures are gathered into crowds by their layouts. A crowd's members are measured, and then taken
best first: each becomes the spare of the closest that is kept, or is kept itself.
"""

import base64
import json
import time
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from lookalike.api.ids import is_discarded
from lookalike.compute.arrays import Array
from lookalike.retrieval.duplicates import crowds
from lookalike.retrieval.duplicates.confirming import (
    Duplication,
    Original,
    Traits,
    closest,
    confirm,
)
from lookalike.retrieval.duplicates.keeping import judge
from lookalike.retrieval.pixels.sameness import likely_turns, may_be_same, miniature, turned
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.originals import open_original
from lookalike.storage.scans.history import FoundGroup, ScanStore
from lookalike_workers.files.stored import open_guarded, stored_uploads, unless_unreadable
from lookalike_workers.scans.companions import shared_stems
from lookalike_workers.scans.steps import Stage, Step

_SECONDS_PER_PAIR = 30
# Neighbours within a crowd are found by this many pages or frames. Confirming then compares all.
_MINIATURE_PAGES = 8
_ACCOMPANIED = "Another file of its name may belong with it: a clip, a raw file or a sidecar."


class _Summary(BaseModel):
    id: str
    layout: str
    sha256: str
    linked: bool
    uploaded: bool


class _Thumbnail(NamedTuple):
    pixels: Array
    miniature: Array


class _Crowd(BaseModel):
    """The progress on one crowd. `twins` maps each distinct file to others with the same bytes."""

    twins: dict[int, list[int]]
    discarded: set[int]
    stems: dict[int, str]
    """Of the entries that have companion files."""
    waiting: list[int] | None = None
    kept: dict[int, dict[int, tuple[int, str | None]]] = {}
    """The spares of each file that is kept so far, each with its turn and its doubt."""
    displaced: set[int] = set()
    """Files that were sent back to wait. They may not displace another, so that the work ends."""
    pixels: dict[int, int] = {}
    ever_kept: list[int] = []
    """In the order in which they were first kept. The neighbour finder is rebuilt from these."""


def _summarise(step: Step, item: str) -> bool:
    collection = step.scan.collection
    for entry, (image_id, upload) in Catalog(collection).by_entry([int(item)]).items():
        # A raw file is never a spare, and its preview proves nothing about another file.
        if upload.format != "RAW" and (thumbnail := _thumbnail(collection, entry)):
            layout = _base64(crowds.layout(thumbnail.miniature).tobytes())
            summary = _Summary(
                id=image_id,
                layout=layout,
                sha256=upload.sha256,
                linked=upload.linked,
                uploaded=not upload.origin,
            )
            step.notes[f"look {entry}"] = summary.model_dump_json()
    return True


def _gather(step: Step) -> Iterator[str]:
    """Note the crowds. The files to measure are those that are not alone in theirs."""
    entries, layouts = [], bytearray()
    for entry, summary in _summaries(step, step.entries()):
        entries.append(entry)
        layouts += base64.b64decode(summary.layout)
    table = np.frombuffer(layouts, np.uint8).reshape(-1, crowds.LAYOUT_LENGTH)
    found = crowds.gather(table, step.check)
    step.notes["crowds"] = str(len(found))
    crowded = [entries[row] for rows in found for row in rows]
    stems = shared_stems(step, {entry: summary.id for entry, summary in _summaries(step, crowded)})
    for number, rows in enumerate(found):
        summaries = dict(_summaries(step, [entries[row] for row in rows]))
        same = dict[str, list[int]]()
        discarded = {entry for entry in summaries if is_discarded(summaries[entry].id)}
        # Of equal files, the first is kept.
        ranks = {
            e: (e in discarded, f.linked, f.uploaded, e not in stems) for e, f in summaries.items()
        }
        for entry in sorted(ranks, key=ranks.__getitem__):
            same.setdefault(summaries[entry].sha256, []).append(entry)
        twins = {first: rest for first, *rest in same.values()}
        own = {entry: stems[entry] for entry in summaries if entry in stems}
        crowd = _Crowd(twins=twins, discarded=discarded, stems=own)
        step.notes[f"crowd {number}"] = crowd.model_dump_json()
        if len(twins) > 1:
            yield from map(str, twins)


def _summaries(step: Step, entries: list[int]) -> Iterator[tuple[int, _Summary]]:
    for entry, note in zip(entries, step.scan.notes(f"look {e}" for e in entries), strict=True):
        step.check()
        if note:
            yield entry, _Summary.model_validate_json(note)


def _measure(step: Step, item: str) -> bool:
    for stored in stored_uploads(step.scan.collection, [int(item)]).values():
        with (
            unless_unreadable(),
            open_original(stored.collection, stored.image, stored.upload) as file,
            open_guarded(file, stored.collection.store.settings) as media,
        ):
            if not media.holds_more:
                step.notes[f"traits {item}"] = json.dumps(Original(media).traits(file))
    return True


def _traits(step: Step, entries: list[int]) -> dict[int, Traits]:
    notes = zip(entries, step.scan.notes(f"traits {entry}" for entry in entries), strict=True)
    return {entry: Traits(*json.loads(note)) for entry, note in notes if note}


def _list_crowds(step: Step) -> Iterator[str]:
    return map(str, range(int(next(step.scan.notes(["crowds"])) or 0)))


def _choose_spares(step: Step, item: str) -> bool:
    crowd = _Crowd.model_validate_json(next(step.scan.notes([f"crowd {item}"])) or "")
    if crowd.waiting is None:
        traits = _traits(step, list(crowd.twins))
        ranks = {
            entry: (entry not in crowd.discarded, each.pixels, entry in crowd.stems, each.merit)
            for entry, each in traits.items()
        }
        crowd.waiting = sorted(ranks, key=ranks.__getitem__, reverse=True)
        crowd.pixels = {entry: each.pixels for entry, each in traits.items()}
    most = max(crowd.pixels.values(), default=0)
    finder = _neighbour_finder(step, crowd, crowds.miniature_side(most))
    while crowd.waiting:
        entry = crowd.waiting.pop(0)
        nearest, differences = list(crowd.kept), None
        if finder:
            nearest, differences = finder.nearest(entry, shrunk=crowd.pixels[entry] < most)
        candidates = [each for each in nearest if each in crowd.kept]
        found = closest((each, _compare(step, each, entry)) for each in candidates)
        if found:
            _join(step, crowd, entry, *found)
        elif entry not in crowd.discarded:
            crowd.kept[entry] = {}
        if finder and differences and entry in crowd.kept and entry not in crowd.ever_kept:
            finder.add(entry, differences)
            crowd.ever_kept.append(entry)
            step.notes[f"differences {entry}"] = _base64(differences.dump())
        if crowd.waiting and step.is_over:
            step.notes[f"crowd {item}"] = crowd.model_dump_json()
            return False
    step.groups += _groups(crowd)
    return True


def _neighbour_finder(step: Step, crowd: _Crowd, side: int) -> crowds.NeighbourFinder | None:
    """Rebuilt from earlier steps' notes. A crowd of two needs none, as it has only one pair."""
    if len(crowd.twins) <= 2 or not crowd.waiting:
        return None
    crowd.ever_kept = crowd.ever_kept or crowd.waiting[:1]
    first, *rest = crowd.ever_kept
    finder = crowds.NeighbourFinder(partial(_miniatures, step.scan, side), first)
    for entry, note in zip(rest, step.scan.notes(f"differences {e}" for e in rest), strict=True):
        finder.add(entry, crowds.CellDifferences.load(base64.b64decode(note or "")))
    return finder


def _join(step: Step, crowd: _Crowd, entry: int, kept: int, found: Duplication) -> None:
    """Make a file the spare of one that is kept or, if it is the better, put it in its place."""
    judgement = judge(found, *(each.extras for each in _traits(step, [kept, entry]).values()))
    if judgement.prefers_spare and entry not in crowd.discarded and entry not in crowd.displaced:
        # Its spares have not been compared with the new one, so they all wait again.
        again = [kept, *crowd.kept.pop(kept)]
        crowd.waiting, crowd.kept[entry] = again + (crowd.waiting or []), {}
        crowd.displaced.update(again)
    else:
        crowd.kept[kept][entry] = found.turn, judgement.doubt


def _compare(step: Step, kept: int, entry: int) -> Duplication | None:
    collection, deadline = step.scan.collection, time.monotonic() + _SECONDS_PER_PAIR

    def in_time() -> bool:
        step.check()
        return time.monotonic() < deadline

    ours, theirs = (_thumbnail(collection, each) for each in (kept, entry))
    if ours is None or theirs is None:
        return None
    turns = likely_turns(ours.miniature, theirs.miniature)
    if not any(may_be_same(ours.pixels, turned(theirs.pixels, turn)) for turn in turns):
        return None
    stored = stored_uploads(collection, [kept, entry])
    if len(stored) < 2:
        return None
    with unless_unreadable(), stored[kept].open() as one, stored[entry].open() as other:
        return confirm(Original(one), Original(other), in_time)
    return None


def _groups(crowd: _Crowd) -> Iterator[FoundGroup]:
    spares = {spare for each in crowd.kept.values() for spare in each}
    for first in crowd.twins.keys() - spares - crowd.discarded:
        turns, doubts = dict.fromkeys(crowd.twins[first], 0), dict[int, str]()
        for spare, (turn, doubt) in crowd.kept.get(first, {}).items():
            files = [spare, *crowd.twins[spare]]
            turns |= dict.fromkeys(files, turn)
            doubts |= dict.fromkeys(files, doubt) if doubt else {}
        for spare in turns.keys() & crowd.stems.keys():
            if crowd.stems[spare] != crowd.stems.get(first):
                doubts[spare] = _ACCOMPANIED
        if turns:
            yield FoundGroup(first=first, turns=turns, doubts=doubts)


@lru_cache(maxsize=64)
def _thumbnail(collection: CollectionStore, entry: int) -> _Thumbnail | None:
    for stored in stored_uploads(collection, [entry]).values():
        with unless_unreadable():
            pixels = stored.thumbnail().pixels
            return _Thumbnail(pixels, miniature(pixels))
    return None


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


@lru_cache(maxsize=16)
def _miniatures(scan: ScanStore, side: int, entry: int) -> list[Array]:
    for stored in stored_uploads(scan.collection, [entry]).values():
        with unless_unreadable(), stored.open() as media:
            pages = islice(Original(media).pages(), _MINIATURE_PAGES)
            return [miniature(page.pixels, side) for page in pages]
    return []


STAGES = (
    Stage("looking at thumbnails", lambda step: map(str, step.entries()), _summarise),
    Stage("measuring likely duplicates", _gather, _measure),
    Stage("comparing originals", _list_crowds, _choose_spares),
)
