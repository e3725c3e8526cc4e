"""Signatures, and the kernel that scores them."""

import numpy as np
import pytest

from lookalike.index.rows import Index
from lookalike.index.segments import build_segment
from lookalike.learning.signatures import learn_signer, sign
from lookalike.learning.vocabulary import Vocabulary
from lookalike.retrieval.match.asmk import aggregate, asmk_scores, encode_signatures


def random_picture(rng, count=100):
    return aggregate(rng.integers(0, 300, count), rng.standard_normal((count, 128), np.float32))


def index_of(*batches):
    encoded = [[encode_signatures(*picture) for picture in batch] for batch in batches]
    return Index.of(*(build_segment(dict(enumerate(batch))) for batch in encoded))


def plain_score(query, picture):
    _, ours, theirs = np.intersect1d(query[0], picture[0], return_indices=True)
    cosines = 1 - np.bitwise_count(query[1][ours] ^ picture[1][theirs]) / 32
    return (np.maximum(cosines, 0) ** 3).sum() / np.sqrt(len(query[0]) * len(picture[0]))


@pytest.mark.parametrize("seed", range(5))
def test_the_kernel_scores_as_plain_numpy_does_across_segments(seed):
    rng = np.random.default_rng(seed)
    pictures = [random_picture(rng) for _ in range(9)]
    scores = asmk_scores(index_of(pictures[:2], pictures[2:]), *pictures[4])
    assert scores == pytest.approx([plain_score(pictures[4], p) for p in pictures], abs=1e-6)
    assert scores[4] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(10))
def test_lists_are_found_whichever_words_a_segment_lacks(seed):
    rng = np.random.default_rng(seed)

    def picture():
        first, count = rng.integers(2000), rng.integers(60, 200)
        words = np.sort(first + rng.choice(rng.integers(count, 2000), count, replace=False))
        return words.astype(np.int32), rng.integers(2**64, size=count, dtype=np.uint64)

    pictures, query = [picture() for _ in range(30)], picture()
    scores = asmk_scores(index_of(pictures[:1], pictures[1:3], pictures[3:]), *query)
    assert scores == pytest.approx([plain_score(query, p) for p in pictures], abs=1e-6)


def test_an_index_large_enough_for_several_threads_scores_each_slot():
    rng = np.random.default_rng(0)
    pictures = [random_picture(rng) for _ in range(5)]
    batches = [[picture] * 4096 for picture in pictures]
    scores = asmk_scores(index_of(*batches), *pictures[3]).reshape(5, -1)
    assert (scores == scores[:, :1]).all()
    # Votes that 4,096 copies cast alike are damped to the root of 2 in 4,096.
    expected = [plain_score(pictures[3], picture) for picture in pictures]
    expected[3] *= np.sqrt(2 / 4096)
    assert scores[:, 0] == pytest.approx(expected, rel=1e-4)


def test_no_words_score_nothing():
    rng = np.random.default_rng(0)
    blank, busy = random_picture(rng, 0), random_picture(rng)
    assert not asmk_scores(index_of([blank], [busy]), *blank).any()
    assert asmk_scores(index_of([blank], [busy]), *busy) == pytest.approx([0, 1])


def test_a_repeated_keypoint_votes_once():
    residual = np.random.default_rng(0).standard_normal((1, 128), np.float32)
    once = aggregate(np.array([7]), residual)
    often = aggregate(np.full(50, 7), residual.repeat(50, axis=0))
    assert all(map(np.array_equal, once, often))


def test_what_many_living_pictures_share_counts_for_less():
    words, signatures = random_picture(np.random.default_rng(0), 1000)
    logo, subject = (words[:200], signatures[:200]), (words[200:], signatures[200:])
    index = index_of([subject] + [logo] * 50)
    assert asmk_scores(index, words, signatures).argmax() == 0
    assert asmk_scores(Index(index.segments, np.arange(51) < 2), words, signatures).argmax() == 1


@pytest.mark.parametrize("length", [36, 64, 128])
def test_a_descriptor_that_is_its_own_word_has_a_stable_signature(length):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((400, length), np.float32)
    signer = learn_signer(vectors, Vocabulary(vectors, 1.0, np.empty(0), np.empty(0)), rng)
    noisy = vectors + 0.1 * rng.standard_normal(vectors.shape, np.float32)
    ours, theirs = (sign(signer.residuals(each, vectors)) for each in (vectors, noisy))
    assert np.bitwise_count(ours ^ theirs).sum(axis=1).mean() < 16
    assert np.bitwise_count(ours ^ theirs[::-1]).sum(axis=1).mean() > 56
