"""Merging segments of similar size, and rewriting those with deleted or replaced rows."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from lookalike.index.segments import merge_segments
from lookalike.index.sketches import with_sketches
from lookalike.service.settings import KB
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.ledger import Lease
from lookalike.storage.search.index import IndexStore, SegmentInfo, Snapshot
from lookalike.storage.servers.transaction import Transaction
from lookalike_workers.mirror.stored_arrays import load_segment, save_segment

# Larger segments have longer lists, which are quicker to scan. But a merge holds about three times
# its result in memory, and erasing one picture rewrites its segment.
MAX_ROWS = 32_768
# A larger row counts as several. This is a little more than a 640 x 480 photo's.
_ROW_BYTES = 24 * KB
# Each picture is rewritten about four times on its way from a batch to a full segment.
_FAN_IN_BITS = 3


def merge(collection: CollectionStore, lease: Lease) -> None:
    """One merge a turn. A collection has one such item of work, so merges never collide."""
    index = IndexStore(collection)
    snapshot = index.snapshot()
    state = snapshot.state
    if outdated := [n for n, info in snapshot.segments.items() if not _is_in_use(info, state)]:
        _replace(collection, lease, snapshot, outdated, keep=False)
    elif state.purge_wanted > state.purged:
        for number in list(snapshot.segments):
            if _obsolete(index, snapshot, number):
                _replace(collection, lease, snapshot, [number])
                snapshot = index.snapshot()
        index.erase_unused()

        def purged(tx: Transaction) -> None:
            lease.check(tx)
            collection.put(tx, purged=state.purge_wanted)

        collection.store.transact(purged)
    elif chosen := choose_merge(snapshot.segments):
        _replace(collection, lease, snapshot, chosen)
    else:
        return collection.store.transact(lease.finish)
    return collection.store.transact(lease.postpone)


def _is_in_use(info: SegmentInfo, state: State) -> bool:
    is_retired = info.is_backfill and not set(info.signals.values()) <= set(state.kinds)
    return not is_retired and any(each.encoder == info.encoder for each in state.generations)


def choose_merge(segments: dict[int, SegmentInfo]) -> list[int]:
    """Segments that hold the same and have a similar size, if there are enough of them, or none."""
    tiers, sizes = defaultdict(list), {}
    for number, info in segments.items():
        sizes[number] = max(info.rows, (info.postings_bytes + info.columns_bytes) // _ROW_BYTES)
        if sizes[number] <= MAX_ROWS // 2:
            tier = (sizes[number].bit_length() - 1) // _FAN_IN_BITS
            tiers[tier, info.encoder, info.is_backfill, *sorted(info.signals.values())].append(
                number
            )
    for _, numbers in sorted(tiers.items()):
        totals = list(accumulate(sizes[number] for number in numbers))
        if len(numbers) >= 2**_FAN_IN_BITS or totals[-1] >= MAX_ROWS:
            return [n for n, total in zip(numbers, totals, strict=True) if total <= MAX_ROWS]
    return []


def _obsolete(index: IndexStore, snapshot: Snapshot, number: int) -> list[int]:
    """A segment's entries that are deleted, or that a later encoding in another has replaced."""
    ours, written = snapshot.segments[number], index.entries(number)
    obsolete = [entry for entry in written if not snapshot.is_alive(entry)]
    for other, info in snapshot.segments.items():
        overlaps = info.first_entry <= ours.last_entry and ours.first_entry <= info.last_entry
        if overlaps and other != number and info.outdates(ours):
            obsolete += [
                e for e, when in index.entries(other).items() if when > written.get(e, when)
            ]
    return obsolete


def _replace(
    collection: CollectionStore,
    lease: Lease,
    snapshot: Snapshot,
    numbers: Sequence[int],
    *,
    keep: bool = True,
) -> None:
    """Replace segments with one of their living rows, or unless they are to `keep`, with none."""
    index, segments, masks = IndexStore(collection), [], []
    for number in numbers if keep else ():
        segments.append(load_segment(collection, number, snapshot.segments[number]))
        masks.append(~np.isin(segments[-1].entries, _obsolete(index, snapshot, number)))
    merged = with_sketches(merge_segments(segments, masks)) if any(map(np.any, masks)) else None
    del segments

    def commit(tx: Transaction) -> None:
        lease.check(tx)
        index.drop_segments(tx, numbers)
        if merged:
            save_segment(tx, collection, snapshot.segments[numbers[0]], merged)

    collection.store.transact(commit)
    index.erase([(number, "columns") for number in numbers])
