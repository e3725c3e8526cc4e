"""Listing the discovered groups. New pictures are placed by the network, so only a mirror knows."""

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Group, Image, Page
from lookalike.storage.catalog import Catalog, describe_image
from lookalike.storage.collections import CollectionStore
from lookalike.storage.queries import GroupsRequest
from lookalike_workers.mirror.view import mirror_of


def answer_groups(collection: CollectionStore, request: GroupsRequest) -> Page[Group] | Page[Image]:
    view = mirror_of(collection).view()
    grouping, alive = view.model.groupings.get("discovered"), view.index.alive
    names = grouping.names.tolist() if grouping else []
    placed = view.placed("discovered")[alive] if grouping and alive.any() else np.empty(0, int)
    start, end = request.cursor, request.cursor + request.limit
    if request.group is None:
        sizes = np.bincount(placed, minlength=len(names))
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        groups = [Group(name=names[group], images=sizes[group]) for group in order[start:end]]
        return Page[Group](items=groups, next_cursor=str(end) if len(order) > end else None)
    if request.group not in names:
        raise LookalikeError("group_not_found", f"There is no discovered group {request.group}.")
    entries = np.sort(view.index.entries[alive][placed == names.index(request.group)])
    found = Catalog(collection).by_entry(entries[start:end].tolist()).values()
    images = [describe_image(view.state.record.name, *each) for each in found]
    return Page[Image](items=images, next_cursor=str(end) if len(entries) > end else None)
