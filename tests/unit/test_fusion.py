"""The `auto` list."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lookalike.index.rows import Index
from lookalike.index.shards import Ranked, Shard
from lookalike.retrieval.fusion import examples
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.match.matching import Matches
from lookalike.retrieval.ranking import Corpus, Options, Ranking, Search, scored
from lookalike.retrieval.search import MODES

SHARD = Shard.of(Index.of())
LOOKS = Ranked(np.arange(1000), np.linspace(0.5, 0.1, 1000, dtype=np.float32) ** 2)


def merged(matches, alike, limit):
    rankings = [Ranking(matches.hits, matches=matches), scored(alike.rows, alike.scores, "look")]
    search = Search(Corpus(SHARD, None, None), None, Options(limit), rankings)
    return MODES["auto"].merge(search).hits


def order(hits, standing):
    ranked = Ranked(np.array(list(standing)), np.array(list(standing.values())))
    return [hit.row for hit in merged(Matches(hits, ranked, 1000, False), LOOKS, 4)]


@given(st.integers(1, 60), st.integers(1, 80), st.integers(0, 2**32))
def test_verified_come_first_and_scores_fall(count, limit, seed):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(count)
    verified = [Hit(int(row), 0.7, "match") for row in rows[: min(3, limit)]]
    matches = Matches(verified, Ranked(rows, rng.normal(0, 30, count)), count, False)
    hits = merged(matches, Ranked(rng.permutation(count), rng.random(count)), limit)
    assert hits[: len(verified)] == verified
    assert len({hit.row for hit in hits}) == len(hits) == min(limit, count)
    assert all(0 <= hit.score <= 1 for hit in hits)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_keypoint_scores_count_only_beyond_chance():
    assert order([], {50: 2.5}) == [0, 1, 2, 3]
    assert order([], {900: 12}) == [900, 0, 1, 2]


def test_faint_traces_count_once_several_views_are_verified():
    views = [Hit(row, 0.7, "match") for row in (7, 8, 9)]
    assert order(views, {50: 2.5}) == [7, 8, 9, 50]


def test_a_duplicate_is_no_example():
    hits = [Hit(1, 0.95, "duplicate"), Hit(2, 0.7, "match")]
    assert examples(Matches(hits, LOOKS, 1000, False)).tolist() == [2]
