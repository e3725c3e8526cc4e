import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.index.rows import NO_ROWS, Index
from lookalike.index.segments import Encoded, build_segment
from lookalike.index.shards import Shard
from lookalike.index.vectors import as_stored, encode_vector
from lookalike.learning.vectors import unit
from lookalike.retrieval.look.similarity import similarities, with_feedback
from lookalike.retrieval.look.space import LOOK, learn_space


def encode_meaning(vector):
    return Encoded() if vector is None else encode_vector("meaning", vector)


def index_of(vectors) -> Index:
    parts = np.array_split(np.arange(len(vectors)), min(3, len(vectors)))
    return Index.of(
        *(build_segment({i: encode_vector("look", vectors[i]) for i in p}) for p in parts)
    )


def score(vectors, query, allowed=None, like=NO_ROWS, unlike=NO_ROWS, **options):
    """By row, with 0 for those that are not found."""
    index = index_of(vectors)
    shard = Shard(index, index.alive if allowed is None else allowed)
    query = with_feedback(shard, LOOK, as_stored(query), like, unlike)
    ranked = similarities(shard, LOOK, query, limit=len(vectors), **options)
    return np.bincount(ranked.rows, ranked.scores, len(vectors))


def ranking(scores, limit):
    return np.argsort(-scores, kind="stable")[:limit].tolist()


def around(centre, count, spread, rng):
    return unit(centre + spread * unit(rng.normal(size=(count, len(centre)))))


@pytest.fixture
def two_kinds():
    """Thirty of one kind, thirty of another, and a query between them."""
    rng, (first, second, *_) = np.random.default_rng(0), np.eye(64)
    return np.vstack([around(first, 30, 1, rng), around(second, 30, 1, rng)]), unit(first + second)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(count=st.integers(1, 260), spread=st.floats(0.05, 3), seed=st.integers(0, 999))
def test_a_pictures_own_copy_comes_first_whatever_supports_the_others(count, spread, seed):
    rng = np.random.default_rng(seed)
    vectors, own = around(np.eye(32)[0], count, spread, rng), rng.integers(count)
    scores = score(vectors, vectors[own], affinity=lambda rows: rows != own)
    assert scores.argmax() == own
    assert scores[own] == pytest.approx(1, abs=1e-5)
    assert ((scores >= 0) & (scores <= 1)).all()


def test_neighbours_favour_the_far_end_of_the_querys_own_kind_over_closer_strays():
    rng, axes = np.random.default_rng(0), np.eye(256)
    kind = around(axes[1], 15, 0.5, rng)
    own = unit(kind + np.linspace(0.8, 0.35, 15)[:, None] * axes[0])
    strays = unit(axes[2:12] + 0.42 * axes[0])
    vectors = np.vstack([own, strays, axes[100:150]])
    assert max(ranking(vectors @ axes[0], 15)) >= 15
    assert max(ranking(score(vectors, axes[0]), 15)) < 15


def test_a_near_view_stays_ahead_of_a_crowd_of_lookalikes():
    rng, axes = np.random.default_rng(0), np.eye(64)
    crowd = around(axes[1] + 0.5 * axes[0], 80, 0.3, rng)
    view = unit(axes[0] + 0.7 * axes[2])
    assert score(np.vstack([crowd, view]), axes[0]).argmax() == 80


def test_liking_a_picture_brings_its_kind(two_kinds):
    assert max(ranking(score(*two_kinds, like=np.array([3])), 20)) < 30
    assert min(ranking(score(*two_kinds, like=np.array([33])), 20)) >= 30


def test_unliking_a_picture_sends_its_kind_down(two_kinds):
    scores = score(*two_kinds, unlike=np.array([3]))
    assert min(ranking(scores, 20)) >= 30


def test_liking_and_unliking_the_query_itself_still_gives_scores(two_kinds):
    vectors, _ = two_kinds
    scores = score(vectors, vectors[0], like=np.array([0]), unlike=np.array([0]))
    assert scores.argmax() < 30


def test_the_querys_likely_label_raises_its_own_pictures_and_no_others(two_kinds):
    likely, plain = np.arange(60) % 2 == 0, score(*two_kinds)
    raised = score(*two_kinds, affinity=likely.take)
    assert (raised[likely] > plain[likely]).all()
    assert (raised[~likely] == plain[~likely]).all()


def test_pictures_that_a_filter_excludes_do_not_sway_the_others(two_kinds):
    vectors, query = two_kinds
    filtered = score(vectors, query, allowed=np.arange(60) < 30)
    assert filtered[:30] == pytest.approx(score(vectors[:30], query), abs=1e-6)


def test_a_crowd_of_copies_all_score_one():
    assert score(np.ones((40, 8)), np.ones(8)) == pytest.approx(1, abs=1e-5)


def test_a_longer_list_begins_with_the_shorter():
    rng = np.random.default_rng(0)
    shard = Shard.of(index_of(around(np.eye(16)[0], 600, 2, rng)))
    short, middle, long = (similarities(shard, LOOK, np.eye(16)[0], limit=n) for n in (9, 300, 600))
    assert long.rows[:300].tolist() == middle.rows.tolist()
    assert long.rows[: len(short)].tolist() == short.rows.tolist()
    assert (np.diff(long.scores) <= 0).all()


def test_meaning_finds_what_sets_a_picture_apart_and_skips_rows_without_it():
    rng, axes = np.random.default_rng(0), np.eye(64)
    # The query leans only a little to the first kind, and is nearer to the bland pictures.
    kind, bland = around(2 * axes[0] + 1.5 * axes[1], 20, 0.5, rng), around(axes[0], 300, 0.2, rng)
    other = around(2 * axes[0] - 1.5 * axes[1], 20, 0.5, rng)
    vectors, query = np.vstack([kind, bland, other]), unit(axes[0] + 0.3 * axes[1])
    assert min(ranking(vectors @ query, 20)) >= 20
    rows = {i: encode_meaning(vector) for i, vector in enumerate([*vectors, None])}
    shard = Shard.of(Index.of(build_segment(rows)))
    space = learn_space(shard.index, "meaning", np.arange(len(rows)))
    found = similarities(shard, space, space.centred(query), limit=400, also=np.array([340]))
    assert space.column == "meaning"
    assert max(found.rows[:20]) < 20
    assert sorted(found.rows) == list(range(340))


def test_meaning_waits_until_most_pictures_have_it():
    rows = dict(enumerate(map(encode_meaning, [*np.eye(4), *[None] * 4])))
    index = Index.of(build_segment(rows))
    assert learn_space(index, "meaning", np.arange(8)) is LOOK
    assert not learn_space(index, "meaning", np.arange(7)).is_look


def test_with_nothing_allowed_all_scores_are_zero(two_kinds):
    assert not score(*two_kinds, allowed=np.zeros(60, bool)).any()
