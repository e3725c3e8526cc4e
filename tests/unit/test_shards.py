"""Choosing the best rows, once for each owner, on one shard or many."""

import numpy as np
import pytest

from lookalike.index.rows import Index, entry_of, row_of
from lookalike.index.segments import Encoded, build_segment
from lookalike.index.shards import Shard, best_of
from lookalike.index.vectors import encode_vector, nearest, vectors_of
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
