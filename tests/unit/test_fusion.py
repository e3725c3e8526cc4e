"""The `auto` list."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lookalike.index.rows import Hit
from lookalike.retrieval.fusion import examples, fuse
from lookalike.retrieval.match.matching import Matches

EVERYTHING = np.ones(1000, bool)
LOOKS = np.linspace(0.5, 0.1, 1000, dtype=np.float32) ** 2


def order(hits, standing):
    scores = np.zeros(1000, np.float32)
    scores[list(standing)] = list(standing.values())
    return [hit.slot for hit in fuse(Matches(hits, scores, False), LOOKS, EVERYTHING, 4)]


@given(st.integers(1, 60), st.integers(1, 80), st.integers(0, 2**32))
def test_verified_come_first_and_scores_fall_over_allowed_slots(count, limit, seed):
    rng = np.random.default_rng(seed)
    allowed = rng.random(count) < 0.7
    verified = [Hit(int(slot), 0.7, "match") for slot in np.flatnonzero(allowed)[:3]]
    matches = Matches(verified, rng.normal(0, 30, count).astype(np.float32), False)
    hits = fuse(matches, rng.random(count, np.float32), allowed, limit)
    assert hits[: len(verified)] == verified[:limit]
    assert len({hit.slot for hit in hits}) == len(hits) == min(limit, allowed.sum())
    assert all(allowed[hit.slot] and 0 <= hit.score <= 1 for hit in hits)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_keypoint_scores_count_only_beyond_chance():
    assert order([], {50: 2.5}) == [0, 1, 2, 3]
    assert order([], {900: 12}) == [900, 0, 1, 2]


def test_faint_traces_count_once_several_views_are_verified():
    views = [Hit(slot, 0.7, "match") for slot in (7, 8, 9)]
    assert order(views, {50: 2.5}) == [7, 8, 9, 50]


def test_a_duplicate_is_no_example():
    hits = [Hit(1, 0.95, "duplicate"), Hit(2, 0.7, "match")]
    assert examples(Matches(hits, LOOKS, False)).tolist() == [2]
