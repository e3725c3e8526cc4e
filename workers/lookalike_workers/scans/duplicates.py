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
from lookalike.retrieval.match import crowds
from lookalike.retrieval.match.duplicates import Duplication, Original, closest, confirm, covers
from lookalike.retrieval.match.sameness import likely_turns, may_be_same, sketch, turned
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.scans.history import FoundGroup, ScanStore
from lookalike_workers.files.stored import stored_uploads, unless_unreadable
from lookalike_workers.scans.steps import Stage, Step

_SECONDS_PER_PAIR = 30
# The pages or frames by which the members of a crowd are told apart, before all are compared.
_SKETCHED_PAGES = 8


class _Look(BaseModel):
    layout: str
    sha256: str
    discarded: bool
    linked: bool = False


class _Thumbnail(NamedTuple):
    pixels: Array
    sketch: Array


class _Crowd(BaseModel):
    """Each distinct file goes by one entry, and its `twins` have the same bytes."""

    twins: dict[int, list[int]]
    discarded: set[int]
    waiting: list[int] | None = None
    kept: dict[int, dict[int, int]] = {}
    """The spares of each file that is kept so far, with their turns."""
    displaced: set[int] = set()
    pixels: dict[int, int] = {}
    lineage: list[int] = []
    """All that have ever been kept, in that order."""


def _look(step: Step, item: str) -> bool:
    collection = step.scan.collection
    for entry, (image_id, upload) in Catalog(collection).by_entry([int(item)]).items():
        # A raw file is never a spare, and its preview proves nothing about another file.
        if upload.format != "RAW" and (thumbnail := _thumbnail(collection, entry)):
            layout = _text(crowds.layout(thumbnail.sketch).tobytes())
            discarded = is_discarded(image_id)
            look = _Look(
                layout=layout, sha256=upload.sha256, discarded=discarded, linked=upload.linked
            )
            step.notes[f"look {entry}"] = look.model_dump_json()
    return True


def _gather(step: Step) -> Iterator[str]:
    """Note the crowds. The files to measure are those that are not alone in theirs."""
    entries, layouts = [], bytearray()
    for entry, look in _looks(step, step.entries()):
        entries.append(entry)
        layouts += base64.b64decode(look.layout)
    table = np.frombuffer(layouts, np.uint8).reshape(-1, crowds.LAYOUT_LENGTH)
    found = crowds.gather(table, step.check)
    step.notes["crowds"] = str(len(found))
    for number, rows in enumerate(found):
        looks, same = dict(_looks(step, [entries[row] for row in rows])), dict[str, list[int]]()
        for entry in sorted(looks, key=lambda each: (looks[each].discarded, looks[each].linked)):
            same.setdefault(looks[entry].sha256, []).append(entry)
        twins = {first: rest for first, *rest in same.values()}
        crowd = _Crowd(twins=twins, discarded={each for each in twins if looks[each].discarded})
        step.notes[f"crowd {number}"] = crowd.model_dump_json()
        if len(twins) > 1:
            yield from map(str, twins)


def _looks(step: Step, entries: list[int]) -> Iterator[tuple[int, _Look]]:
    for entry, note in zip(entries, step.scan.notes(f"look {e}" for e in entries), strict=True):
        step.check()
        if note:
            yield entry, _Look.model_validate_json(note)


def _measure(step: Step, item: str) -> bool:
    for stored in stored_uploads(step.scan.collection, [int(item)]).values():
        with unless_unreadable(), stored.open() as media:
            if not media.holds_more:
                step.notes[f"merit {item}"] = json.dumps(Original(media).merit)
    return True


def _list_crowds(step: Step) -> Iterator[str]:
    return map(str, range(int(next(step.scan.notes(["crowds"])) or 0)))


