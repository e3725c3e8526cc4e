"""Listing the discovered groups. New pictures are placed by the network, so only shards know."""

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.api.names import GroupKind
from lookalike.compute.arrays import Array
from lookalike.index.rows import NO_ROWS, part_of
from lookalike.index.shards import Shard, lookup
from lookalike.retrieval.objects.grouping import UNLABELLED, Judgement
from lookalike.schemas import DiscoveredGroup, Image, Page, PredictedGroup
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog, describe_image
from lookalike.storage.search.queries import GroupsRequest
from lookalike_workers.mirror.view import CollectionView, mirror_of

# Placing a picture takes about 20 microseconds, once in each process.
_COUNTED, _PLACED_AT_ONCE = 32_768, 4096
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def answer_groups(
    collection: CollectionStore, request: GroupsRequest
) -> Page[DiscoveredGroup] | Page[Image]:
    view = mirror_of(collection).view()
    grouping = view.model.groupings.get("discovered")
    names = grouping.names.tolist() if grouping else []
    start, end = request.cursor, request.cursor + request.limit
    if request.group is None:
        return _list_groups(view, Catalog(collection), names, start, end)
    entries = _group_members(view, request.group, end) if request.group in names else NO_ROWS
    if not len(entries):
        raise LookalikeError("group_not_found", f"There is no discovered group {request.group}.")
    found = Catalog(collection).by_entry(entries[start:end].tolist()).values()
    images = [describe_image(view.state.record, *each) for each in found]
    return Page[Image](items=images, next_cursor=str(end) if len(entries) > end else None)


def predicted_group(
    view: CollectionView, kind: GroupKind, judged: Judgement
) -> PredictedGroup | None:
    """The network knows every group, but a key hears only of those with a picture that it sees."""
    if not view.collection.key_filter:
        return PredictedGroup(kind=kind, name=judged.name, confidence=judged.confidence)
    names = view.model.groupings[kind].names
    if kind == "labels":
        seen = np.isin(names, [UNLABELLED, *Catalog(view.collection).labels()])
    else:
        seen = np.array(view.shards().ask(_tally, len(names)))[:, 0].sum(axis=0) > 0
    if not (odds := judged.probabilities * seen).any():
        return None
    confidence = judged.confidence * odds.max() / judged.probabilities.max()
    return PredictedGroup(kind=kind, name=str(names[odds.argmax()]), confidence=confidence)


def _group_members(view: CollectionView, name: str, end: int) -> Array:
    group = view.model.groupings["discovered"].names.tolist().index(name)
    return np.sort(np.concatenate(view.shards().ask(_members, group, end)))


def _list_groups(
    view: CollectionView, catalog: Catalog, names: list[str], start: int, end: int
) -> Page[DiscoveredGroup]:
    if not names:
        return Page[DiscoveredGroup](items=[])
    tallies = np.array(view.shards().ask(_tally, len(names)))
    sizes, firsts = tallies[:, 0].sum(axis=0), tallies[:, 1].min(axis=0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    found = catalog.by_entry(firsts[order[start:end]].tolist())
    covers = {entry: describe_image(view.state.record, *each) for entry, each in found.items()}
    groups = [
        DiscoveredGroup(name=names[group], images=sizes[group], cover=covers.get(firsts[group]))
        for group in order[start:end]
    ]
    return Page[DiscoveredGroup](items=groups, next_cursor=str(end) if len(order) > end else None)


@lookup
def _tally(shard: Shard, count: int) -> Array:
    """Each group's size and its lowest entry, shape (2, count). A large shard counts a sample."""
    entries, slots = _files(shard)
    # The sample goes by entry, so that it stays the same as files come and go.
    step = 2 ** (len(entries) // _COUNTED).bit_length()
    sampled = np.floor(entries * _GOLDEN_RATIO % 1 * step) == 0
    groups, firsts = (
        shard.place("discovered", slots[sampled]),
        np.full(count, np.iinfo(np.int64).max),
    )
    np.minimum.at(firsts, groups, entries[sampled])
    return np.stack([step * np.bincount(groups, minlength=count), firsts])


@lookup
def _members(shard: Shard, group: int, end: int) -> Array:
    """The lowest entries, and one more than a page that stops at `end` needs."""
    (entries, slots), members = _files(shard), NO_ROWS
    for start in range(0, len(entries), _PLACED_AT_ONCE):
        run = slice(start, start + _PLACED_AT_ONCE)
        members = np.append(members, entries[run][shard.place("discovered", slots[run]) == group])
        if len(members) > end:
            break
    return members[: end + 1]


def _files(shard: Shard) -> tuple[Array, Array]:
    """The entries, ascending, each with the slot of its first part."""
    slots = np.flatnonzero(shard.allowed)
    rows = shard.index.rows(slots)
    order = np.argsort(rows, kind="stable")[: np.count_nonzero(part_of(rows) == 0)]
    return rows[order], slots[order]
