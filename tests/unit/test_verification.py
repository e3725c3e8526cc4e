"""Correspondences, planted transforms, and plane geometry."""

import numpy as np
import pytest

from lookalike.index.rows import Index
from lookalike.index.segments import build_segment
from lookalike.retrieval.match import transforms
from lookalike.retrieval.match.correspondences import Correspondences, SignedKeypoints, correspond
from lookalike.retrieval.match.transforms import area, corners, move_keypoints, move_points
from lookalike.retrieval.match.verification import align, find_consensus

FRAME = np.array([1, 0.75])


def random_geometry(rng, count):
    return rng.uniform((0, 0, 0.01, 0), (*FRAME, 0.05, 2 * np.pi), (count, 4)).astype(np.float32)


def random_transform(rng, perspective):
    turn = rng.uniform(0.6, 1.5) * np.exp(2j * np.pi * rng.random())
    similarity = np.array([[turn.real, -turn.imag, 0.2], [turn.imag, turn.real, 0.1], [0, 0, 1]])
    return similarity @ np.array([[1, 0, 0], [0, 1, 0], [perspective, perspective / 2, 1]])


def planted(rng, transform, inliers, outliers):
    query, stored = (random_geometry(rng, inliers + outliers) for _ in range(2))
    stored[:inliers] = move_keypoints(transform, query[:inliers])
    stored[:, :2] += rng.normal(0, 0.001, (len(stored), 2))
    return Correspondences(query, stored, rng.random(len(query), np.float32), (1000, 1000))


def signed(rng, words):
    signatures = rng.integers(0, 2**64, (len(words), 1), np.uint64)
    words = np.array(words, np.int32)[:, None]
    return SignedKeypoints(FRAME, random_geometry(rng, len(words)), words, signatures)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("perspective", [0, 0.4])
def test_a_planted_transform_is_found_among_four_times_as_many_outliers(seed, perspective):
    rng = np.random.default_rng(seed)
    transform = random_transform(rng, perspective)
    alignment = align(find_consensus(planted(rng, transform, 60, 240)))
    assert len(alignment.inliers) >= 50
    assert alignment.exact == (perspective == 0)
    expected = move_points(transform, corners(FRAME))
    assert move_points(alignment.transform, corners(FRAME)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("outliers", [0, 1, 3, 300])
def test_random_pairs_have_no_alignment(outliers):
    rng = np.random.default_rng(0)
    assert align(find_consensus(planted(rng, np.eye(3), 0, outliers))) is None


def test_pairs_in_one_spot_have_no_alignment():
    geometry = np.tile(np.float32([0.5, 0.5, 0.02, 1]), (20, 1))
    assert (
        align(find_consensus(Correspondences(geometry, geometry, np.ones(20, "f4"), (1000, 1000))))
        is None
    )


def test_keypoints_pair_when_word_and_signature_agree():
    rng = np.random.default_rng(0)
    # Words 1 and 4097 share a bucket of the hash table.
    stored = signed(rng, [1, 4097, 7, 7])
    words = np.int32([[4097], [4097], [7]])
    query = SignedKeypoints(FRAME, stored.geometry[:3], words, stored.signatures[:3])
    pairs = correspond(query, stored)
    assert np.array_equal(pairs.stored, stored.geometry[1:3])
    assert pairs.weights == pytest.approx([1, 1])


def test_a_repeated_pattern_is_worth_no_more_than_one_keypoint():
    one = signed(np.random.default_rng(0), [5])
    assert 0 < correspond(one, one.extended([one] * 9)).weights.sum() <= 1


def test_stored_keypoints_come_back_nearly_as_they_were():
    keypoints = signed(np.random.default_rng(0), range(50))
    stored = SignedKeypoints.stored(Index.of(build_segment({0: keypoints.encode((800, 600))})), 0)
    assert stored.geometry[:, :2] == pytest.approx(keypoints.geometry[:, :2], abs=0.5 / 1000)
    assert stored.geometry[:, 2] == pytest.approx(keypoints.geometry[:, 2], rel=0.07)
    assert stored.geometry[:, 3] == pytest.approx(keypoints.geometry[:, 3], abs=0.05)
    assert np.array_equal(stored.signatures, keypoints.signatures)
    assert np.array_equal(stored.frame, FRAME)


@pytest.mark.parametrize("number", range(8))
def test_symmetries_move_pixels_as_numpy_does(number):
    pixels = np.arange(12).reshape(3, 4)
    turned = np.rot90(np.fliplr(pixels) if number >= 4 else pixels, number)
    transform = transforms.symmetries(np.array([4, 3]), np.array(turned.shape[::-1]))[number]
    ((x, y),) = move_points(transform, np.array([[1.5, 0.5]]))
    assert turned[int(y), int(x)] == pixels[0, 1]


@pytest.mark.parametrize("perspective", [0, 0.5, -2])
def test_the_overlap_is_what_lands_in_the_other_frame(perspective):
    transform = np.array([[0.8, 0.3, -0.1], [-0.2, 0.9, 0.1], [perspective, 0, 1]])
    points = np.random.default_rng(0).random((20_000, 2)) * FRAME
    landed = transforms.inside(corners(FRAME), move_points(transform, points))
    landed &= points @ transform[2, :2] + 1 > 0
    shared = transforms.overlap(transform, FRAME, FRAME)
    assert area(shared) / FRAME.prod() == pytest.approx(landed.mean(), abs=0.01)