def _settle(step: Step, item: str) -> bool:
    crowd = _Crowd.model_validate_json(next(step.scan.notes([f"crowd {item}"])) or "")
    if crowd.waiting is None:
        notes = zip(crowd.twins, step.scan.notes(f"merit {e}" for e in crowd.twins), strict=True)
        merits = {entry: json.loads(note) for entry, note in notes if note}
        best_first = sorted(merits, key=merits.__getitem__, reverse=True)
        crowd.waiting = sorted(best_first, key=crowd.discarded.__contains__)
        crowd.pixels = {entry: merit[0] for entry, merit in merits.items()}
    most = max(crowd.pixels.values(), default=0)
    lineage = _lineage(step, crowd, crowds.sketch_side(most))
    while crowd.waiting:
        entry = crowd.waiting.pop(0)
        shrunk = crowd.pixels[entry] < most
        nearest, peculiarity = lineage.place(entry, shrunk) if lineage else (list(crowd.kept), None)
        rivals = [rival for rival in nearest if rival in crowd.kept]
        found = closest((rival, _compare(step, rival, entry)) for rival in rivals)
        joined = found and _join(crowd, entry, *found)
        if not joined and entry not in crowd.discarded:
            crowd.kept[entry] = {}
        if lineage and peculiarity and entry in crowd.kept and entry not in crowd.lineage:
            lineage.add(entry, peculiarity)
            crowd.lineage.append(entry)
            step.notes[f"peculiarity {entry}"] = _text(peculiarity.dump())
        if crowd.waiting and step.is_over:
            step.notes[f"crowd {item}"] = crowd.model_dump_json()
            return False
    step.groups += _groups(crowd)
    return True


def _lineage(step: Step, crowd: _Crowd, side: int) -> crowds.Lineage | None:
    """As the steps so far have left it. A crowd of two has no choice of what to compare."""
    if len(crowd.twins) <= 2 or not crowd.waiting:
        return None
    crowd.lineage = crowd.lineage or crowd.waiting[:1]
    first, *rest = crowd.lineage
    lineage = crowds.Lineage(partial(_sketches, step.scan, side), first)
    for entry, note in zip(rest, step.scan.notes(f"peculiarity {e}" for e in rest), strict=True):
        lineage.add(entry, crowds.Peculiarity.load(base64.b64decode(note or "")))
    return lineage


def _join(crowd: _Crowd, entry: int, kept: int, found: Duplication) -> bool:
    """Make a file the spare of one that is kept or, if it is the better, put it in its place."""
    if entry in crowd.discarded or covers(found.ours, found.theirs):
        crowd.kept[kept][entry] = found.turn
    elif entry not in crowd.displaced and covers(found.theirs, found.ours):
        # Its spares have not been compared with the new one, so they all wait again.
        again = [kept, *crowd.kept.pop(kept)]
        crowd.waiting, crowd.kept[entry] = again + (crowd.waiting or []), {}
        crowd.displaced.update(again)
    else:
        return False
    return True


def _compare(step: Step, kept: int, entry: int) -> Duplication | None:
    collection, deadline = step.scan.collection, time.monotonic() + _SECONDS_PER_PAIR

    def in_time() -> bool:
        step.check()
        return time.monotonic() < deadline

    ours, theirs = (_thumbnail(collection, each) for each in (kept, entry))
    if ours is None or theirs is None:
        return None
    turns = likely_turns(ours.sketch, theirs.sketch)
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
        turns = dict.fromkeys(crowd.twins[first], 0)
        for spare, turn in crowd.kept.get(first, {}).items():
            turns |= dict.fromkeys([spare, *crowd.twins[spare]], turn)
        if turns:
            yield FoundGroup(first=first, turns=turns)


@lru_cache(maxsize=64)
def _thumbnail(collection: CollectionStore, entry: int) -> _Thumbnail | None:
    for stored in stored_uploads(collection, [entry]).values():
        with unless_unreadable():
            pixels = stored.thumbnail().pixels
            return _Thumbnail(pixels, sketch(pixels))
    return None


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


@lru_cache(maxsize=16)
def _sketches(scan: ScanStore, side: int, entry: int) -> list[Array]:
    for stored in stored_uploads(scan.collection, [entry]).values():
        with unless_unreadable(), stored.open() as media:
            pages = islice(Original(media).pages(), _SKETCHED_PAGES)
            return [sketch(page.pixels, side) for page in pages]
    return []


STAGES = (
    Stage("looking at thumbnails", lambda step: map(str, step.entries()), _look),
    Stage("measuring likely duplicates", _gather, _measure),
    Stage("comparing originals", _list_crowds, _settle),
)
