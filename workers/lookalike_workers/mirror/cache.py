"""Segments on a worker's disk, so that its processes share one memory-mapped copy of each."""

import errno
import os
import shutil
import time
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
from lookalike.storage.search.shards import shard_counts
from lookalike.storage.servers.store import Store
from lookalike_workers.mirror.stored_arrays import load_segment

# A smaller segment is quick to fetch when a query needs it, and will soon be merged away.
_FETCH_AHEAD_ROWS = 256
# A file this new may be newer than the snapshot that does not list it.
GRACE_SECONDS = 5


def open_segment(
    collection: CollectionStore, snapshot: Snapshot, number: int, share: Share
) -> Segment | None:
    """A share's rows of a segment, if it has any."""
    info, path = snapshot.segments[number], _path(collection.store, snapshot, number, share)
    if not _fetch(collection, path, number, info, share):
        return arrays.read_only(_load(collection, number, info, share))
    return arrays.load_mapped(Segment, path) if path.stat().st_size else None


def refresh_cache(store: Store, share: Share | None) -> None:
    """Remove what the index no longer holds, deleted pictures with it, and fetch a `share` ahead.

    A worker with a share also removes the files of a number of shards that is no longer in use.
    """
    root, long_ago, kept = store.settings.home / "cache", time.time() - GRACE_SECONDS, set()
    cached = {folder.name.partition("-")[0] for folder in root.glob("*")}
    used = {share.shards, *shard_counts(store)} if share else None
    for uid in collection_uids(store).values():
        if not (share or uid in cached):
            continue
        collection = CollectionStore(store, uid)
        snapshot = IndexStore(collection).snapshot()
        kept.add(folder := _folder(store, snapshot))
        for path in folder.glob("*"):
            words = path.stem.split("-")
            if int(words[0]) not in snapshot.segments or (used and int(words[-1]) not in used):
                _remove_if_older(path, long_ago)
        for number, info in snapshot.segments.items():
            if share and info.rows >= _FETCH_AHEAD_ROWS:
                path = _path(store, snapshot, number, share)
                with suppress(LookalikeError):
                    share = share if _fetch(collection, path, number, info, share) else None
    for folder in set(root.glob("*")) - kept:
        _remove_if_older(folder, long_ago)


def _folder(store: Store, snapshot: Snapshot) -> Path:
    return store.settings.home / "cache" / f"{snapshot.state.uid}-{snapshot.state.epoch}"


def _path(store: Store, snapshot: Snapshot, number: int, share: Share) -> Path:
    return _folder(store, snapshot) / f"{number}-{share.name}.segment"


def _remove_if_older(path: Path, moment: float) -> None:
    with suppress(FileNotFoundError):
        if path.stat().st_mtime < moment:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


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
