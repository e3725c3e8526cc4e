import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import MeanShift
from sklearn.datasets import make_blobs

from lookalike.learning import mean_shift as module
from lookalike.learning.bandwidth import Sweep, sweep_bandwidths
from lookalike.learning.mean_shift import mean_shift


def blobs(count, length, centres=5):
    return make_blobs(count, length, centers=centres, random_state=1)[0].astype(np.float32)


@pytest.mark.parametrize(("length", "bandwidth"), [(2, 0.7), (2, 2.5), (16, 4.5), (128, 15.0)])
def test_the_modes_are_those_of_scikit_learn(length, bandwidth):
    points = blobs(120, length)
    expected = MeanShift(bandwidth=bandwidth).fit(points.astype(float)).cluster_centers_
    assert 1 < len(expected) < len(points)
    np.testing.assert_allclose(mean_shift(points, bandwidth), expected, atol=1e-3)


def test_the_size_of_a_block_does_not_change_the_modes(monkeypatch):
    points = blobs(300, 8)
    whole = mean_shift(points, 2.5)
    monkeypatch.setattr(module, "_BLOCK_PAIRS", 7 * len(points))
    np.testing.assert_allclose(mean_shift(points, 2.5), whole, atol=1e-4)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 60), st.floats(0.05, 4))
def test_modes_lie_apart_and_each_has_a_point_in_its_window(seed, count, bandwidth):
    points = np.random.default_rng(seed).normal(size=(count, 3)).astype(np.float32)
    modes = mean_shift(points, bandwidth)
    assert 1 <= len(modes) <= count
    assert (pdist(modes) > 0.999 * bandwidth).all()
    assert (cdist(modes, points).min(axis=1) <= 1.001 * bandwidth).all()


def test_a_vanishing_bandwidth_returns_the_points():
    points = 100 * blobs(50, 128)
    modes = mean_shift(points, 1e-300)
    assert len(modes) == len(points)
    assert cdist(points, modes).min(axis=1).max() < 0.01


@pytest.mark.filterwarnings("error")
def test_an_enormous_bandwidth_returns_the_mean():
    points = blobs(50, 128)
    np.testing.assert_allclose(mean_shift(points, 1e300), [points.mean(axis=0)], atol=1e-4)


def test_the_sweep_steps_evenly_from_the_least_distance_to_the_greatest():
    sweep = sweep_bandwidths(np.array([[0], [1], [9]], np.float32), steps=4)
    # Equation 7: m = (9 - 1) / 4. Equation 8: h = 1 + m n.
    assert sweep.bandwidths.tolist() == [3, 5, 7, 9]
    assert sweep.clusters.tolist() == [2, 2, 2, 1]


def test_the_estimate_is_the_median_of_the_steps_that_really_cluster():
    clusters = np.array([100, 100, 60, 25, 4, 1, 1, 1, 1, 1, 1])
    assert Sweep(np.arange(11.0), clusters, points=100).estimate == 3


def test_the_estimate_finds_planted_clusters():
    points = blobs(200, 32, centres=6)
    assert len(mean_shift(points, sweep_bandwidths(points).estimate)) == 6


@pytest.mark.parametrize("count", [1, 2, 30])
def test_identical_points_are_one_cluster(count):
    points = np.full((count, 4), 7, np.float32)
    assert mean_shift(points, sweep_bandwidths(points).estimate).tolist() == [[7] * 4]
