"""The default preset's SIFT, against OpenCV's and against plain NumPy."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.spatial import KDTree

from lookalike.learning.vectors import unit
from lookalike.vision.descriptors import sift
from lookalike.vision.scale_space import find_blobs, octaves
from tests.pictures import scene


def grey(seed, size=(320, 240)):
    return cv2.GaussianBlur(np.asarray(scene(seed, size).convert("L")), (0, 0), 0.6)


@pytest.mark.parametrize("seed", range(3))
def test_opencv_finds_the_same_keypoints_with_the_same_descriptors(seed):
    """Stored pictures of format 1 have OpenCV's, and must go on matching."""
    ours, theirs = sift.extract(grey(seed), 5000), sift.extract(grey(seed), None)
    distances, nearest = KDTree(unit(ours.descriptors)).query(unit(theirs.descriptors))
    x, y, size, angle = (ours.geometry[nearest] - theirs.geometry).T
    agree = (np.hypot(x, y) < 1) & (abs(size) < 0.2 * theirs.geometry[:, 2])
    agree &= np.cos(np.radians(angle)) > np.cos(np.radians(10))
    assert agree.mean() > 0.7
    assert np.median(distances[agree]) < 0.2


def test_blobs_lie_at_the_extrema_of_the_differences():
    layers = octaves(grey(0))[0]
    differences = np.diff(layers, axis=0)
    peaks = (differences == maximum_filter(differences, 3)) | (
        differences == minimum_filter(differences, 3)
    )
    blobs = find_blobs(layers, 2.0)
    gaps, _ = KDTree(np.argwhere(peaks & (abs(differences) > 1))).query(blobs[:, 2::-1], p=np.inf)
    assert len(blobs) > 100
    assert np.mean(gaps <= 0.5) > 0.8
    assert blobs[:, 3].min() >= 2


@pytest.mark.parametrize("degrees", [17, 90, 200])
def test_keypoints_turn_with_their_picture(degrees):
    upright = grey(1, (300, 300))
    turn = cv2.getRotationMatrix2D((149.5, 149.5), -degrees, 1)
    before, after = (
        sift.extract(p, 400) for p in (upright, cv2.warpAffine(upright, turn, (300, 300)))
    )
    distances, nearest = KDTree(after.descriptors).query(before.descriptors)
    best = np.argsort(distances)[:100]
    moved = (before.points[best] - 0.5) @ turn[:, :2].T + turn[:, 2] + 0.5
    assert np.median(np.linalg.norm(after.points[nearest[best]] - moved, axis=1)) < 0.3
    turned = (after.geometry[nearest[best], 3] - before.geometry[best, 3]) % 360
    assert np.median(turned) == pytest.approx(degrees, abs=1)


@pytest.mark.parametrize("seed", range(20))
def test_noise_of_any_shape_gives_keypoints_inside_it_whatever_came_before(seed):
    rng = np.random.default_rng(seed)
    noise = 255 * rng.integers(0, 2, rng.integers(1, 90, 2), np.uint8)
    first = sift.extract(noise, 50)
    sift.extract(grey(seed), 10)
    again = sift.extract(noise, 50)
    assert np.array_equal(first.descriptors, again.descriptors)
    assert len(first) <= 50
    assert ((first.points > 0) & (first.points < noise.shape[::-1])).all()
