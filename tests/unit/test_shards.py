"""Choosing the best rows, once for each owner, on one shard or many."""

from dataclasses import replace

import numpy as np
import pytest

from lookalike.index.rows import Index, entry_of, row_of
from lookalike.index.segments import Encoded, build_segment, merge_segments
from lookalike.index.shards import Shard, best_of
from lookalike.index.sketches import SKETCHED_VECTORS, with_sketches
from lookalike.index.vectors import encode_vector, nearest, shortlist, vectors_of
from lookalike.learning.vectors import unit


@pytest.mark.parametrize("seed", range(30))
def test_the_best_rows_of_the_best_owners_are_those_of_a_plain_walk(seed):
    rng = np.random.default_rng(seed)
    index = Index.of(build_segment({e: [Encoded()] * rng.integers(1, 9) for e in range(30)}))
    shard = Shard(index, index.alive, -rng.integers(1, 6, 20) if seed % 2 else None)
    slots, limit = np.arange(len(index)), int(rng.integers(1, 12))
    scores, rows = rng.integers(0, 20, len(index)).astype(float), index.rows(slots)
    walked = {}
    for slot in np.lexsort((rows, -scores)):
        walked.setdefault(shard.owners(rows)[slot], rows[slot])
    halves = [shard.best(slots[half], scores[half], limit) for half in (slots < 40, slots >= 40)]
    assert best_of(shard, halves, limit).rows.tolist() == list(walked.values())[:limit]


def test_a_file_is_found_once_by_its_nearest_part_and_never_without_a_vector():
    vectors = unit(np.random.default_rng(0).normal(size=(50, 768)))
    parts = [encode_vector("v", vector) for vector in vectors]
    files = {entry: parts[5 * entry : 5 * entry + 5] for entry in range(10)}
    blank = build_segment({10: encode_vector("v", np.zeros(768))})
    shard = Shard.of(Index.of(build_segment(files), blank, build_segment({11: Encoded()})))
    found = nearest(shard, "v", vectors[17], 20)
    assert found.rows[0] == row_of(3, 2)
    assert sorted(entry_of(found.rows)) == list(range(10))
    best = np.sort((vectors @ vectors[17]).reshape(10, 5).max(axis=1))[::-1]
    assert found.scores == pytest.approx(best, abs=0.002)
    assert vectors_of(shard, "v", found.rows[:1]) == pytest.approx(vectors[[17]], abs=0.002)


@pytest.fixture(scope="module")
def sketched():
    """Vectors whose length lies mostly in their first numbers, in files of four parts."""
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(2 * SKETCHED_VECTORS, 124)) * np.r_[[4] * 12, [1] * 112])
    parts = [encode_vector("v", vector) for vector in vectors]
    segment = build_segment({n: parts[4 * n : 4 * n + 4] for n in range(len(parts) // 4)})
    return vectors, with_sketches(segment)


@pytest.mark.parametrize("share", [1, 0.5, 0.002])
def test_sketches_find_nearly_all_of_the_nearest_allowed_rows(sketched, share):
    vectors, segment = sketched
    rng = np.random.default_rng(1)
    allowed = rng.random(len(segment)) < share
    quick, exact = (Shard(Index.of(s), allowed) for s in (segment, replace(segment, sketches={})))
    recalls = []
    for query in unit(vectors[:20] + vectors[20:40]):
        found, wanted = (nearest(shard, "v", query, 10) for shard in (quick, exact))
        assert len(found) == len(wanted)
        assert allowed[quick.index.slots(found.rows)].all()
        recalls.append(np.isin(wanted.rows, found.rows).mean())
    assert segment.sketches
    assert np.mean(recalls) >= 0.95


def test_a_sketch_lasts_through_a_cut_and_fills_the_list_despite_a_crowded_owner(sketched):
    vectors, segment = sketched
    half = merge_segments([segment], [segment.entries % 2 == 0])
    owners = np.where(np.arange(len(segment)) < 2040, -1, np.arange(len(segment)))
    found = nearest(Shard(Index.of(half), np.ones(len(half), bool), owners), "v", vectors[9], 5)
    assert half.sketches
    assert found.rows[0] == row_of(2, 1)
    assert sorted(entry_of(found.rows[1:])) == [2040, 2042, 2044, 2046]


def test_a_row_is_proposed_for_any_vector_of_its_list(sketched):
    vectors, _ = sketched
    lists = np.split(np.rint(127 * vectors).astype(np.int8), 1024)
    segment = with_sketches(
        build_segment({n: Encoded(lists={"v": v}) for n, v in enumerate(lists)})
    )
    shard = Shard(Index.of(segment), np.arange(1024) != 100)
    slots, complete = shortlist(shard, "v", vectors[[8 * 7 + 3, 8 * 100, 8 * 900]], 40)
    assert {7, 900} <= set(slots) - {100} == set(slots)
    assert len(slots) <= 40
    assert not complete
