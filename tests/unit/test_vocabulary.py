import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lookalike.compute.arrays import dump, load
from lookalike.learning import new_words
from lookalike.learning.mean_shift import mean_shift
from lookalike.learning.nearest import MAX_EXACT
from lookalike.learning.new_words import assign_new_words, find_new_words
from lookalike.learning.vocabulary import Vocabulary, learn_vocabulary

LENGTH = 16
NOTHING = np.empty((0, LENGTH), np.float32)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def around(centres, count, rng):
    """`count` points for each centre, about 4 away from it."""
    centres = np.repeat(np.reshape(centres, (-1, LENGTH)), count, axis=0)
    return rng.normal(centres).astype(np.float32)


def places(count, rng):
    return rng.uniform(0, 200, (count, LENGTH))


def learn(vectors, preset="default", bandwidth=10.0, expected=1):
    rng = np.random.default_rng(0)
    return learn_vocabulary(vectors, preset=preset, bandwidth=bandwidth, expected=expected, rng=rng)


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    vectors = around(places(30, rng) / 40, 1200, rng)
    return learn(vectors, expected=100), vectors[::40]


def test_the_paper_preset_keeps_the_modes_as_they_are(rng):
    vectors = around(places(5, rng), 40, rng)
    vocabulary = learn(vectors, "paper")
    np.testing.assert_array_equal(vocabulary.centres, mean_shift(vectors, 10))
    assert (vocabulary.bandwidth, len(vocabulary.sweep_bandwidths)) == (10, 0)


def test_an_estimated_bandwidth_comes_with_its_sweep(rng):
    vocabulary = learn(around(places(5, rng), 40, rng), "paper", bandwidth=None)
    step = vocabulary.sweep_bandwidths.tolist().index(vocabulary.bandwidth)
    assert vocabulary.sweep_clusters[step] == len(vocabulary.centres) == 5


def test_a_giant_mode_is_split_until_words_are_used_about_equally(rng):
    vectors = np.concatenate([around(places(1, rng), 5000, rng), around(places(5, rng), 100, rng)])
    uses = np.bincount(learn(vectors).nearest(vectors)[:, 0])
    assert len(uses) == 256
    assert uses.max() < 3 * uses.mean()


def test_a_larger_collection_gets_more_words_as_far_as_the_sample_supports_them(rng):
    vectors = around(places(3, rng), 4000, rng)
    assert [len(learn(vectors, expected=n).centres) for n in (1, 4, 10**6)] == [256, 512, 1000]


def test_a_large_vocabulary_mostly_finds_the_exact_nearest_word(large):
    vocabulary, vectors = large
    assert len(vocabulary.centres) > MAX_EXACT
    exact = cdist(vectors, vocabulary.centres).argmin(axis=1)
    assert (vocabulary.nearest(vectors)[:, 0] == exact).mean() > 0.7


def test_a_vector_gets_the_same_word_after_storage_and_in_any_batch(large):
    vocabulary, vectors = large
    words = vocabulary.nearest(vectors)
    stored = load(Vocabulary, dump(vocabulary))
    np.testing.assert_array_equal(stored.nearest(vectors, 3)[:, :1], words)
    np.testing.assert_array_equal(stored.nearest(vectors[5:8]), words[5:8])
    assert stored.nearest(NOTHING, 3).shape == (0, 3)
    assert stored.nearest(vectors[:2], len(stored.centres)).min() >= 0


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("count", [0, 1, 2])
def test_no_descriptors_or_hardly_any_still_make_a_vocabulary(preset, count, rng):
    vocabulary = load(Vocabulary, dump(learn(around(places(1, rng), count, rng), preset, None)))
    assert vocabulary.nearest(around(places(2, rng), 1, rng), 3).tolist() == [[0], [0]]


@pytest.mark.parametrize("bandwidth", [1e-300, 0.4, 1e300])
def test_an_absurd_bandwidth_still_tells_clusters_apart(bandwidth, rng):
    vectors = around(places(4, rng), 150, rng)
    words = learn(vectors, bandwidth=bandwidth).nearest(vectors).reshape(4, -1)
    assert sum(len(set(cluster)) for cluster in words) == len(set(words.ravel())) > 40


def test_thousands_of_identical_descriptors_are_one_word():
    assert len(learn(np.full((6000, LENGTH), 3, np.float32), expected=100).centres) == 1


def test_what_several_new_pictures_share_becomes_a_word_once(rng):
    known, shared, private = places(4, rng), places(1, rng), places(3, rng)
    vocabulary = learn(around(known, 30, rng), "paper")
    pictures = [around([*known, *shared, own], 20, rng) for own in private]

    added = find_new_words(vocabulary, NOTHING, pictures, rng)

    np.testing.assert_allclose(added, shared, atol=1)
    words = vocabulary.nearest(pictures[0])[:, 0]
    assert assign_new_words(vocabulary, added, pictures[0], words).tolist() == [4] * 20
    assert len(find_new_words(vocabulary, added, pictures, rng)) == 0


def test_new_words_come_in_bounded_blocks_and_stop(rng, monkeypatch):
    monkeypatch.setattr(new_words, "MAX_BLOCK", 4)
    monkeypatch.setattr(new_words, "MAX_ADDED", 10)
    vocabulary = learn(around(places(4, rng), 30, rng), "paper")
    strange = places(30, rng)
    pictures = [around(strange, 2, rng) for _ in range(3)]
    blocks = [NOTHING]
    for _ in range(4):
        blocks.append(find_new_words(vocabulary, np.concatenate(blocks), pictures, rng))
    assert [len(block) for block in blocks[1:]] == [4, 4, 2, 0]


@pytest.mark.parametrize("pictures", [[], [NOTHING] * 5])
def test_pictures_without_keypoints_add_no_words(pictures, rng):
    vocabulary = learn(around(places(4, rng), 30, rng))
    assert find_new_words(vocabulary, NOTHING, pictures, rng).shape == (0, LENGTH)
    assert len(assign_new_words(vocabulary, vocabulary.centres, NOTHING, np.empty(0, int))) == 0
