"""Listing the discovered groups. New pictures are placed by the network, so only shards know."""

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.index.rows import part_of
from lookalike.index.shards import Shard, lookup
from lookalike.schemas import DiscoveredGroup, Image, Page
from lookalike.storage.catalog import Catalog, describe_image
from lookalike.storage.collections import CollectionStore
from lookalike.storage.queries import GroupsRequest
from lookalike_workers.mirror.view import CollectionView, mirror_of


def answer_groups(
    collection: CollectionStore, request: GroupsRequest
) -> Page[DiscoveredGroup] | Page[Image]:
    view = mirror_of(collection).view()
    grouping = view.model.groupings.get("discovered")
    names = grouping.names.tolist() if grouping else []
    start, end = request.cursor, request.cursor + request.limit
    if request.group is None:
        return _list_groups(view, Catalog(collection), names, start, end)
    if request.group not in names:
        raise LookalikeError("group_not_found", f"There is no discovered group {request.group}.")
    entries = np.sort(np.concatenate(view.shards().ask(_members, names.index(request.group), end)))
    found = Catalog(collection).by_entry(entries[start:end].tolist()).values()
    images = [describe_image(view.state.record, *each) for each in found]
    return Page[Image](items=images, next_cursor=str(end) if len(entries) > end else None)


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
    """Each group's size and its lowest entry, shape (2, count)."""
    entries, groups = _placed(shard)
    firsts = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(firsts, groups, entries)
    return np.stack([np.bincount(groups, minlength=count), firsts])


@lookup
def _members(shard: Shard, group: int, end: int) -> Array:
    """The lowest entries, and one more than a page that stops at `end` needs."""
    entries, groups = _placed(shard)
    return np.sort(entries[groups == group])[: end + 1]


def _placed(shard: Shard) -> tuple[Array, Array]:
    """Each file's entry and group. A file goes by its first part."""
    slots = np.flatnonzero(shard.allowed)
    rows = shard.index.rows(slots)
    return rows[part_of(rows) == 0], shard.place("discovered", slots[part_of(rows) == 0])
