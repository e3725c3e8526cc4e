"""Segments on a worker's disk, so that its processes share one memory-mapped copy of each."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from lookalike.service.shares import Share
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.search.index import IndexStore, Snapshot
from lookalike.storage.search.shards import shard_counts
from lookalike.storage.servers.store import Store

# A file this new may be newer than the snapshot that does not list it.
GRACE_SECONDS = 5


def cached_path(store: Store, snapshot: Snapshot, number: int, share: Share) -> Path:
    return _folder(store, snapshot) / f"{number}-{share.name}.segment"


def prune_cache(store: Store, share: Share | None) -> None:
    """Remove what the index no longer holds, and deleted pictures with it.

    A worker with a share also removes the files of a number of shards that is no longer in use.
    """
    root, long_ago, kept = store.settings.home / "cache", time.time() - GRACE_SECONDS, set()
    cached = {folder.name.partition("-")[0] for folder in root.glob("*")}
    used = {share.shards, *shard_counts(store)} if share else None
    for uid in cached.intersection(collection_uids(store).values()):
        snapshot = IndexStore(CollectionStore(store, uid)).snapshot()
        kept.add(folder := _folder(store, snapshot))
        for path in folder.glob("*"):
            words = path.stem.split("-")
            if int(words[0]) not in snapshot.segments or (used and int(words[-1]) not in used):
                _remove_if_older(path, long_ago)
    for folder in set(root.glob("*")) - kept:
        _remove_if_older(folder, long_ago)


def _folder(store: Store, snapshot: Snapshot) -> Path:
    return store.settings.home / "cache" / f"{snapshot.state.uid}-{snapshot.state.epoch}"


def _remove_if_older(path: Path, moment: float) -> None:
    with suppress(FileNotFoundError):
        if path.stat().st_mtime < moment:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
