"""Signatures, and the kernel that scores them."""

from typing import NamedTuple

import numpy as np
import pytest

from lookalike.index.rows import Index
from lookalike.index.segments import Encoded, build_segment
from lookalike.index.shards import Shard
from lookalike.learning.signatures import learn_signer, sign
from lookalike.learning.vocabulary import Vocabulary
from lookalike.retrieval.match import asmk
from lookalike.retrieval.match.asmk import aggregate, encode_signatures, find_candidates


class Signed(NamedTuple):
    words: np.ndarray
    signatures: np.ndarray

    def take(self, rows):
        return Signed(self.words[rows], self.signatures[rows])

    def encode(self):
        lists = {"keypoint_words": self.words, "keypoint_signatures": self.signatures}
        return Encoded.join(encode_signatures(*self), Encoded(lists=lists))


def random_picture(rng, count=100, words=300):
    residuals = rng.standard_normal((count, 128), np.float32)
    return Signed(*aggregate(rng.integers(0, words, count), residuals))


def index_of(pictures, rows=4):
    numbered = list(enumerate(picture.encode() for picture in pictures))
    return Index.of(
        *(build_segment(dict(numbered[i : i + rows])) for i in range(0, len(numbered), rows))
    )


def scores(index, query, limit=100):
    found = find_candidates(Shard.of(index), [query], limit)
    return np.bincount(found.rows, found.scores, len(index))


def plain_score(query, picture):
    _, ours, theirs = np.intersect1d(query.words, picture.words, return_indices=True)
    distances = np.bitwise_count(query.signatures[ours] ^ picture.signatures[theirs])
    worth = (1 - distances[distances <= 26] / 32) ** 3
    return worth.sum() / np.sqrt(len(query.words) * len(picture.words))


@pytest.mark.parametrize("seed", range(5))
def test_the_kernel_scores_as_plain_numpy_does_across_segments(seed):
    rng = np.random.default_rng(seed)
    pictures = [random_picture(rng) for _ in range(9)]
    found = scores(index_of(pictures), pictures[4])
    assert found == pytest.approx([plain_score(pictures[4], p) for p in pictures], abs=1e-6)
    assert found[4] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_postings_propose_a_picture_that_shares_a_few_strong_keypoints(seed):
    rng = np.random.default_rng(seed)
    pictures = [random_picture(rng, 600, words=5000) for _ in range(200)]
    planted, query = rng.integers(200), random_picture(rng, 600, words=5000)
    shared = pictures[planted].take(~np.isin(pictures[planted].words, query.words)).take(slice(4))
    query = Signed(*map(np.concatenate, zip(shared, query, strict=True)))
    assert np.flatnonzero(scores(index_of(pictures, 37), query, limit=1)).tolist() == [planted]


def test_a_large_index_reads_the_rare_words_and_skips_the_common_ones(monkeypatch):
    rng = np.random.default_rng(0)
    query = random_picture(rng, 200, words=5000)
    common, rare = query.take(slice(60)), query.take(slice(-4, None))
    crowd = [Signed(common.words, ~common.signatures)] * 300
    index = index_of([*crowd, common, rare], 200)
    monkeypatch.setattr(asmk, "_FEW_ROWS", 0)
    assert np.flatnonzero(scores(index, query)).tolist() == [300, 301]
    monkeypatch.setattr(asmk, "_MOST_POSTINGS", 100)
    assert np.flatnonzero(scores(index, query)).tolist() == [301]
    assert np.flatnonzero(scores(index, common)).tolist() == [300], "half are always read"


def test_a_candidate_is_scored_by_the_keypoints_that_are_not_posted_too():
    picture = random_picture(np.random.default_rng(0), 900, words=5000)
    index = index_of([picture])
    assert len(index.segments[0].postings["signed"].rows) == 256
    assert scores(index, picture.take(slice(400, None)))[0] > 0.7


def test_no_words_score_nothing():
    rng = np.random.default_rng(0)
    blank, busy = random_picture(rng, 0), random_picture(rng)
    assert not scores(index_of([blank, busy], 1), blank).any()
    assert not scores(index_of([blank]), busy).any()
    assert scores(index_of([blank, busy], 1), busy) == pytest.approx([0, 1])


def test_a_repeated_keypoint_votes_once():
    residual = np.random.default_rng(0).standard_normal((1, 128), np.float32)
    once = aggregate(np.array([7]), residual)
    often = aggregate(np.full(50, 7), residual.repeat(50, axis=0))
    assert all(map(np.array_equal, once, often))


def test_what_many_living_pictures_share_counts_for_less():
    query = random_picture(np.random.default_rng(0), 1000, words=250)
    index = index_of([query.take(slice(170, None))] + [query.take(slice(170))] * 50)
    for limit in (1, 100):
        assert scores(index, query, limit).argmax() == 0
        assert scores(Index(index.segments, np.arange(51) < 2), query, limit).argmax() == 1


@pytest.mark.parametrize("length", [36, 64, 128])
def test_a_descriptor_that_is_its_own_word_has_a_stable_signature(length):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((400, length), np.float32)
    signer = learn_signer(vectors, Vocabulary(vectors, 1.0, np.empty(0), np.empty(0)), rng)
    noisy = vectors + 0.1 * rng.standard_normal(vectors.shape, np.float32)
    ours, theirs = (
        sign(signer.project(each) - signer.origins(vectors)) for each in (vectors, noisy)
    )
    assert np.bitwise_count(ours ^ theirs).sum(axis=1).mean() < 8
    assert np.bitwise_count(ours ^ theirs[::-1]).sum(axis=1).mean() > 28
