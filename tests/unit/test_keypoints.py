"""SIFT keypoints, and which of them are kept."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from lookalike.vision.descriptors import (
    STORED_KEYPOINTS,
    descriptor_vectors,
    find_keypoints,
    mirror_descriptors,
)
from lookalike.vision.keypoints import most_useful
from lookalike.vision.picture import Picture
from tests.edits import page
from tests.pictures import scene


def sift(pixels, preset="default"):
    return find_keypoints(Picture.from_pixels(np.array(pixels)), "sift", preset)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (300, 400)])
def test_flat_pictures_and_strips_have_no_keypoints(shape, preset):
    keypoints = sift(np.full((*shape, 3), 90, np.uint8), preset)
    assert keypoints.geometry.shape == (0, 4)
    assert descriptor_vectors(keypoints.descriptors, "sift", preset).shape == (0, 128)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_blob_is_found_where_it_lies_in_the_original(preset):
    y, x = np.mgrid[:200, :300] + 0.5
    blob = (255 * np.exp(-((x - 120) ** 2 + (y - 70) ** 2) / 50)).astype(np.uint8)
    picture = Picture.from_pixels(np.dstack([blob] * 3))
    part = replace(picture, width=2000, height=2000, box=(1000, 500, 600, 400))
    x, y, size, _ = find_keypoints(part, "sift", preset).geometry[0]
    assert (x, y) == pytest.approx((1240, 640), abs=0.3)
    assert size == pytest.approx(18, rel=0.15)


def test_mirrored_descriptors_are_those_of_the_mirror_image():
    pixels = np.array(scene(0, (400, 300)))
    upright, mirrored = sift(pixels), sift(pixels[:, ::-1])
    reflected = mirror_descriptors(upright.descriptors, "sift")
    _, nearest = KDTree(mirrored.descriptors).query(reflected[:200])
    misses = np.abs((400, 0) + upright.points[:200] * (-1, 1) - mirrored.points[nearest])
    assert np.mean(misses.max(axis=1) < 1) > 0.8
    assert np.array_equal(mirror_descriptors(reflected, "sift"), upright.descriptors)


def test_a_faint_picture_has_keypoints_unless_the_paper_is_followed():
    faint = np.array(scene(0, (400, 300))) // 12 + 120
    assert len(sift(faint)) > 200
    assert len(sift(faint, "paper")) == 0


def test_a_page_of_text_keeps_coarse_keypoints_within_the_limit():
    keypoints = sift(page(0))
    assert len(keypoints) == STORED_KEYPOINTS
    assert keypoints.descriptors.dtype == np.uint8
    assert np.count_nonzero(keypoints.geometry[:, 2] > 10) > 200


def test_a_busy_corner_leaves_room_for_the_rest():
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.uniform(0, 90, (500, 2)), rng.uniform(100, 600, (50, 2))])
    geometry = np.column_stack([points, np.ones((550, 2))])
    kept = most_useful(geometry, np.repeat([2.0, 1.0], [500, 50]))[:100]
    assert np.count_nonzero(kept >= 500) > 25
