"""A worker's copy of the index: in memory, and on its disk."""

import errno
import os
from dataclasses import replace

import numpy as np
import pytest

from lookalike.compute import arrays
from lookalike.index.segments import merge_segments
from lookalike.service.shares import WHOLE, Share
from lookalike.storage.collections import find_collection
from lookalike.storage.search.index import IndexStore
from lookalike.storage.servers.store import Store
from lookalike_workers.mirror import cache, fetching
from lookalike_workers.mirror.stored_arrays import load_segment, save_segment
from lookalike_workers.mirror.view import Mirror
from tests.api import Api, pictures


@pytest.fixture(scope="module")
def filled(stack):
    with Api(stack, "mirrored") as api:
        api.add(pictures(range(8)))
        api.idle()
        yield api


@pytest.fixture
def stored(stack, filled, tmp_path):
    """The collection, as a worker on another machine sees it."""
    return find_collection(Store(stack.settings.model_copy(update={"home": tmp_path})), filled.name)


def files(stored):
    return sorted(stored.store.settings.home.glob("cache/*/*.segment"))


def living(view):
    return sorted(view.index.rows(np.flatnonzero(view.index.alive)))


def test_a_cached_segment_is_the_stored_one_mapped_from_disk(stored):
    snapshot = IndexStore(stored).snapshot()
    number, info = next(iter(snapshot.segments.items()))
    flat = arrays.flatten(fetching.open_segment(stored, snapshot, number, WHOLE))
    np.testing.assert_equal(flat, arrays.flatten(load_segment(stored, number, info)))
    assert all(array.flags.aligned and not array.flags.writeable for array in flat.values())
    assert len(files(stored)) == 1


def test_with_a_full_disk_segments_are_kept_in_memory(stored, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert len(living(Mirror(stored).view())) == stored.state().images
    assert not files(stored)


def test_shares_hold_each_picture_once_between_them(stored):
    shares = [living(Mirror(stored, Share(n, 3)).view()) for n in (1, 2, 3)]
    assert sorted(row for share in shares for row in share) == living(Mirror(stored).view())
    assert all(shares)


def test_a_mirror_follows_a_deletion_and_the_cache_then_drops_its_rows(stored, filled, monkeypatch):
    mirror = Mirror(stored)
    before, old = mirror.view(), files(stored)
    assert mirror.view() is before
    filled.wait(filled.ok("POST", "deletions", json={"ids": ["0.jpg"]}))
    after = mirror.view()
    assert len(after.index) == len(living(after)) == len(living(before)) - 1
    monkeypatch.setattr(cache, "GRACE_SECONDS", -1)
    cache.prune_cache(stored.store, None)
    assert set(old) - set(files(stored))
    assert len(files(stored)) == len(after.index.segments)


def test_rows_that_were_encoded_again_give_way_at_once_and_go_at_the_next_purge(stored, filled):
    index, mirror = IndexStore(stored), Mirror(stored)
    before = mirror.view()
    first = before.index.segments[0]
    again = merge_segments([first], [first.entries == first.entries[0]])
    again = replace(again, written=0 * again.written)
    holding = next(iter(IndexStore(stored).snapshot().segments.values()))
    stored.store.transact(lambda tx: save_segment(tx, stored, holding, again))
    assert living(mirror.view()) == living(before)
    assert len(mirror.view().index) == len(before.index) + 1
    stored.store.transact(index.want_purge)
    filled.idle()
    after = mirror.view().index
    assert len(after) == len(before.index) == after.alive.sum()
    assert len(after.locate(after.slots(again.entries)[0])[0]) == 1
