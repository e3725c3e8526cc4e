"""Segments on a worker's disk, so that its processes share one memory-mapped copy of each."""

import json
import math
import mmap
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from lookalike.api.errors import LookalikeError, is_disk_full
from lookalike.compute.arrays import Arrays, assemble, flatten
from lookalike.index.segments import Segment
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.index import IndexStore, SegmentInfo, Snapshot
from lookalike.storage.servers.store import Store
from lookalike_workers.mirror.stored_arrays import load_segment

_ALIGNMENT = 64
# A smaller segment is quick to fetch when a query needs it, and will soon be merged away.
_FETCH_AHEAD_ROWS = 256
# A file this new may be newer than the snapshot that does not list it.
_GRACE_SECONDS = 5


def open_segment(collection: CollectionStore, snapshot: Snapshot, number: int) -> Segment:
    path = _folder(collection.store, snapshot) / f"{number}.segment"
    if _fetch(collection, path, number, snapshot.segments[number]):
        return assemble(Segment, _map(path))
    return load_segment(collection, number, snapshot.segments[number])


def refresh_cache(store: Store, *, fetch: bool) -> None:
    """Remove what the index no longer holds, deleted pictures with it, and perhaps fetch ahead."""
    root, started, kept = _root(store), time.time(), set()
    cached = {folder.name.partition("-")[0] for folder in root.glob("*")}
    for uid in collection_uids(store).values():
        if not (fetch or uid in cached):
            continue
        collection = CollectionStore(store, uid)
        snapshot = IndexStore(collection).snapshot()
        folder = _folder(store, snapshot)
        kept.add(folder)
        for path in folder.glob("*"):
            if int(path.stem) not in snapshot.segments:
                _remove_if_older(path, started - _GRACE_SECONDS)
        for number, info in snapshot.segments.items():
            if fetch and info.rows >= _FETCH_AHEAD_ROWS:
                with suppress(LookalikeError):
                    fetch = _fetch(collection, folder / f"{number}.segment", number, info)
    for folder in set(root.glob("*")) - kept:
        _remove_if_older(folder, started - _GRACE_SECONDS)


def _root(store: Store) -> Path:
    return store.settings.home / "cache"


def _folder(store: Store, snapshot: Snapshot) -> Path:
    return _root(store) / f"{snapshot.state.uid}-{snapshot.state.epoch}"


def _remove_if_older(path: Path, moment: float) -> None:
    with suppress(FileNotFoundError):
        if path.stat().st_mtime < moment:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _fetch(collection: CollectionStore, path: Path, number: int, info: SegmentInfo) -> bool:
    """False if the disk has no room for it. Each process then keeps a copy in memory."""
    if path.exists():
        return True
    partial = path.with_suffix(".partial")
    try:
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            try:
                if not path.exists():
                    _write(partial, flatten(load_segment(collection, number, info)))
                    partial.rename(path)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        if not is_disk_full(error):
            raise
        return False
    return True


def _write(path: Path, arrays: Arrays) -> None:
    """Aligned arrays and then their table, in one file: `.npz` cannot be mapped."""
    table = {}
    with path.open("wb") as file:
        for name, array in arrays.items():
            file.write(bytes(-file.tell() % _ALIGNMENT))
            table[name] = (array.dtype.str, array.shape, file.tell())
            file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        file.write(b"\n" + json.dumps(table).encode())
        file.flush()
        os.fsync(file.fileno())


def _map(path: Path) -> Arrays:
    with path.open("rb") as file:
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    table = json.loads(memory[memory.rfind(b"\n") + 1 :])
    return {
        name: np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        for name, (dtype, shape, offset) in table.items()
    }
