"""The scan for copies: each page or moment is a query, here or in another collection."""

import json
import time
from collections.abc import Iterator

from lookalike.api.errors import LookalikeError
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.ranking import Options
from lookalike.retrieval.search import MODES
from lookalike.storage.collections import CollectionGoneError, CollectionStore
from lookalike.storage.scans.history import FoundGroup
from lookalike.storage.scans.links import linked_groups
from lookalike_workers.files.extracts import obtain_extract
from lookalike_workers.files.stored import stored_uploads, unless_unreadable
from lookalike_workers.mirror.view import CollectionView, Selection, mirror_of
from lookalike_workers.scans.steps import Stage, Step

_SECONDS = 5
# Within a collection, the copies that one picture's query leaves out are linked by the others'.
_LIMIT_WITHIN, _LIMIT_AGAINST = 20, 200
_RECORDS_PER_READ = 1000


def _parts(step: Step) -> Iterator[str]:
    entries = step.entries()
    for start in range(0, len(entries), _RECORDS_PER_READ):
        step.check()
        some = stored_uploads(step.scan.collection, entries[start : start + _RECORDS_PER_READ])
        for entry, stored in some.items():
            # Two pictures that share one region, such as a header, are no copies of each other.
            whole = (n for n in range(stored.upload.part_count) if not stored.upload.part(n).region)
            yield from (f"{entry} {part}" for part in whole)


def _search(step: Step, item: str) -> bool:
    entry, part = map(int, item.split())
    view, against, query = _view(step), step.subject.against, None
    # Features of the kind that the other collection has, which are made now if need be.
    settings = view.generation.settings
    for stored in stored_uploads(step.scan.collection, [entry]).values():
        with unless_unreadable():
            query = QueryPicture.stored(view.model.encoder, obtain_extract(stored, settings, part))
            query.picture = stored.refinable(query.picture, part)
    if query:
        corpus = view.corpus(Selection(without=[] if against else [entry]))
        limit = _LIMIT_AGAINST if against else _LIMIT_WITHIN
        options = Options(limit, time.monotonic() + _SECONDS)
        hits = MODES["match"].search(corpus, query, options).hits
        if copies := [(h.entry, h.score) for h in hits if h.evidence and h.evidence.copy]:
            step.notes[f"copies {item}"] = json.dumps(copies)
    return True


def _view(step: Step) -> CollectionView:
    if not step.subject.against:
        return mirror_of(step.scan.collection).view()
    try:
        return mirror_of(CollectionStore(step.scan.collection.store, step.subject.against)).view()
    except CollectionGoneError:
        # Passed on, it would mean that our own collection is gone, and the job would never end.
        raise LookalikeError("collection_not_found", "The other collection is gone.") from None


def _group(step: Step) -> list[str]:
    items, found = list(_parts(step)), dict[int, dict[int, float]]()
    for item, note in zip(items, step.scan.notes(f"copies {each}" for each in items), strict=True):
        for copy, score in json.loads(note or "[]"):
            scores = found.setdefault(int(item.split()[0]), {})
            scores[copy] = max(score, scores.get(copy, 0))
    if step.subject.against:
        step.groups += (
            FoundGroup(first=first, turns=dict.fromkeys(scores, 0), scores=scores)
            for first, scores in found.items()
        )
    else:
        step.groups += linked_groups([(e, *copy) for e in found for copy in found[e].items()])
    return []


STAGES = (Stage("searching for copies", _parts, _search), Stage("grouping copies", _group))
