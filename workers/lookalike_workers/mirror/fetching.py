"""Bringing segments from the bucket into a worker's cache, and opening them there."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from lookalike.api.errors import LookalikeError, is_disk_full
from lookalike.compute import arrays
from lookalike.index.partition import concerns, cut
from lookalike.index.segments import Segment
from lookalike.service.shares import Share
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.search.index import IndexStore, SegmentInfo, Snapshot
from lookalike.storage.servers.store import Store
from lookalike_workers.mirror.cache import cached_path
from lookalike_workers.mirror.stored_arrays import load_segment

# A smaller segment is quick to fetch when a query needs it, and will soon be merged away.
_FETCH_AHEAD_ROWS = 256


def open_segment(
    collection: CollectionStore, snapshot: Snapshot, number: int, share: Share
) -> Segment | None:
    """A share's rows of a segment, if it has any."""
    info, path = snapshot.segments[number], cached_path(collection.store, snapshot, number, share)
    if not _fetch(collection, path, number, info, share):
        return arrays.read_only(_load(collection, number, info, share))
    return arrays.load_mapped(Segment, path) if path.stat().st_size else None


def fetch_ahead(store: Store, share: Share) -> None:
    """A share of every collection, for as long as the disk takes it."""
    for uid in collection_uids(store).values():
        collection = CollectionStore(store, uid)
        snapshot = IndexStore(collection).snapshot()
        for number, info in snapshot.segments.items():
            if info.rows >= _FETCH_AHEAD_ROWS:
                path = cached_path(store, snapshot, number, share)
                with suppress(LookalikeError):
                    if not _fetch(collection, path, number, info, share):
                        return


def _load(
    collection: CollectionStore, number: int, info: SegmentInfo, share: Share
) -> Segment | None:
    if not concerns(share, info.first_entry, info.last_entry):
        return None
    return cut(load_segment(collection, number, info), share)


def _fetch(
    collection: CollectionStore, path: Path, number: int, info: SegmentInfo, share: Share
) -> bool:
    """False if the disk is full or read-only. Each process then keeps a copy in memory."""
    if path.exists():
        return True
    partial = path.with_suffix(".partial")
    try:
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            try:
                if not path.exists():
                    _write(partial, _load(collection, number, info, share))
                    partial.rename(path)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        if not (is_disk_full(error) or error.errno in (errno.EACCES, errno.EROFS)):
            raise
        return False
    return True


def _write(path: Path, segment: Segment | None) -> None:
    """An empty file says that the share has none of the segment's rows."""
    with path.open("wb") as file:
        if segment:
            arrays.dump_mappable(segment, file)
        file.flush()
        os.fsync(file.fileno())
