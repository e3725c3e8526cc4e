from math import log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.index.rows import Index
from lookalike.index.segments import build_segment
from lookalike.index.shards import Shard
from lookalike.learning.vocabulary import learn_vocabulary
from lookalike.retrieval import tfidf
from lookalike.retrieval.tfidf import count_documents, encode_counts, rank_tfidf
from lookalike.vision.descriptors import descriptor_vectors, find_keypoints
from lookalike.vision.picture import Picture
from tests.pictures import scene

WORDS = 12
bags = st.lists(st.integers(0, WORDS - 1), max_size=8)


def segment(*pictures, first=0):
    encoded = (encode_counts(np.array(words, np.int32)) for words in pictures)
    return build_segment(dict(enumerate(encoded, first)))


def scores(index, words):
    ranked = rank_tfidf(Shard.of(index), np.array(words, np.int32), len(index))
    return np.bincount(ranked.rows, ranked.scores, len(index))


def plain_scores(pictures, alive, query, words=WORDS):
    """Equations 4 to 6 on a dense matrix."""
    counts = np.array([np.bincount(np.array(p, int), minlength=words) for p in [*pictures, query]])
    frequencies = (counts[:-1][alive] > 0).sum(axis=0)
    idf = [max(log(alive.sum() / n), tfidf.MIN_IDF) if n else 0 for n in frequencies]
    vectors = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) * idf
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return vectors[:-1] @ vectors[-1] * alive


def test_scores_match_a_worked_example():
    index = Index.of(segment([0, 0, 1], [1, 2], [2, 2, 2, 3], [3]))
    # Equation 6: word 0 is in one picture of four, and the others in two. In units of log 2:
    np.testing.assert_allclose(count_documents(Shard.of(index)).idf / log(2), [2, 1, 1, 1], 1e-6)
    # Equations 4 and 5 give the query (1, 1/2, 0, 0), the first picture (4/3, 1/3, 0, 0) and the
    # second (0, 1/2, 1/2, 0). Their cosines are 9 / sqrt(5 * 17) and 1 / sqrt(5 * 2).
    np.testing.assert_allclose(scores(index, [0, 1]), [0.976187, 0.316228, 0, 0], atol=1e-6)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(bags, min_size=1, max_size=4), min_size=1, max_size=4), bags, st.data())
def test_scores_stay_exact_through_adds_and_deletes(batches, query, data):
    pictures, segments, alive = [], [], np.empty(0, bool)
    for batch in batches:
        segments = [*segments, segment(*batch, first=len(pictures))]
        pictures += batch
        alive = np.append(alive, [True] * len(batch))
        alive[data.draw(st.lists(st.integers(0, len(alive) - 1), max_size=2))] = False
        expected = plain_scores(pictures, alive, query)
        np.testing.assert_allclose(scores(Index(segments, alive), query), expected, atol=1e-5)


def test_norms_of_a_large_collection_lag_a_little_and_catch_up(monkeypatch):
    monkeypatch.setattr(tfidf, "EXACT_NORMS", 10)
    pictures = np.random.default_rng(0).integers(0, 100, (200, 20)).tolist()
    segments = [segment(*pictures)]

    def error(deleted):
        alive = np.arange(200) >= deleted
        exact = plain_scores(pictures, alive, pictures[-1], words=100)
        return np.abs(scores(Index(segments, alive), pictures[-1]) - exact).max()

    assert error(0) < 1e-5 < error(5) < 0.02
    assert error(40) < 1e-5


def test_a_picture_whose_words_all_others_share_is_still_found():
    assert scores(Index.of(segment([0, 1], [0, 1, 2])), [0, 1]) == pytest.approx([1, 0], abs=1e-3)


@pytest.mark.parametrize("query", [[], [5], [70_000]])
def test_a_query_with_no_known_words_scores_zero(query):
    assert scores(Index.of(segment([0, 9], []), segment([], first=2)), query).tolist() == [0, 0, 0]
    assert len(scores(Index.of(), query)) == 0


def test_a_word_repeated_hundreds_of_times_does_not_wrap_around():
    found = scores(Index.of(segment([0] * 256 + [1], [1], [2])), [0])
    assert found == pytest.approx([1, 0, 0], abs=1e-3)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("count", [1, 2, 10])
def test_a_tiny_collection_finds_its_own_pictures(count, preset):
    pictures = (Picture.from_pixels(np.asarray(scene(seed, (64, 48)))) for seed in range(count))
    found = (find_keypoints(picture, "sift", preset) for picture in pictures)
    vectors = [descriptor_vectors(keypoints.descriptors, "sift", preset) for keypoints in found]
    rng = np.random.default_rng(0)
    vocabulary = learn_vocabulary(
        np.concatenate(vectors), preset=preset, bandwidth=None, expected=count, rng=rng
    )
    words = [vocabulary.nearest(picture)[:, 0] for picture in vectors]
    index = Index.of(segment(*words))
    for slot, query in enumerate(words):
        assert scores(index, query).argmax() == slot
        assert scores(index, query)[slot] == pytest.approx(1, abs=1e-4)
